"""The one function that says where a priors case stands."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from overread.domain.actions import Dispute, ImageRequest, Outcome
from overread.domain.chart import Gap
from overread.domain.priors import Candidate, Label, Passage, PriorsReview, Verdict
from overread.domain.standing import OpenItem, Standing
from overread.domain.trace import JudgeIdentity
from overread.domain.values import Wording
from overread.extract.attachments import Cause
from overread.language.causes import briefly, in_czech
from overread.language.phrases import Phrases
from overread.priors.new_evidence import NewEvidence

_phrases = Phrases("priors")
# Past this many, uncertain priors are counted in the reason and not named one by one.
_NAMED = 3


@dataclass(frozen=True)
class ActivePrior:
    """A prior with what now holds for it."""

    candidate: Candidate
    verdict: Verdict
    """The newest re-judge or restore, else the newest review's verdict."""
    judge: JudgeIdentity
    label: Label
    """The Collector's decision if one stands, else relevant if it is on request, else that verdict's."""
    given_by: Literal["judge", "re-judge", "restore", "request", "collector"] = "judge"
    second_opinion: Verdict | None = None
    contested: NewEvidence | None = None
    """An override says not relevant, and a later review with this evidence says relevant."""
    settled: Outcome | None = None
    """How a Collector settled its absence from PACS."""
    request: ImageRequest | None = None
    """The newest approved request, to whichever facility."""
    dropped: bool = False
    """The newest review no longer has it; it stays because it was requested."""
    passages: tuple[Passage, ...] = ()
    """Those that a Collector says tell of it."""
    dispute: Dispute | None = None
    """A doctor's, on which no Collector has decided since."""

    @property
    def objected_to(self) -> bool:
        dismissed = self.label == "not-relevant" and self.given_by != "collector" and not self.in_pacs
        return dismissed and self.second_opinion is not None and self.second_opinion.label == "relevant"

    @property
    def requested(self) -> bool:
        """Whether the facility that it is now known to be at was asked."""
        return self.request is not None and self.request.facility == self.candidate.facility

    @property
    def new_sentences(self) -> list[str]:
        return list(dict.fromkeys(one.text for one in self.contested.sources)) if self.contested else []

    @property
    def sentence(self) -> str | None:
        """The words of a report that a person should see first: the new ones, if they contest a dismissal."""
        new = (
            one.text for one in (self.contested.sources if self.contested else ()) if one.kind == "mention"
        )
        told = (passage.sentence for passage in self.passages)
        return next(new, None) or self.verdict.source_sentence or next(told, None)

    @property
    def in_pacs(self) -> bool:
        return self.candidate.availability == "available"

    @property
    def missing(self) -> bool:
        """Needed, not in PACS, and not settled."""
        return self.label == "relevant" and not self.in_pacs and self.settled is None


def as_judged(review: PriorsReview) -> list[ActivePrior]:
    """A review's priors before any Collector has touched them."""
    second = {verdict.candidate: verdict for verdict in review.second_opinions}
    return [
        ActivePrior(candidate, verdict, review.judge, verdict.label, second_opinion=second.get(candidate.id))
        for candidate, verdict in zip(review.candidates, review.verdicts, strict=True)
    ]


def priors_standing(
    review: PriorsReview,
    priors: Sequence[ActivePrior],
    *,
    acknowledged: Collection[tuple[str, str]] = (),
    also_open: Sequence[OpenItem] = (),
) -> Standing:
    """``acknowledged`` holds the kind and subject of each item that a Collector has settled."""
    found = [*_of_priors(review, priors), *not_read(review), *_of_passages(review, acknowledged), *also_open]
    items = [item for item in found if (item.kind, item.subject) not in acknowledged]
    outside = [prior for prior in priors if not prior.in_pacs]
    by_judge = any(prior.label == "not-relevant" and prior.given_by != "collector" for prior in outside)
    by_person = len(items) < len(found) or any(p.settled or p.given_by == "collector" for p in outside)
    clear = "clear_by_judge" if by_judge else "clear_by_collector" if by_person else "clear_in_pacs"
    # The PACS look-up and the repeat rule are checks. They clear a case only where no label mattered.
    backed = any(item.blocks for item in items) if items else not (by_judge or by_person)
    words = _phrases.both(clear if priors or by_person else "clear_none")
    reason = Standing.of(list(_failure_said_once(review, items)), clear=words, backed_by_checks=backed).reason
    return Standing.of(items, clear=words, backed_by_checks=backed).model_copy(update={"reason": reason})


