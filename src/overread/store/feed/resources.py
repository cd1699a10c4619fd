"""The feed's records as FHIR resources, so that one reader serves them and the store's."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from overread.domain.chart import Coding
from overread.domain.feed import Attachment, FeedDiagnosis, FeedReport, Result
from overread.store import fields
from overread.store.feed.entries import Entry
from overread.store.feed.numbers import Authorities
from overread.store.feed.patients import FeedPatient
from overread.store.port import Resource
from overread.store.portable import is_from_feed

_SECTIONS = "http://terminology.hl7.org/CodeSystem/v2-0074"
_FLAGS = "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation"
_RANGE = re.compile(
    r"(?:(-?[0-9]+(?:\.[0-9]+)?) ?[-–] ?|[<≤]=? ?)(-?[0-9]+(?:\.[0-9]+)?)|[>≥]=? ?([0-9]+(?:\.[0-9]+)?)"
)


def patient_resource(record: FeedPatient, authorities: Authorities) -> Resource:
    identifiers = dict.fromkeys(one for number in record.numbers for one in authorities.identifiers(number))
    return _filled(
        resourceType="Patient",
        id=record.reference.partition("/")[2],
        meta={"versionId": str(record.version)},
        identifier=[one.model_dump(exclude_none=True) for one in identifiers],
        name=[{"use": "old" if at else "official", "text": name} for at, name in enumerate(record.names)],
        birthDate=next(iter(record.birth_dates), None),
        gender=record.sex,
        telecom=[{"value": contact} for contact in record.contacts],
    )


def entry_resource(entry: Entry) -> Resource:
    content = entry.content
    if isinstance(content, FeedDiagnosis):
        refuted = content.withdrawn and {"coding": [{"code": "entered-in-error"}]}
        code = _concept(content.text, content.codings)
        return _of(entry, code=code, recordedDate=content.date, verificationStatus=refuted)
    resource = _of(
        entry,
        identifier=[{"value": number} for number in content.numbers],
        category=content.section and [{"coding": [{"system": _SECTIONS, "code": content.section}]}],
    )
    if content.revised:
        resource["meta"]["lastUpdated"] = content.revised.isoformat()
    return resource | (_document(content) if content.kind == "document" else _result(entry, content))


def observations(entry: Entry) -> Iterator[Resource]:
    report = entry.content
    for at, result in enumerate(report.results if isinstance(report, FeedReport) else ()):
        assert isinstance(report, FeedReport)
        value = _filled(comparator=result.comparator, unit=result.unit) | {"value": result.number}
        yield _of(
            entry._replace(type="Observation", id=f"{entry.id}.{at}"),
            status="final" if report.in_force and not result.withdrawn else "entered-in-error",
            code=_concept(result.name, result.codings),
            effectiveDateTime=result.time or report.performed or report.date,
            valueQuantity=result.number is not None and value,
            valueString=result.words,
            interpretation=result.flag and [{"coding": [{"system": _FLAGS, "code": result.flag}]}],
            referenceRange=result.normal and [_normal_range(result)],
            note=result.note and [{"text": result.note}],
        )


def is_placeholder(report: Resource) -> bool:
    """Whether it stands for a report that a message has only announced."""
    held = fields.strings(report, "content.attachment.data") + fields.strings(report, "presentedForm.data")
    return is_from_feed(report["id"]) and not (held or "result" in report)


def _document(report: FeedReport) -> Resource:
    return _filled(
        status={"superseded": "superseded", "withdrawn": "entered-in-error"}.get(report.status, "current"),
        type=_concept(report.title, report.codings),
        date=report.date,
        context=report.performed and {"period": {"start": str(report.performed)}},
        author=report.place and [{"type": "Organization", "display": report.place}],
        content=[{"attachment": one} for one in _attachments(report)],
    )


def _result(entry: Entry, report: FeedReport) -> Resource:
    held = [at for at, result in enumerate(report.results) if not result.withdrawn]
    return _filled(
        status=report.status if report.in_force else "entered-in-error",
        code=_concept(report.title, report.codings),
        effectiveDateTime=report.performed,
        issued=report.date,
        performer=report.place and [{"type": "Organization", "display": report.place}],
        presentedForm=_attachments(report),
        result=[{"reference": f"Observation/{entry.id}.{at}"} for at in held],
    )


def _attachments(report: FeedReport) -> list[Resource]:
    """One without data reads as missing, which keeps a case from clearing."""
    text = b64encode(report.text.encode()).decode()
    given = [Attachment(content_type="text/plain; charset=utf-8", data=text)] if text else []
    given += report.attachments
    if report.lacks_text or not report.has_content:
        given.append(Attachment())
    return [{"contentType": one.content_type, "data": one.data} for one in given]


def _normal_range(result: Result) -> Resource:
    parts = _RANGE.fullmatch(result.normal.replace(",", "."))
    ends = {"low": parts[1] or parts[3], "high": parts[2]} if parts else {}
    unit = _filled(unit=result.unit)
    return {"text": result.normal} | {end: {"value": float(at)} | unit for end, at in ends.items() if at}


def _concept(text: str, codings: Iterable[Coding]) -> Resource:
    return _filled(text=text, coding=[coding.model_dump(exclude_none=True) for coding in codings])


def _of(entry: Entry, **given: Any) -> Resource:
    meta, subject = {"versionId": str(entry.version)}, {"reference": entry.patient}
    return _filled(resourceType=entry.type, id=entry.id, meta=meta, subject=subject, **given)


def _filled(**given: Any) -> Resource:
    """As plain JSON, which is all that the readers take."""
    plain: Resource = to_jsonable_python({name: value for name, value in given.items() if value})
    return plain
