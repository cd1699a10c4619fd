"""What an order or a study says about the exam in coded fields."""

from collections.abc import Iterable
from zoneinfo import ZoneInfo

from overread.domain.chart import Identifier, Study
from overread.language.exam_codes import exam_name, site_name
from overread.language.exams import modality_code
from overread.language.folding import fold
from overread.store import fields
from overread.store.port import Resource

_SNOMED_SIDES = {
    "7771000": "left", "419161000": "left", "24028007": "right", "419465000": "right",
    "51440002": "bilateral", "L": "left", "R": "right", "B": "bilateral",
}  # fmt: skip

# SNOMED CT, LOINC, HL7 table 0074 and the observation categories, as servers use them.
_IMAGING_CATEGORIES = frozenset({"363679005", "394914008", "lp29684-5", "18748-4", "rad", "img", "imaging"})
_IMAGING_WORDS = ("imaging", "radiolog", "zobrazov", "radiodiagnost")
_LABORATORY_CATEGORIES = frozenset({"108252007", "lp29693-6", "lab", "laboratory", "ch", "hm", "mb"})
NOT_IMAGES = frozenset({"SR", "KO", "PR", "DOC"})
"""DICOM modalities: reports, key object notes, presentation states and documents."""


def exam_names(node: Resource, path: str) -> list[str]:
    """What the concepts at the path are called: their text, their displays, and what we call their codes."""
    coded = (each.display or exam_name(each.system, each.code) for each in fields.codings(node, path))
    return list(dict.fromkeys([*fields.words(node, path), *filter(None, coded)]))


def site_names(node: Resource, path: str) -> list[str]:
    coded = (site_name(each.system, each.code) for each in fields.codings(node, path))
    return fields.words(node, path) or list(dict.fromkeys(filter(None, coded)))


def filed_as_imaging(resource: Resource) -> bool:
    return any(code.lower() in _IMAGING_CATEGORIES for code in fields.codes(resource, "category")) or any(
        word in fold(category) for category in fields.words(resource, "category") for word in _IMAGING_WORDS
    )


def filed_as_laboratory(resource: Resource) -> bool:
    return any(code.lower() in _LABORATORY_CATEGORIES for code in fields.codes(resource, "category")) or any(
        fold(category).startswith("laborato") for category in fields.words(resource, "category")
    )


def coded_modality(resource: Resource, *paths: str) -> str | None:
    return modality_of(
        coding.code
        for path in paths
        for coding in fields.codings(resource, path)
        # A site's own code "CT" or "MG" may as well be calcitonin or magnesium.
        if coding.system and ("dicom" in coding.system.lower() or coding.system.endswith("v2-0074"))
    )


def modality_of(codes: Iterable[str]) -> str | None:
    """The exam's one modality. A hybrid counts as its nuclear half: PET/CT is ``PT``, SPECT/CT ``NM``."""
    known = [modality for code in codes if (modality := modality_code(code))]
    return next((hybrid for hybrid in ("PT", "NM") if hybrid in known), next(iter(known), None))


def read_study(resource: Resource, zone: ZoneInfo) -> Study | None:
    status = fields.string(resource, "status")
    if status in ("cancelled", "entered-in-error"):
        return None
    procedures = (
        fields.words(resource, "procedureCode") or exam_names(resource, "procedureCode")
    ) or fields.words(resource, "procedureReference")
    description = (
        fields.string(resource, "description")
        or ", ".join(procedures)
        or ", ".join(dict.fromkeys(fields.strings(resource, "series.description")))
    )
    sites = site_names(resource, "series.bodySite") or [
        code
        for code in fields.codes(resource, "series.bodySite")
        if code.isalpha()  # DICOM's own: CHEST
    ]
    sides = [
        _SNOMED_SIDES.get(side.code) or side.display or ""
        for side in fields.codings(resource, "series.laterality")
    ]
    # A description such as "External study" leaves the coded procedure as the only word on the region.
    coded = [procedure for procedure in procedures if procedure not in description]
    return Study(
        reference=fields.reference_to(resource),
        description=description,
        modality=modality_of(fields.codes(resource, "modality") + fields.codes(resource, "series.modality")),
        body_site=", ".join(dict.fromkeys(filter(None, (sites or coded) + sides))),
        date=fields.day(resource, zone, "started", "series.started"),
        available=status == "available" and _has_images(resource),
        place=_place_name(resource, "location") or _place_name(resource, "endpoint") or None,
        based_on=tuple(
            reference
            for kind in ("ServiceRequest", "Appointment")
            for reference in fields.references(resource, "basedOn", kind)
        ),
        accession=fields.typed_identifier(resource, "ACSN")
        or fields.typed_identifier(resource, "ACSN", "basedOn.identifier"),
        uid=next(filter(None, map(_study_uid, fields.identifiers(resource))), None),
        order=fields.typed_identifier(resource, "PLAC") or order_number(resource, "basedOn.identifier"),
    )


def _study_uid(identifier: Identifier) -> str | None:
    return identifier.value.removeprefix("urn:oid:") if identifier.system == "urn:dicom:uid" else None


def _has_images(study: Resource) -> bool:
    """Most stores list neither counts nor series, so it has unless what it does list shows otherwise."""
    series = fields.objects(study, "series")
    counted = fields.string(study, "numberOfSeries")
    if fields.string(study, "numberOfInstances") == "0" or (counted == "0" and not series):
        return False
    if series and not (counted.isdecimal() and int(counted[:9]) > len(series)):
        return any(
            _may_be_images(each) and fields.string(each, "numberOfInstances") != "0" for each in series
        )
    return _may_be_images(study)


def _may_be_images(node: Resource) -> bool:
    modalities = {code.upper() for code in fields.codes(node, "modality")}
    return not modalities or not modalities <= NOT_IMAGES


def order_number(resource: Resource, path: str = "identifier") -> str | None:
    """The placer's number, or else the first identifier that is not typed as something else."""
    others = {"ACSN", "FILL"}
    untyped = [each for each in fields.objects(resource, path) if not others & {*fields.codes(each, "type")}]
    return fields.typed_identifier(resource, "PLAC", path) or fields.string({"i": untyped}, "i.value") or None


def _place_name(resource: Resource, path: str) -> str:
    """What a ``Reference`` to a place calls it, without asking the store."""
    for reference in fields.objects(resource, path):
        inside = fields.contained(resource, fields.string(reference, "reference"))
        if name := fields.string(reference, "display") or fields.string(inside, "name"):
            return name
    return ""
