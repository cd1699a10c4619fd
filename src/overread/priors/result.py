"""A priors review as the public contract prints it."""

from collections.abc import Sequence
from typing import Any

from overread.domain.priors import PriorsReview
from overread.domain.standing import Standing
from overread.domain.values import Language
from overread.priors.state import ActivePrior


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
    return {
        "trigger": review.trigger.reference,
        "patient": patient,
        "state": standing.state,
        "reason": standing.reason[language],
        "backed_by_checks": standing.backed_by_checks,
        "cached": cached,
        "fallback": review.fallback,
        "priors": [prior_result(prior) for prior in priors],
        "mentions": [mention.model_dump(mode="json") for mention in review.mentions],
        "unexplained": [
            passage.model_dump(mode="json", include={"id", "report", "sentence"})
            for passage in review.unexplained
            if ("unexplained", passage.id) in still_open
        ],
        "read": review.coverage and review.coverage.model_dump(),
        "exam": review.trigger.description,
        "date": review.trigger.date,
        "index_date": review.index_date,
        "judge": review.judge.name,
        "policy": review.policy,
        "unreadable": [problem.report for problem in review.problems if problem.kind == "unreadable"],
        "open": [{"kind": i.kind, "subject": i.subject, "text": i.text[language]} for i in standing.open],
    }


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
        "source_sentence": verdict.source_sentence,
        "guideline": verdict.guideline and {"page": verdict.guideline.page, "quote": verdict.guideline.quote},
        "steps": list(verdict.steps),
        "description": candidate.description,
        "place": candidate.place,
        "baseline": verdict.baseline,
        "given_by": prior.given_by,
        "settled": prior.settled,
        "second_opinion": second and {"label": second.label, "reason": second.reason},
    }
