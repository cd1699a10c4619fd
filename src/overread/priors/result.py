"""A priors review as the public contract prints it."""

from collections.abc import Sequence
from typing import Any

from overread.domain.priors import PriorsReview
from overread.domain.standing import OpenItem, Standing
from overread.domain.values import Language
from overread.priors.state import ActivePrior, not_read, what_was_read

_OF_A_MENTION = {"report", "sentence", "exam", "modality", "date", "status", "place", "facility"}


def priors_result(
    patient: str,
    review: PriorsReview,
    priors: Sequence[ActivePrior],
    standing: Standing,
    *,
    language: Language,
    cached: bool,
) -> dict[str, Any]:
    still_open = {(item.kind, item.subject) for item in standing.open}
    read = what_was_read(review)
    return {
        "trigger": review.trigger.reference,
        "patient": patient,
        "state": standing.state,
        "reason": standing.reason[language],
        "backed_by_checks": standing.backed_by_checks,
        "cached": cached,
        "fallback": review.fallback,
        "priors": [prior_result(prior) for prior in priors],
        "mentions": [mention.model_dump(mode="json", include=_OF_A_MENTION) for mention in review.mentions],
        "unexplained": [
            passage.model_dump(mode="json", include={"id", "report", "sentence"})
            for passage in review.unexplained
            if ("unexplained", passage.id) in still_open
        ],
        "read": review.coverage and review.coverage.model_dump(),
        "read_text": read and read[language],
        "not_read": [_item_result(item, language) for item in not_read(review)],
        "exam": review.trigger.description,
        "date": review.trigger.date,
        "index_date": review.index_date,
        "judge": review.judge.name,
        "policy": review.policy,
        "unreadable": [problem.report for problem in review.problems if problem.kind == "unreadable"],
        "open": [_item_result(item, language) for item in standing.open],
    }


def _item_result(item: OpenItem, language: Language) -> dict[str, str]:
    return {"kind": item.kind, "subject": item.subject, "text": item.text[language]}


def prior_result(prior: ActivePrior) -> dict[str, Any]:
    candidate, verdict, second = prior.candidate, prior.verdict, prior.second_opinion
    return {
        "id": candidate.id,
        "sources": list(dict.fromkeys(source.kind for source in candidate.sources)),
        "study": candidate.study,
        "modality": candidate.modality,
        "date": candidate.date,
        "facility": candidate.facility,
        "availability": candidate.availability,
        "label": prior.label,
        "reason": verdict.reason,
        "source_sentence": prior.sentence,
        "guideline": verdict.guideline and {"page": verdict.guideline.page, "quote": verdict.guideline.quote},
        "steps": list(verdict.steps),
        "description": candidate.description,
        "place": candidate.place,
        "baseline": verdict.baseline,
        "given_by": prior.given_by,
        "settled": prior.settled,
        "request": prior.request and prior.request.model_dump(include={"facility", "text"}),
        "dropped": prior.dropped,
        "new_evidence": prior.new_sentences,
        "second_opinion": second and {"label": second.label, "reason": second.reason},
    }
