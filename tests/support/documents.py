"""Reviewing documents in tests. All patients and results here are synthetic."""

from overread.documents.cases import read_case
from overread.documents.review import DocumentReviewer
from overread.judges.model import Models
from overread.search.library import Library
from overread.settings import Settings


def reviewer(**settings):
    settings = Settings(language="en", embeddings=False, **{"local_judge": False} | settings)
    return DocumentReviewer(settings, Models(settings), Library(settings))


def case(pack, source, document):
    return read_case({"id": "d1", "pack": pack, "source": source, "document": document}, "test")


def found(review, outcome="confirmed"):
    return [(finding.flag, finding.quote) for finding in review.findings if finding.outcome == outcome]


def observation(name, value, unit, low=None, high=None, **more):
    bounds = {side: {"value": bound} for side, bound in (("low", low), ("high", high)) if bound is not None}
    return {
        "resourceType": "Observation",
        "status": "final",
        "code": {"text": name},
        "valueQuantity": {"value": value, "unit": unit},
        "referenceRange": [bounds],
    } | more


def bundle(*resources):
    return {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": r} for r in resources]}