def _failure_said_once(review: PriorsReview, items: Sequence[OpenItem]) -> Iterator[OpenItem]:
    """For the reason, which drops what is said twice. A model that fails does so on every report."""
    causes = {one.report: one.cause for one in review.problems if one.kind == "mentions"}
    count = sum(item.kind == "mentions" for item in items)
    for item in items:
        if item.kind == "mentions":
            failure = _phrases.both("judge_failed", cause=_cause(causes[item.subject]))
            yield item.model_copy(update={"text": failure})
            if count > 1:
                yield item.model_copy(update={"text": _phrases.both("reports_mentions", count=count)})
                continue
        yield item


def name_prior(candidate: Candidate) -> Wording:
    """A prior in a few words, such as ``CT hrudníku (12. 3. 2024)``."""
    exam = " ".join(candidate.description.split()) or candidate.modality or _phrases.both("some_exam")
    return _phrases.both("prior", exam=exam, date=candidate.date or _phrases.both("no_date"))


def what_was_read(review: PriorsReview) -> Wording | None:
    """Such as ``14 reports, 3 studies, the order's text``. None where an old record does not say."""
    if review.coverage is None:
        return None
    parts = [_phrases.both(f"read_{name}", n=count) for name, count in review.coverage if count]
    parts = parts or [_phrases.both("read_nothing")]
    return Wording(cs=", ".join(part.cs for part in parts), en=", ".join(part.en for part in parts))


def not_read(review: PriorsReview) -> list[OpenItem]:
    """What the review should have read and did not, whether or not a person has acknowledged it."""
    items = []
    for problem in review.problems:
        name = f"{problem.title} ({problem.report})" if problem.title else problem.report
        text = _phrases.both(f"report_{problem.kind}", report=name, cause=_cause(problem.cause))
        items.append(OpenItem(kind=problem.kind, subject=problem.report, blocks=False, text=text))
    return items + [gap_item(gap) for gap in review.gaps]


def gap_item(gap: Gap) -> OpenItem:
    phrase = f"gap_{gap.kind}"
    text = _phrases.both(
        phrase if phrase in _phrases else "gap", subject=gap.subject, cause=_cause(gap.cause)
    )
    return OpenItem(kind=gap.kind, subject=gap.subject, blocks=False, text=text)


def _of_priors(review: PriorsReview, priors: Sequence[ActivePrior]) -> Iterator[OpenItem]:
    uncertain = sum(prior.label == "uncertain" for prior in priors)
    for prior in priors:
        candidate = prior.candidate
        if prior.missing:
            yield _item(
                "missing", candidate, "dropped" if prior.dropped else candidate.availability, blocks=True
            )
        if candidate.id in review.repeats:
            yield _item("repeat", candidate, "repeat", blocks=True)
        if prior.settled:
            continue
        if prior.label == "uncertain":
            failed = review.failed if prior.verdict.fallback and prior.given_by == "judge" else None
            phrase = "judge_failed" if failed else "uncertain_many" if uncertain > _NAMED else "uncertain"
            yield _item("uncertain", candidate, phrase, cause=_cause(failed or ""), count=uncertain)
        elif prior.contested:
            sentence = " ".join(next(iter(prior.new_sentences), "").split())
            yield _item(
                "contested", candidate, "contested_by" if sentence else "contested", sentence=sentence
            )
        elif prior.objected_to:
            yield _item("objection", candidate, "objection")


def _item(
    kind: str, candidate: Candidate, phrase: str, *, blocks: bool = False, **values: object
) -> OpenItem:
    text = _phrases.both(phrase, prior=name_prior(candidate), **values)
    return OpenItem(kind=kind, subject=candidate.id, blocks=blocks, text=text)


def _of_passages(review: PriorsReview, acknowledged: Collection[tuple[str, str]]) -> Iterator[OpenItem]:
    left = sum(("unexplained", passage.id) not in acknowledged for passage in review.unexplained)
    for passage in review.unexplained:
        text = _phrases.both("unexplained", count=left)
        yield OpenItem(kind="unexplained", subject=passage.id, blocks=False, text=text)


def _cause(cause: str) -> Wording:
    """In the reader's language where we know it. A provider's own error stays as it came."""
    known = next((one for one in Cause if one == cause), None)
    if known:
        return _phrases.both(f"cause_{known.name.lower()}")
    cause = briefly(cause).rstrip(".")
    return Wording(cs=in_czech(cause), en=cause)
