"""An archive by DICOMweb: QIDO-RS, WADO-RS and STOW-RS (DICOM PS3.18, chapter 10)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.errors import InvalidDicomError

from overread.domain.errors import OverreadError, Unavailable
from overread.pacs.port import Answer, ArchiveRefused, Attributes, Level
from overread.settings.archives import Archive

_CONNECT_SECONDS = 5
_MAX_MATCHES = 50_000
_PATH_KEYS = {
    "STUDY": (),
    "SERIES": ("StudyInstanceUID",),
    "IMAGE": ("StudyInstanceUID", "SeriesInstanceUID"),
}
_AS_STORED = (("application/dicom", "*"),)


class _Session(requests.Session):
    def __init__(self, archive: Archive) -> None:
        super().__init__()
        self._ca_file = archive.ca_file

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # Orthanc finds nothing for a birth number whose slash is escaped, and RFC 3986 allows it bare.
        path, mark, query = (request.url or "").partition("?")
        request.url = path + mark + query.replace("%2F", "/")
        if self._ca_file:  # as an attribute of the session, it would lose to REQUESTS_CA_BUNDLE
            options["verify"] = str(self._ca_file)
        return super().send(request, **options)


class WebConnection:
    def __init__(self, archive: Archive) -> None:
        self._session = session = _Session(archive)
        if archive.user:
            password = archive.password.get_secret_value() if archive.password else ""
            session.auth = archive.user.encode(), password.encode()  # type: ignore[assignment]
        if archive.token:
            session.headers["Authorization"] = f"Bearer {archive.token.get_secret_value()}"
        if archive.client_cert:
            session.cert = str(archive.client_cert), str(archive.client_key or archive.client_cert)
        timeout = min(archive.timeout, _CONNECT_SECONDS), archive.timeout
        self._client = DICOMwebClient(
            (archive.dicomweb or "").rstrip("/"), session, permissive_uid=True, timeout=timeout
        )
        self._client.set_http_retry_params(retry=False)  # its work is tried again as a whole

    def echo(self) -> None:
        """DICOMweb has none, so this asks for a study that cannot be there."""
        self.find("STUDY", {"StudyInstanceUID": "2.25.0"})

    def find(self, level: Level, keys: Attributes) -> Answer:
        client = self._client
        searches: dict[Level, Callable[..., Any]] = {
            "STUDY": client.search_for_studies,
            "SERIES": client.search_for_series,
            "IMAGE": client.search_for_instances,
        }
        path = [keys[keyword] for keyword in _PATH_KEYS[level]]
        filters = {name: value for name, value in keys.items() if value and name not in _PATH_KEYS[level]}
        matches: dict[tuple[str, ...], Attributes] = {}
        offset = 0
        with _explained("a search"):
            # A server may give a part of the list without saying so, and may ignore the offset.
            while offset < _MAX_MATCHES:
                page = searches[level](
                    *path, fields=list(keys), search_filters=filters, offset=offset or None
                )
                found = {tuple(each.values()): each for each in (_attributes(one, keys) for one in page)}
                if found.keys() <= matches.keys():
                    return Answer(list(matches.values()), cut=None)
                matches |= found
                offset += len(page)
        raise ArchiveRefused("its answer has no end")

    def get(self, study: str, series: str, receive: Callable[[Dataset], None]) -> None:
        with _explained("a retrieval"):
            for instance in self._client.iter_series(study, series, media_types=_AS_STORED):
                receive(instance)

    def store(self, instances: Sequence[Dataset]) -> None:
        with _explained("to store"):
            if self._client.store_instances(instances).get("FailedSOPSequence"):
                raise ArchiveRefused("it would not store some of the instances")

    def close(self) -> None:
        self._session.close()


def _attributes(match: dict[str, Any], keys: Attributes) -> Attributes:
    values = {
        keyword: match.get(f"{tag_for_keyword(keyword):08X}", {}).get("Value") or () for keyword in keys
    }
    return {
        name: "\\".join(str(each).strip() for each in given if each is not None)
        for name, given in values.items()
    }


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """The libraries' own messages hold the URL, and that holds the Patient ID."""
    try:
        yield
    except OverreadError:
        raise
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else 500
        if status >= 500 or status in (408, 429):
            raise Unavailable(f"it answered {what} with HTTP {status}") from None
        hints = {401: "; check user, password or token", 404: "; check the dicomweb URL"}
        raise ArchiveRefused(f"it refused {what} with HTTP {status}{hints.get(status, '')}") from None
    except requests.exceptions.SSLError:
        raise Unavailable("the TLS handshake failed; check ca_file and client_cert") from None
    except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError):
        raise Unavailable("it cannot be reached, broke off or did not answer in time") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        InvalidDicomError,
        requests.RequestException,
    ):
        raise ArchiveRefused("its answer is not DICOMweb; check the dicomweb URL") from None
    except OSError:
        raise ArchiveRefused("ca_file, client_cert or client_key cannot be read") from None
