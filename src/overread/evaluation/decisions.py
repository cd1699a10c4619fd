"""The Collectors' decisions and rulings in the ledger, as labelled sets and as cases to learn from."""

from collections.abc import Callable, Iterator

from overread.domain.actions import WHOLE_DOCUMENT, Author, Decision, Ruling
from overread.domain.chart import Chart
from overread.domain.errors import BadInput, NotFound, StoreRefused
from overread.domain.priors import Candidate
from overread.evaluation.cases import Defect, DocumentsCase, Kind, LabelledSet, PriorsCase
from overread.evaluation.importing import name_some
from overread.judges.masking import Mask
from overread.language.exams import repeats
from overread.ledger.fold_document import ActiveDocument
from overread.ledger.fold_priors import ActivePriors
from overread.priors.builtin.comparing import compare
from overread.priors.builtin.wanted import wanted_by
from overread.priors.candidates import reading_of
from overread.priors.checked_judge import patient_mask
from overread.priors.learning.cases import LabelledCase
from overread.priors.policy import SHIPPED, Policy, load_policy
from overread.priors.state import ActivePrior
from overread.service.caller import Caller
from overread.service.case_records import Case
from overread.service.queries import Queries
from overread.service.runtime import Service
from overread.service.worklist import Filter

OnError = Callable[[BadInput], None]

_SELECTED = (
    "Collectors mostly decide where the judge was unsure or wrong, so these are its hardest cases, "
    "not a sample of all."
)


def decided_sets(service: Service, who: Author, on_error: OnError) -> list[LabelledSet]:
    """One set of priors and one of documents, where there are any. Each case read leaves an audit entry."""
    priors: list[PriorsCase] = []
    documents: list[DocumentsCase] = []
    authors: dict[Kind, set[str]] = {"priors": set(), "documents": set()}
    for case, chart in _decided(service, who, on_error, _has_labels):
        group = chart.patient.reference
        if active := case.active.priors:
            labels = tuple((prior.candidate, prior.label == "relevant") for prior in _decisions(active))
            # What a Collector added to the chart stays: it is input. Decisions and re-judges do not.
            amendments, trigger = case.active.amendments, active.review.trigger
            priors.append(
                PriorsCase(
                    id=case.id,
                    group=group,
                    trigger=trigger,
                    chart=chart,
                    amendments=amendments,
                    labels=labels,
                )
            )
        elif (document := case.active.document) and (ruled := _ruled(document)):
            subject = document.reviewed.case.model_copy(update={"patient": chart.patient})
            documents.append(
                DocumentsCase(id=case.id, group=group, subject=subject, defective=ruled[0], defects=ruled[1])
            )
        acts = (
            entry.record for entry in case.chain.entries if isinstance(entry.record.body, Decision | Ruling)
        )
        authors["priors" if active else "documents"] |= {record.author.name for record in acts}
    found: dict[Kind, tuple[PriorsCase | DocumentsCase, ...]] = {
        "priors": tuple(priors),
        "documents": tuple(documents),
    }
    return [
        LabelledSet(
            name=f"ledger-{kind}",
            kind=kind,
            cases=cases,
            labelled_by=f"Collectors, as the ledger names them: {name_some(sorted(authors[kind]))}",
            notes=(_SELECTED,),
        )
        for kind, cases in found.items()
        if cases
    ]


def learnable_decisions(service: Service, who: Author, on_error: OnError) -> tuple[list[LabelledCase], int]:
    """The decisions that say whether two exams compare, and how many dismissals may not say that."""
    cases, set_aside = [], 0
    for case, chart in _decided(service, who, on_error, _has_labels):
        active = case.active.priors
        if active is None or active.review.trigger.kind != "exam":
            continue
        policy, decided = _policy_of(active, service), _decisions(active)
        usable = [p for p in decided if p.label == "relevant" or not _lost_its_place(p, active, policy)]
        set_aside += len(decided) - len(usable)
        # These names reach the learned file, and other patients' prompts.
        trigger, mask = active.review.trigger, patient_mask(active.review.trigger, chart)
        order = trigger.model_copy(update={"description": mask.apply(trigger.description)})
        labels = tuple((_by_name(prior.candidate, mask), prior.label == "relevant") for prior in usable)
        if labels:
            cases.append(LabelledCase(case.id, chart.patient.reference, order, labels))
    return cases, set_aside


