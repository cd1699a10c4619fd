"""The attachments of a report as text. Nothing is fetched from outside the store."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from overread.domain.errors import LimitExceeded, NotFound, StoreRefused
from overread.extract.attachments import Cause, Extract, base64_text, joined, media_type
from overread.store import fields
from overread.store.cda import Header, cda_header
from overread.store.patients import patient_named, read_patient
from overread.store.port import FhirStore, Resource

MAX_ATTACHMENTS = 200


class _Attachment(NamedTuple):
    extract: Extract
    media_type: str
    title: str
    """Without a file name's ending, so that two renditions have the same."""
    header: Header | None


class Attachments:
    def __init__(self, store: FhirStore, patient: Collection[str]) -> None:
        self._store = store
        self._patient = patient
        self.versions: list[str] = []
        """Of each ``Binary`` that was read."""
        self.absent: list[str] = []
        """Each ``Binary`` that was named, and is not in the store."""

    def read(self, resource: Resource) -> tuple[Extract, Header] | None:
        """Their text, and the header of the first that is a CDA document; none where it has none."""
        given = _given(resource)
        if not given:
            return None
        if len(given) > MAX_ATTACHMENTS:
            return Extract(cause=Cause.TOO_LARGE), Header()
        attachments = [self._attachment(resource, attachment) for attachment in given]
        whole = [each for each in attachments if each.extract.text and not each.extract.cause]
        # A scan beside a text may be an enclosure, so only a shared title shows it to be the same document.
        causes = (
            each.extract.cause
            for each in attachments
            if not any(
                each.title == other.title != "" and each.media_type != other.media_type for other in whole
            )
        )
        confidence = joined([each.extract for each in attachments]).confidence
        extract = Extract(
            "\n\n".join(_distinct_texts(attachments)), next(filter(None, causes), None), confidence
        )
        return extract, next((each.header for each in attachments if each.header), Header())

    def originals(self, resource: Resource) -> list[str]:
        """The base64 of each attachment that can be had, for a person to open."""
        given = _given(resource)[:MAX_ATTACHMENTS]
        sources = (one if one.get("data") else self._binary(resource, one) for one in given)
        found = (one.get("data") for one in sources if not isinstance(one, Cause))
        return [data for data in found if isinstance(data, str)]

    def _attachment(self, resource: Resource, attachment: Resource) -> _Attachment:
        content_type = fields.string(attachment, "contentType")
        source = attachment if attachment.get("data") else self._binary(resource, attachment)
        header = None
        if isinstance(source, Cause):
            extract = Extract(cause=source)
        elif isinstance(data := source.get("data"), str):
            own_type = fields.string(source, "contentType")
            content_type = own_type if "charset" in own_type.lower() else content_type or own_type
            extract, header = base64_text(data, content_type, self._store.scans), cda_header(data)
        else:
            extract = Extract(cause=Cause.MISSING)
        title = fields.string(attachment, "title")
        is_file_name = re.search(r"\.[A-Za-z]{3,4}\Z", title)
        return _Attachment(
            extract, media_type(content_type), PurePosixPath(title).stem if is_file_name else title, header
        )

    def _binary(self, resource: Resource, attachment: Resource) -> Resource | Cause:
        url = fields.string(attachment, "url")
        if url.startswith("#"):
            return fields.contained(resource, url) or Cause.MISSING
        reference = self._store.local(url.removeprefix("/"))
        if not reference or not reference.startswith("Binary/"):
            return Cause.ELSEWHERE if "//" in url else Cause.MISSING
        try:
            binary = self._store.read(url[url.rindex(reference) :])  # the version that it names, if any
            if binary is None:
                self.absent.append(reference)
                return Cause.MISSING
            if not self._belongs(binary, resource):
                return Cause.ANOTHER_PATIENT
        except LimitExceeded:
            return Cause.TOO_LARGE
        except StoreRefused:
            return Cause.REFUSED
        self.versions.append(fields.versioned(binary))
        return binary

    def _belongs(self, binary: Resource, report: Resource) -> bool:
        """A ``Binary`` has no subject: its ``securityContext`` names the patient, or a resource of theirs."""
        context = fields.tail(fields.string(binary, "securityContext.reference"))
        if context in (None, fields.reference_to(report)):
            return True
        if context and not context.startswith("Patient/"):
            holder = self._store.read(context)
            owners = [
                o for path in ("subject", "patient") for o in fields.references(holder, path, "Patient")
            ]
            if not owners:
                return True
            context = owners[0]
        return context in self.owner(report)

    def owner(self, report: Resource) -> Collection[str]:
        """The references of the patient whose report it is."""
        if self._patient:
            return self._patient
        try:
            subject = patient_named(self._store, report, fields.first(report, "subject"))
            return read_patient(self._store, subject).references if subject else ()
        except NotFound:
            return ()


def _given(resource: Resource) -> list[Resource]:
    found = fields.values(resource, "content.attachment") + fields.values(resource, "presentedForm")
    return [each if isinstance(each, dict) else {} for each in found]


def _distinct_texts(attachments: list[_Attachment]) -> list[str]:
    """Each text once. One that says nothing beyond a text in another format is a rendition of it."""
    if len(attachments) == 1:
        return [attachments[0].extract.text]
    worded = [(each, _words(each.extract.text)) for each in attachments if each.extract.text]
    kept: list[tuple[_Attachment, str]] = []
    for each, words in sorted(worded, key=lambda pair: -len(pair[1])):
        if not any(
            words == fuller or (other.media_type != each.media_type and words in fuller)
            for other, fuller in kept
        ):
            kept.append((each, words))
    return list(dict.fromkeys(each.extract.text for each, words in worded if (each, words) in kept))


def _words(text: str) -> str:
    """Only the letters and digits, since each format breaks lines and words in its own way."""
    return re.sub(r"\W+", "", text).lower()
