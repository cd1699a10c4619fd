"""Which pictures in a letter may hold words of its own, such as a finding that was pasted in."""

import io
from collections.abc import Sequence
from typing import NamedTuple

Size = tuple[float, float]
"""In pixels."""

# A smaller picture is a logo or a signature. A finding that was pasted in may be one line high.
_PAGE, _LINE = (500, 500), (16, 600)
_CAPTION_CHARACTERS = 40  # beside so few words, a picture is no logo but the report
_BITMAPS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP")


class Picture(NamedTuple):
    data: bytes
    shown: Size = (0, 0)
    """As the letter says, for one that cannot be opened."""
    in_letterhead: bool = False


class Letter(NamedTuple):
    text: str
    pictures: Sequence[Picture] = ()
    encloses: bool = False
    """Whether it holds another document, such as a pasted spreadsheet."""

    @property
    def scans(self) -> list[bytes]:
        return [one.data for one in self.pictures if _may_hold_words(one, _size(one.data, _BITMAPS))]

    @property
    def is_partly_unread(self) -> bool:
        """Neither a drawing (EMF, WMF) nor a picture that is kept elsewhere can be read."""
        closed = [one for one in self.pictures if not _size(one.data, _BITMAPS)]
        is_large = any(_may_hold_words(one, _size(one.data, ("WMF",)) or one.shown) for one in closed)
        is_caption = len(self.text) < _CAPTION_CHARACTERS and len(self.pictures) > len(self.scans)
        return self.encloses or is_large or is_caption


def _may_hold_words(picture: Picture, size: Size | None) -> bool:
    short, long = sorted(size or (0, 0))
    least = [_PAGE] if picture.in_letterhead else [_PAGE, _LINE]
    return any(short >= lowest and long >= longest for lowest, longest in least)


def _size(data: bytes, formats: tuple[str, ...]) -> Size | None:
    from PIL import Image

    try:
        return Image.open(io.BytesIO(data), formats=formats).size
    except Image.DecompressionBombError:
        return _PAGE
    except (OSError, ValueError, ZeroDivisionError):
        return None
