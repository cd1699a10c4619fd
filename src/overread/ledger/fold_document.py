"""What is active on a document: the Collector's rulings, over the newest review, re-judge or restore."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from overread.domain.actions import WHOLE_DOCUMENT, Ruling
from overread.domain.standing import OpenItem, Standing
from overread.language.phrases import Phrases
from overread.ledger.records import DocumentRestoration, Pointer, ReviewedDocument
from overread.ledger.steps import Step, acknowledged
from overread.store import fields

_phrases = Phrases("ledger")
_WIDER_RECORD = ("Condition/", "ImagingStudy/", "Medication", "Patient/", "Procedure/")
"""These grow after every visit. A new allergy, result or transcript always counts."""


@dataclass(frozen=True)
class ActiveDocument:
    reviewed: ReviewedDocument
    record: str
    """The record that holds it."""
    latest: str
    """The record of the newest review that no Collector asked for, or the one that a pointer names."""
    rulings: dict[str, str]
    """``defect`` or ``no-defect``, by finding id or ``WHOLE_DOCUMENT``."""
    lapsed: dict[str, str]
    """The rulings that were made on a source which has changed since. They settle nothing."""
    standing: Standing

    @property
    def has_defect(self) -> bool:
        """Whether a finding is ruled a defect, which no ruling on the whole document outweighs."""
        return any(label == "defect" for subject, label in self.rulings.items() if subject != WHOLE_DOCUMENT)


def fold_document(steps: Sequence[Step], also_open: Sequence[OpenItem]) -> ActiveDocument | None:
    reviews = {step.record: step.body for step in steps if isinstance(step.body, ReviewedDocument)}
    latest = active = None
    # A ruling is on the words that the Collector read, so it is kept under them: an edited
    # document is never cleared by what was said of an earlier text.
    said: dict[tuple[str, str], tuple[str | None, ReviewedDocument]] = {}
    for record, body, _ in steps:
        named = body.record if isinstance(body, Pointer | DocumentRestoration) else record
        if isinstance(body, ReviewedDocument | Pointer | DocumentRestoration) and named in reviews:
            active = named
            latest = named if body.kind in ("document-review", "pointer") or latest is None else latest
        elif isinstance(body, Ruling) and active is not None:
            said[reviews[active].case.document, body.subject] = (body.label, reviews[active])
    if active is None or latest is None:
        return None

    reviewed = reviews[active]
    text = reviewed.case.document
    given = {subject: ruling for (ruled, subject), ruling in said.items() if ruled == text}
    lapsed = {
        subject: label for subject, (label, then) in given.items() if label and _changed(then, reviewed)
    }
    rulings = {subject: label for subject, (label, _) in given.items() if label and subject not in lapsed}
    items = _after_rulings(reviewed, rulings, given.get(WHOLE_DOCUMENT, (None, reviewed))[1])
    # What a person called wrong does not clear merely because the new review no longer finds it.
    asked = {item.subject for item in items if item.kind != "unexamined"}
    if WHOLE_DOCUMENT not in rulings and any(lapsed[each] == "defect" for each in lapsed.keys() - asked):
        again = _phrases.both("source_changed")
        items.append(OpenItem(kind="contested", subject=WHOLE_DOCUMENT, blocks=False, text=again))
    settled = acknowledged(steps)
    items = [item for item in (*items, *also_open) if (item.kind, item.subject) not in settled]
    standing = reviewed.review.standing
    if tuple(items) != standing.open:
        by_checks = any(item.blocks and item in standing.open for item in items)
        standing = Standing.of(items, clear=_phrases.both("cleared_by_collector"), backed_by_checks=by_checks)
    return ActiveDocument(reviewed, active, latest, rulings, lapsed, standing)


def _changed(then: ReviewedDocument, now: ReviewedDocument) -> bool:
    """Whether the source differs in more than parts of the wider record that neither review cites."""
    if then.case.source == now.case.source:
        return False
    before, after = _resources(then), _resources(now)
    cited = {
        excerpt.reference
        for review in (then.review, now.review)
        for excerpt in (
            *(finding.source for finding in review.findings),
            *(claim.source for claim in review.verified),
            *(excerpt for claim in review.claims for excerpt in claim.evidence),
        )
        if excerpt
    }
    return any(
        before.get(name) != after.get(name) and (name in cited or not name.startswith(_WIDER_RECORD))
        for name in before.keys() | after.keys()
    )


def _resources(reviewed: ReviewedDocument) -> dict[str, Any]:
    found = fields.objects(reviewed.case.source, "entry.resource")
    # Merging two records may move a resource to the surviving one, and changes nothing that it says.
    return {fields.reference_to(one): one | {"subject": None, "patient": None} for one in found}


def _after_rulings(
    reviewed: ReviewedDocument, rulings: dict[str, str], seen: ReviewedDocument
) -> list[OpenItem]:
    """``seen`` is the review that stood when the whole document was ruled on."""
    items = [item for item in reviewed.review.standing.open if item.subject not in rulings]
    if rulings.get(WHOLE_DOCUMENT) == "no-defect":
        known = {item.subject for item in seen.review.standing.open if item.blocks}
        items = [
            OpenItem(
                kind="contested",
                subject=i.subject,
                blocks=False,
                text=_phrases.both("contested", finding=i.text),
            )
            for i in items
            if i.blocks and i.subject not in known
        ]
    quotes = {finding.id: finding.quote or finding.flag for finding in reviewed.review.findings}
    for subject in (subject for subject, label in rulings.items() if label == "defect"):
        text = (
            _phrases.both("defect_at", quote=quotes[subject])
            if subject in quotes
            else _phrases.both("defect")
        )
        items.append(OpenItem(kind="confirmed", subject=subject, blocks=True, text=text))
    return items
