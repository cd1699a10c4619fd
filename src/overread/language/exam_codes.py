"""The names of exams and body sites that come as a bare LOINC or SNOMED CT code."""

from functools import cache

from overread.assets import terminology

# As FHIR, CDA and HL7 table 0396 name them.
_SYSTEMS = {
    "loinc": ("http://loinc.org", "https://loinc.org", "2.16.840.1.113883.6.1", "ln", "loinc"),
    "snomed": ("http://snomed.info/sct", "https://snomed.info/sct", "2.16.840.1.113883.6.96", "sct", "snm"),
}


@cache
def _table(name: str) -> dict[str, str]:
    return {code: words for part in terminology("exam_codes")[name].values() for code, words in part.items()}


def _may_be(system: str | None, name: str) -> bool:
    """Both kinds of code end in a check digit, so one that names no system is seldom another's."""
    return not system or system.lower().removeprefix("urn:oid:").rstrip("/") in _SYSTEMS[name]


def exam_name(system: str | None, code: str) -> str | None:
    names = (_table(name).get(code) for name in _SYSTEMS if _may_be(system, name))
    return next(filter(None, names), None)


def site_name(system: str | None, code: str) -> str | None:
    return _table("snomed_sites").get(code) if _may_be(system, "snomed") else None
