"""``DocumentReference`` and ``DiagnosticReport`` as text."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple
from zoneinfo import ZoneInfo

from overread.domain.chart import Report
from overread.domain.errors import LimitExceeded, NotFound, StoreRefused
from overread.extract.attachments import MAX_REPORT_CHARACTERS, Cause, Extract, base64_text, media_type
from overread.extract.composing import compose
from overread.extract.markup import markup_text
from overread.store import fields
from overread.store.patients import patient_named, read_patient
from overread.store.port import FhirStore, Resource

MAX_ATTACHMENTS = 200


class _Attachment(NamedTuple):
    extract: Extract
    media_type: str
    title: str
    """Without a file name's ending, so that two renditions have the same."""


def is_withdrawn(report: Resource) -> bool:
    statuses = (fields.string(report, "status"), fields.string(report, "docStatus"))
    return "entered-in-error" in statuses


def read_report(resource: Resource, store: FhirStore, zone: ZoneInfo) -> Report:
    """The report's text, or why there is none. Nothing is fetched from outside ``store``."""
    return ReportReader(store, zone).read(resource)


class ReportReader:
    def __init__(self, store: FhirStore, zone: ZoneInfo, patient: Collection[str] = ()) -> None:
        """``patient`` is the references of the one whose reports these are, if the caller knows."""
        self._store = store
        self._zone = zone
        self._patient = patient
        self.binaries: list[str] = []
        """The version of each ``Binary`` that was read."""

    def read(self, resource: Resource) -> Report:
        if resource.get("resourceType") == "DocumentReference":
            text, cause = self._attachments(resource, "content.attachment") or Extract(cause=Cause.MISSING)
            titles = fields.strings(resource, "description") or fields.words(resource, "type")
            # Its own date is when it was filed, which for a letter from elsewhere can be years later.
            dates = ("content.attachment.creation", "date", "context.period.end", "context.period.start")
            studies = orders = "context.related"
        else:
            text, cause = self._diagnostic_text(resource)
            titles = fields.words(resource, "code")
            dates = ("effectiveDateTime", "effectivePeriod.start", "effectivePeriod.end", "issued")
            studies, orders = "imagingStudy", "basedOn"
        if len(text) > MAX_REPORT_CHARACTERS:
            text, cause = "", Cause.TOO_LARGE
        return Report(
            reference=fields.reference_to(resource),
            title=titles[0] if titles else fields.string(resource, "content.attachment.title"),
            date=fields.day(resource, self._zone, *dates),
            text=text,
            unreadable=cause.value if cause else None,
            studies=tuple(fields.references(resource, studies, "ImagingStudy")),
            based_on=tuple(fields.references(resource, orders, "ServiceRequest")),
        )

    def originals(self, resource: Resource) -> list[str]:
        """The base64 of each attachment that can be had, for a person to open."""
        given = fields.objects(resource, "content.attachment") + fields.objects(resource, "presentedForm")
        sources = (one if one.get("data") else self._binary(resource, one) for one in given[:MAX_ATTACHMENTS])
        found = (one.get("data") for one in sources if not isinstance(one, Cause))
        return [data for data in found if isinstance(data, str)]

    def _diagnostic_text(self, resource: Resource) -> Extract:
        text, cause = self._attachments(resource, "presentedForm") or Extract()
        conclusion = fields.string(resource, "conclusion")
        if conclusion and " ".join(conclusion.split()) not in " ".join(text.split()):
            text = f"{text}\n\n{conclusion}" if text else conclusion
        if not text and fields.string(resource, "text.status") != "empty":
            text = compose(markup_text(fields.string(resource, "text.div")))
        return Extract(text, cause)

    def _attachments(self, resource: Resource, path: str) -> Extract | None:
        given = [each if isinstance(each, dict) else {} for each in fields.values(resource, path)]
        if not given:
            return None
        if len(given) > MAX_ATTACHMENTS:
            return Extract(cause=Cause.TOO_LARGE)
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
        return Extract("\n\n".join(_distinct_texts(attachments)), next(filter(None, causes), None))

    def _attachment(self, resource: Resource, attachment: Resource) -> _Attachment:
        content_type = fields.string(attachment, "contentType")
        source = attachment if attachment.get("data") else self._binary(resource, attachment)
        if isinstance(source, Cause):
            extract = Extract(cause=source)
        elif isinstance(data := source.get("data"), str):
            own_type = fields.string(source, "contentType")
            content_type = own_type if "charset" in own_type.lower() else content_type or own_type
            extract = base64_text(data, content_type)
        else:
            extract = Extract(cause=Cause.MISSING)
        title = fields.string(attachment, "title")
        is_file_name = re.search(r"\.[A-Za-z]{3,4}\Z", title)
        return _Attachment(
            extract, media_type(content_type), PurePosixPath(title).stem if is_file_name else title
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
                return Cause.MISSING
            if not self._belongs(binary, resource):
                return Cause.ANOTHER_PATIENT
        except LimitExceeded:
            return Cause.TOO_LARGE
        except StoreRefused:
            return Cause.REFUSED
        self.binaries.append(fields.versioned(binary))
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
        return context in (self._patient or self._subject(report))

    def _subject(self, report: Resource) -> tuple[str, ...]:
        try:
            subject = patient_named(self._store, report, next(iter(fields.objects(report, "subject")), {}))
            return read_patient(self._store, subject).references if subject else ()
        except NotFound:
            return ()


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
