"""DASTA 4, the Czech ministry of health's XML standard, as patients with their reports and diagnoses.

Elements go by their names in the schemas ``ds_dasta`` and ``ds_ip``, whatever their namespace.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from overread.domain.chart import Coding
from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput
from overread.domain.feed import (
    BIRTH_NUMBERS,
    Attachment,
    FeedDiagnosis,
    FeedReport,
    Part,
    PatientNumber,
    Person,
    ReportStatus,
    Result,
    is_a_number,
    spellings,
)
from overread.domain.values import digest
from overread.extract.composing import compose

_ROOT = re.compile(rb"<(?:[\w.-]{1,20}:)?dasta[\s>]")
_ICD10 = "http://hl7.org/fhir/sid/icd-10"
_PHASES: dict[str, ReportStatus] = {"ZP": "preliminary", "ZO": "corrected", "ZS": "withdrawn"}
_NUMBER = re.compile(r"[+-]?[0-9]{1,15}([.,][0-9]{1,15})?")
_TITLES = {"an": "Anamnéza", "ku_o": "Žádanka"}


class UnknownVersion(BadInput):
    pass


class DastaPatient(NamedTuple):
    person: Person
    """It has no numbers where the file gives none."""
    reports: tuple[FeedReport, ...]
    diagnoses: tuple[FeedDiagnosis, ...]


def is_dasta(head: bytes) -> bool:
    opening = head[:4096].replace(b"\0", b"")
    return opening.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<") and bool(_ROOT.search(opening))


def read_dasta(
    source: IO[bytes], enclosure: Callable[[str], bytes] = lambda _: b"", zone: tzinfo = UTC
) -> Iterator[DastaPatient]:
    """One patient at a time. ``enclosure`` gives a file that came beside this one, or nothing."""
    path: list[Element] = []
    for moment, element in _parsed(source):
        if moment == "start":
            element.tag = element.tag.rpartition("}")[2]
            if not path:
                _check_version(element)
            path.append(element)
        elif path.pop().tag == "ip" and path:
            yield _patient(element, path[-1], enclosure, zone)
            path[-1].remove(element)


def _parsed(source: IO[bytes]) -> Iterator[tuple[str, Element]]:
    try:
        yield from iterparse(source, ("start", "end"))
    except (ParseError, LookupError, ValueError) as error:  # the last two for an encoding that it lacks
        raise BadInput(f"not well-formed XML: {error}") from None


def heading(report: FeedReport) -> str:
    """What a printout would have above the text."""
    day = report.performed or report.date
    written = ". ".join(part.lstrip("0") for part in reversed(day.split("-"))) if day else ""
    return ", ".join(filter(None, (f"{report.title} {written}".strip(), report.place)))


def _check_version(root: Element) -> None:
    version = root.get("verze_ds", "")
    if root.tag != "dasta" or not re.fullmatch(r"0?4(\.[0-9]+)*", version):
        shown = version if re.fullmatch(r"[\w.]{1,20}", version) else "(not given)"
        raise UnknownVersion(f"DASTA version {shown} is not read; export it as DASTA 4")


def _patient(ip: Element, sender: Element, enclosure: Callable[[str], bytes], zone: tzinfo) -> DastaPatient:
    source = next(filter(None, (sender.get(name) for name in ("icz", "ico", "icp"))), "")
    value, local = _text(ip, "rodcis"), ip.get("id_pac", "").strip()
    if not value and ip.get("typ_id_pac", "0") == "0" and len(spellings(local)) > 1:
        value = local
    if is_a_number(value):
        numbers = [PatientNumber(value=value[:200], universal=BIRTH_NUMBERS, is_birth_number=True)]
    elif is_a_number(local):  # the sender's own number for a foreigner, say
        numbers = [PatientNumber(value=local[:200], namespace=f"DASTA {source[:20]}".strip())]
    else:
        numbers = []
    person = Person(
        numbers=tuple(numbers),
        name=f"{_text(ip, 'jmeno')} {_text(ip, 'prijmeni')}".strip(),
        birth_date=_day(ip, "dat_dn"),
        sex={"M": "male", "F": "female"}.get(_text(ip, "sex")),
        contacts=tuple(
            filter(None, (_text(one, ".") for at in ("a/adr", "a/as/obsah") for one in ip.iterfind(at)))
        ),
    )
    events = [one for one in ip.iter() if one.tag in ("ku_z", "z", *_TITLES)]
    reports = (_report(event, source, _text(sender, "a/jmeno"), enclosure, zone) for event in events)
    diagnoses = [_diagnosis(one, None) for one in ip.iterfind("dg/dgz")]
    diagnoses += [
        _diagnosis(one, _day(event, "dat_prov")) for event in events for one in event.iterfind("dg_vys")
    ]
    return DastaPatient(
        person,
        tuple(report for report in reports if report.has_content or not report.in_force),
        tuple(one for one in diagnoses if one.key),
    )


def _report(
    event: Element, source: str, sender: str, enclosure: Callable[[str], bytes], zone: tzinfo
) -> FeedReport:
    radiology, kind = event.find("ku_z_rdg"), event.get("typku", "").upper()
    is_imaging = event.tag != "ku_o" and (radiology is not None or kind.startswith("RDG"))
    results = tuple(filter(None, map(_result, event.iterfind("ku_z_lab"))))
    text = "\n\n".join(filter(None, (_text(one, ".") for one in event.iter("ptext"))))
    attachments = (
        *map(_inline, event.iter("ktext")),
        *(_enclosed(one, enclosure) for one in event.iter("priloha")),
    )
    title = _TITLES.get(event.tag) or _text(event, "nazev") or kind
    modality = radiology.get("modalita", "") if radiology is not None else ""
    performed = _day(event, "dat_prov", "dat_real_od")
    number = event.get("idku") or event.get("idkulok")
    name = f"{number} {event.get('idsub', '')}" if number else digest(text, attachments, results, performed)
    status = _PHASES.get(event.get("fazespec", ""), "final")
    return FeedReport(
        kind="result" if is_imaging or results else "document",
        key=f"DASTA {source} {event.tag}|{name}",
        numbers=(number,) if number else (),
        status=status,
        adds=status != "corrected",
        title=title if modality in title else f"{modality} {title}",
        section="RAD" if is_imaging else "LAB" if results else "",
        date=_day(event, "dat_vydani", "dat_real_do", "dat_ak", "dat_poz") or performed,
        performed=performed,
        place=", ".join(dict.fromkeys(filter(None, (sender, _text(event, "p_pracoviste/nazev"))))),
        parts=(Part(key="text", text=text), *(Part(key="file", attachment=one) for one in attachments)),
        results=results,
        sent=_moment(event, "dat_vydani", zone),
    )


def _inline(ktext: Element) -> Attachment:
    content_type, content = ktext.get("typ", ""), ktext.text or ""
    if ktext.get("encode", "").lower() == "base64":
        return Attachment(content_type=content_type, data="".join(content.split()))
    return Attachment(
        content_type=f"{content_type or 'text/plain'}; charset=utf-8",
        data=b64encode(content.encode()).decode(),
    )


def _enclosed(priloha: Element, enclosure: Callable[[str], bytes]) -> Attachment:
    data = enclosure(priloha.get("zdroj", ""))
    return Attachment(content_type=priloha.get("typ", ""), data=b64encode(data).decode())


def _result(item: Element) -> Result | None:
    value = next(
        filter(None, (_text(one, ".") for tag in ("hodnota", "hodnota_nt") for one in item.iter(tag))), ""
    )
    number = float(value.replace(",", ".")) if _NUMBER.fullmatch(value) else None
    code, name = item.get("klic_nclp", ""), _text(item, "nazev_lclp")
    low, high = _text(item, "vrn/skala/s4"), _text(item, "vrn/skala/s5")
    result = Result(
        key=f"{code}|{name}",
        name=name or code,
        codings=(Coding(system="NCLP", code=code),) if code else (),
        number=number,
        words=value if number is None else "",
        unit=_text(item, "vrn/jednotka"),
        normal=f"{low}-{high}" if low and high else "",
    )
    return result if value else None


def _diagnosis(dgz: Element, known_by: PartialDate | None) -> FeedDiagnosis:
    code, named = _text(dgz, "diag"), dgz.find("diag")
    dotted = f"{code[:3]}.{code[3:]}" if len(code) > 3 and "." not in code else code
    return FeedDiagnosis(
        text=_text(dgz, "spec_dg") or (named.get("nazev", "") if named is not None else ""),
        codings=(Coding(system=_ICD10, code=dotted),) if code else (),
        date=_day(dgz, "dat_du", "dat_vb") or known_by,
    )


def _text(element: Element, path: str) -> str:
    found = element.find(path)
    return "" if found is None else compose("".join(found.itertext()).strip())


def _moment(element: Element, path: str, zone: tzinfo) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(_text(element, path))
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    return None


def _day(element: Element, *paths: str) -> PartialDate | None:
    for path in paths:
        with suppress(ValueError):
            return PartialDate(_text(element, path)[:10])
    return None
