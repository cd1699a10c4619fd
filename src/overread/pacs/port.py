"""What Overread asks of an archive, whichever protocol it speaks."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from overread.domain.errors import BadInput
from overread.settings.archives import Archive

if TYPE_CHECKING:
    from pydicom import Dataset

Level = Literal["STUDY", "SERIES", "IMAGE"]
Attributes = Mapping[str, str]
"""By DICOM keyword. Several values are parted by a backslash, and an empty one in a query asks for it."""


class ArchiveRefused(BadInput):
    """The archive said no, or answered with something that must not be used. Asking again will not help."""


class Answer(NamedTuple):
    matches: list[Attributes]
    cut: bool | None = False
    """Whether there are more than it gave; none where the protocol does not say."""


class Connection(Protocol):
    """For one thread. A method raises ``Unavailable`` where the archive is away, or ``ArchiveRefused``."""

    def echo(self) -> None: ...

    def find(self, level: Level, keys: Attributes) -> Answer: ...

    def get(self, study: str, series: str, receive: Callable[["Dataset"], None]) -> None:
        """Hand over each instance of the series as it comes."""

    def store(self, instances: Sequence["Dataset"]) -> None: ...

    def close(self) -> None: ...


def connect(archive: Archive, calling: str) -> Connection:
    """Nothing is sent until the first call. A site without archives never imports the DICOM libraries."""
    if archive.csv:
        from overread.pacs.export import ExportConnection

        return ExportConnection(archive.csv)
    if archive.dicomweb:
        from overread.pacs.dicomweb import WebConnection

        return WebConnection(archive)
    from overread.pacs.dimse import DimseConnection

    return DimseConnection(archive, calling)


def attributes(dataset: "Dataset", keywords: Attributes) -> Attributes:
    from pydicom.multival import MultiValue

    def text(value: object) -> str:
        if isinstance(value, MultiValue):
            return "\\".join(map(text, value))
        return "" if value is None else str(value).strip(" \0")

    return {keyword: text(dataset.get(keyword)) for keyword in keywords}