def corrected_passages(service: Service, who: Author, on_error: OnError) -> list[tuple[str, bool]]:
    """The masked words of each passage that a Collector resolved, and whether it told of an exam."""
    found = {}
    for case, chart in _decided(service, who, on_error, _has_passages):
        assert case.active.priors
        mask = patient_mask(case.active.priors.review.trigger, chart)
        for name, one in case.active.priors.passages.items():
            if one.outcome != "acknowledged":  # "not needed here" says nothing of what it is
                found[chart.patient.reference, name] = (
                    mask.apply(one.passage.sentence),
                    one.outcome != "dismissed",
                )
    return list(found.values())


def _has_passages(case: Case) -> bool:
    return bool(case.active.priors and case.active.priors.passages)


def _has_labels(case: Case) -> bool:
    priors, document = case.active.priors, case.active.document
    return bool((priors and _decisions(priors)) or (document and _ruled(document)))


def _by_name(prior: Candidate, mask: Mask) -> Candidate:
    if any(s.kind in ("study", "insurer") and s.text == prior.description for s in prior.sources):
        return prior.model_copy(update={"description": mask.apply(prior.description)})
    # A report's or a Collector's words are no study's name: keep only what they were read as.
    reading = reading_of(prior)
    words = filter(None, (reading.modality, *sorted(reading.regions), reading.side))
    site = f"{prior.description} {prior.body_site}"
    return prior.model_copy(update={"description": " ".join(words), "body_site": site})


def _decided(
    service: Service, who: Author, on_error: OnError, wanted: Callable[[Case], bool]
) -> Iterator[tuple[Case, Chart]]:
    queries, caller = Queries(service), Caller(who)
    for id in sorted(row.id for row in queries.rows(caller, Filter()) if row.head):
        case = queries.inspect(caller, id)
        if not wanted(case):
            continue
        if case.chain.damage:  # the lost record may be the one that withdrew a decision
            on_error(BadInput(f"case {id} is left out: its chain is damaged; run `overread ledger verify`"))
            continue
        try:
            chart = queries.chart(case)
        except (BadInput, NotFound, StoreRefused) as error:
            on_error(BadInput(f"case {id} is left out: {error}"))
            continue
        queries.note_look(caller, case)
        yield case, chart


def _decisions(active: ActivePriors) -> list[ActivePrior]:
    return [prior for prior in active.priors if prior.given_by == "collector"]


def _ruled(active: ActiveDocument) -> tuple[bool, tuple[Defect, ...]] | None:
    """Whether the document is defective, and where; none if the rulings do not say."""
    findings, rulings = active.reviewed.review.findings, active.rulings
    if "defect" in rulings.values():
        return True, tuple(
            Defect(flag=f.flag, span=f.span) for f in findings if rulings.get(f.id) == "defect"
        )
    # Dismissing one finding says nothing of the rest, unless that cleared the document.
    if WHOLE_DOCUMENT in rulings or (rulings and active.standing.state == "cleared"):
        return False, ()
    return None


def _policy_of(active: ActivePriors, service: Service) -> Policy:
    name, current = active.review.policy, service.priors.reviewer.policy
    # Of a site's former policy only the name is left. Taken for a short list, it adds no false label.
    return current if name == current.name else load_policy(name if name in SHIPPED else "oncology")


def _lost_its_place(prior: ActivePrior, active: ActivePriors, policy: Policy) -> bool:
    """Whether age or the cap could be all that a dismissal means."""
    review = active.review
    if policy.newest_per_region is None and policy.cap is None:
        return False
    wanted = wanted_by(review.trigger, review.diagnoses).reading
    if compare(wanted, reading_of(prior.candidate)).comparable is False:
        return False
    judged = next(verdict for verdict in review.verdicts if verdict.candidate == prior.candidate.id)
    kept = [other.candidate for other in active.priors if other.label == "relevant"]
    day = prior.candidate.date
    newer = sum(not (day and other.date) or other.date.latest >= day.earliest for other in kept)
    return (
        judged.label == "not-relevant"
        or judged.baseline
        or newer >= (policy.newest_per_region or len(kept) + 1)
        or len(kept) >= (policy.cap or len(kept) + 1)
        # Nobody doubts that an exam compares with its own kind: such a one is dismissed for being stale.
        or repeats(wanted, reading_of(prior.candidate))
    )
