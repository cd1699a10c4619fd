"""A record's content and traces as compressed FHIR attachments. Nothing is ever cut."""

import gzip
import zlib
from base64 import b64decode, b64encode

import zstandard

from overread.ledger.extensions import Extension

# Content is unpacked before its signature can be checked.
_MAX_BYTES = 2**28


def attach(url: str, content: bytes, base: bytes = b"") -> Extension:
    """With ``base``, only what differs from it is stored: ``zstd -d -D BASE`` gives the whole back."""
    if base:
        # The lower levels index only the end of a long dictionary.
        kind, data = "zstd", zstandard.ZstdCompressor(9, _dictionary(base)).compress(content)
    else:
        kind, data = "gzip", gzip.compress(content, 6, mtime=0)
    attachment = {"contentType": f"application/{kind}", "data": b64encode(data).decode()}
    return {"url": url, "valueAttachment": attachment}


def detach(extension: Extension, base: bytes = b"") -> bytes:
    data = b64decode(extension["valueAttachment"]["data"])
    try:
        if data.startswith(zstandard.FRAME_HEADER) and zstandard.frame_content_size(data) <= _MAX_BYTES:
            return zstandard.ZstdDecompressor(_dictionary(base)).decompress(data)
        if data.startswith(b"\x1f\x8b"):
            return zlib.decompressobj(wbits=31).decompress(data, _MAX_BYTES)
    except (zstandard.ZstdError, zlib.error):
        raise ValueError("the attachment is damaged") from None
    return data  # format 1 left all but the largest as plain JSON


def _dictionary(base: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(base, zstandard.DICT_TYPE_RAWCONTENT)
