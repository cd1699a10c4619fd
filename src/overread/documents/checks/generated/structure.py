"""The ``structure`` check: a generated FHIR resource or HL7 v2 message against its schema."""

from itertools import islice

from overread.documents.check import CheckReport, Exhibit
from overread.documents.checks.generated.fhir import fhir_problems
from overread.documents.checks.generated.formats import generated
from overread.documents.checks.generated.hl7 import hl7_problems
from overread.documents.state import PHRASES

MAX_PROBLEMS = 50


def check(exhibit: Exhibit, report: CheckReport) -> None:
    found = generated(exhibit.document)
    if found is None:
        return
    flag = exhibit.flags[0]
    schema, find = ("FHIR R4", fhir_problems) if found.format == "fhir" else ("HL7 v2", hl7_problems)
    problems = list(islice(find(exhibit.document, found.span), MAX_PROBLEMS))
    for problem in problems:
        say, phrase = (
            (report.confirm, "structure-invalid") if problem.certain else (report.lead, "structure-unknown")
        )
        say(flag, problem.span, PHRASES.both(phrase, schema=schema, problem=problem.text))
    if not problems:
        report.verify(flag, found.span, PHRASES.both("structure-valid", schema=schema))
