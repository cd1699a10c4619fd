"""Each row of the validation table, through the whole review, with a scripted judge."""

from dataclasses import dataclass, field, replace

import pytest

from overread.domain.chart import Chart, Patient, Report, Study, Trigger
from overread.domain.errors import JudgeFailed
from overread.domain.priors import AddedPrior, Amendments, Citation, Mention
from overread.domain.trace import JudgeIdentity
from overread.judges.tools import SEARCH_GUIDELINE, SEARCH_REPORTS, call_tool
from overread.priors.builtin.judge import BuiltinJudge
from overread.priors.judge import Proposal
from overread.priors.review import PriorsReviewer
from overread.priors.state import as_judged, priors_standing
from overread.search.library import Library
from tests.support.hospital import settings_in

SENTENCE = "Paní Zkušební měla CT hrudníku 12.9.2025 v Lipově, neprokázány metastázy."
PASSAGE = "Compare each follow-up CT with the baseline examination."
CHART = Chart(
    patient=Patient(reference="Patient/p1", name_parts=("Zkušební", "Květoslava")),
    studies=(Study(reference="ImagingStudy/s1", description="CT hrudníku", date="2025-03-04"),),
    reports=(Report(reference="DocumentReference/d1", date="2026-01-15", text=f"Kontrola.\n{SENTENCE}"),),
)
TRIGGER = Trigger(kind="exam", description="CT hrudníku", modality="CT", date="2026-03-10")


@dataclass
class ScriptedJudge:
    """Answers soundly, except where a test changes the answer."""

    edit: object = list
    sentence: str | None = None
    said: dict | None = field(default_factory=dict)
    """What it says otherwise of the exam; with None it overlooks it."""
    pick: str = "T_LIPOV"
    searches: bool = True
    fails: tuple = ()
    seen: list = field(default_factory=list)
    identity: JudgeIdentity = field(default=JudgeIdentity(kind="model", name="scripted", version="1"))

    def mentions(self, reports, _known, trace):
        self._called("mentions", reports)
        report = reports[0]
        sentence = self.sentence or report.text.splitlines()[1]
        known = {"exam": "CT hrudníku", "modality": "CT", "date": "2025-09-12", "place": "v Lipově"}
        known |= {"report": report.reference, "sentence": sentence, "status": "done"}
        return [] if self.said is None else [Mention(**known | self.said)]

    def places(self, shortlists, trace):
        self._called("place", list(shortlists))
        return dict.fromkeys(shortlists, self.pick)

    def verdicts(self, question, tools, trace):
        self._called("verdicts", question)
        if self.searches:
            call_tool(tools, SEARCH_GUIDELINE, "baseline CT", round=1, trace=trace)
            self.seen.append(call_tool(tools, SEARCH_REPORTS, "CT hrudníku", round=1, trace=trace))
        sound = {"label": "relevant", "reason": "Same region.", "steps": ("one", "two", "three")}
        return self.edit(
            [
                Proposal(candidate=c.id, source_sentence=next(iter(c.sentences), None), **sound)
                for c in question.candidates
            ]
        )

    def _called(self, task, given):
        self.seen.append(given)
        if task in self.fails:
            raise JudgeFailed("it refused")


def first(**changes):
    """Change the proposal for the newest candidate, which is the one that the report names."""
    return lambda proposals: [proposals[0].model_copy(update=changes), *proposals[1:]]


@pytest.fixture
def run(tmp_path):
    settings = settings_in(tmp_path)
    library = Library(settings)
    (tmp_path / "guide.txt").write_text(f"Nothing here.\f{PASSAGE}\n", encoding="utf-8")
    library.guidelines.add(tmp_path / "guide.txt")

    def review(judge, trigger=TRIGGER, chart=CHART, amendments=None):
        reviewer = replace(
            PriorsReviewer.of(settings, library, None), judge=judge, second_judge=BuiltinJudge()
        )
        outcome = reviewer.review(trigger, chart, amendments=amendments)
        rejected = [
            one.check for item in outcome.fresh for trace in item.traces[:1] for one in trace.rejections
        ]
        return outcome.review, rejected, priors_standing(outcome.review, as_judged(outcome.review))

    yield review
    library.close()


def test_a_sound_answer_passes_whole(run):
    review, rejected, standing = run(ScriptedJudge(first(guideline=Citation(page=2, quote=PASSAGE))))
    assert [verdict.label for verdict in review.verdicts] == ["relevant", "relevant"]
    assert (review.verdicts[0].guideline.quote, rejected, review.fallback) == (PASSAGE, [], False)
    assert standing.state == "flagged"


def test_a_model_sees_no_name_and_the_result_has_the_reports_own_words(run):
    judge = ScriptedJudge()
    review, _, _ = run(judge)
    assert judge.seen[-1].hits
    assert "Zkušební" not in repr(judge.seen)
    assert review.verdicts[0].source_sentence == review.mentions[0].sentence == SENTENCE


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        (first(label="probably"), "label"),
        (lambda proposals: proposals[1:], "one-verdict"),
        (lambda proposals: [proposals[0], *proposals], "one-verdict"),
        (first(steps=("one", "two")), "steps"),
        (first(steps=("one", "two", " ")), "steps"),
        (first(steps=tuple("123456")), "steps"),
        (first(source_sentence="CT hrudníku bylo provedeno v Bukově."), "source-sentence"),
        (first(source_sentence="prokázány metastázy."), "source-sentence"),
    ],
)
def test_a_verdict_that_fails_becomes_uncertain_and_its_neighbour_stands(run, edit, check):
    review, rejected, standing = run(ScriptedJudge(edit))
    assert [verdict.label for verdict in review.verdicts] == ["uncertain", "relevant"]
    assert (rejected, review.fallback, standing.state) == ([check], True, "escalated")
    assert len(review.verdicts[0].steps) == 3


def test_a_prior_that_no_report_names_has_no_source_sentence(run):
    def borrow(proposals):
        return [proposals[0], proposals[1].model_copy(update={"source_sentence": "Kontrola."})]

    review, rejected, _ = run(ScriptedJudge(borrow))
    assert (review.verdicts[1].label, review.verdicts[1].source_sentence, rejected) == (
        "uncertain",
        None,
        ["source-sentence"],
    )


def test_an_invented_candidate_is_dropped(run):
    review, rejected, _ = run(
        ScriptedJudge(lambda found: [*found, found[0].model_copy(update={"candidate": "c9"})])
    )
    assert ([verdict.label for verdict in review.verdicts], rejected) == (
        ["relevant", "relevant"],
        ["candidate-id"],
    )


def test_an_invented_mention_is_dropped_and_the_case_goes_to_a_person(run):
    review, rejected, standing = run(ScriptedJudge(sentence="CT hrudníku v Lipově s metastázami."))
    assert (review.mentions, rejected, standing.state) == ((), ["source-sentence"], "escalated")


@pytest.mark.parametrize(
    ("citation", "searches"),
    [
        (Citation(page=2, quote="Compare each"), True),
        (Citation(page=1, quote=PASSAGE), True),
        (Citation(page=2, quote="Never compare a follow-up CT with anything."), True),
        (Citation(page=2, quote=PASSAGE), False),
    ],
    ids=["short", "wrong page", "invented", "not retrieved in this run"],
)
def test_a_bad_citation_is_dropped_and_the_verdict_stands(run, citation, searches):
    review, rejected, _ = run(ScriptedJudge(first(guideline=citation), searches=searches))
    assert (review.verdicts[0].label, review.verdicts[0].guideline, rejected) == (
        "relevant",
        None,
        ["citation"],
    )


def test_a_pick_outside_the_shortlist_counts_as_none(run):
    review, rejected, _ = run(ScriptedJudge(pick="T_INVENTED"))
    assert (review.candidates[0].availability, rejected) == ("place-unknown", ["shortlist"])


@pytest.mark.parametrize("task", ["mentions", "place", "verdicts"])
def test_a_judge_that_fails_gives_a_fallback_and_is_not_replaced(run, task):
    review, _, standing = run(ScriptedJudge(fails=(task,)))
    assert (review.fallback, review.judge.name) == (True, "scripted")
    assert standing.state != "cleared"
    assert (task == "verdicts") == all(verdict.label == "uncertain" for verdict in review.verdicts)


def test_a_second_opinion_objects_only_for_a_prior_outside_pacs_and_changes_no_label(run):
    def dismiss(proposals):
        return [proposal.model_copy(update={"label": "not-relevant"}) for proposal in proposals]

    review, _, standing = run(ScriptedJudge(dismiss))
    assert {verdict.label for verdict in review.verdicts} == {"not-relevant"}
    assert {verdict.label for verdict in review.second_opinions} == {"relevant"}
    assert [(item.kind, item.subject) for item in standing.open] == [("objection", review.candidates[0].id)]


@pytest.mark.parametrize(("place", "kept"), [("Nemocnice Lipov", True), ("v Motole", False)])
def test_a_place_that_the_report_does_not_name_is_dropped(run, place, kept):
    review, rejected, _ = run(ScriptedJudge(said={"place": place}))
    assert (review.mentions[0].place, rejected) == ((place, []) if kept else (None, ["place"]))
    assert review.candidates[0].availability == ("missing" if kept else "place-unknown")


@pytest.mark.parametrize(
    ("said", "checks"),
    [(None, []), ({"status": "planned"}, []), ({"date": "2026-09-12", "status": "planned"}, ["date"])],
)
def test_a_needed_exam_that_the_model_overlooks_goes_to_a_person(run, said, checks):
    review, rejected, standing = run(ScriptedJudge(said=said))
    assert ([candidate.study for candidate in review.candidates], rejected) == (["ImagingStudy/s1"], checks)
    assert (standing.state, [item.kind for item in standing.open]) == ("escalated", ["unexplained"])
    assert [passage.sentence for passage in review.unexplained] == [SENTENCE]


def test_an_overlooked_exam_that_is_not_needed_or_is_known_otherwise_troubles_nobody(run):
    judge = ScriptedJudge(said=None)
    knee = TRIGGER.model_copy(update={"description": "MR kolena", "modality": "MR"})
    held = Study(reference="ImagingStudy/s2", description="CT hrudníku", date="2025-09-12")
    added = Amendments(priors=(AddedPrior(description="CT hrudníku", date="2025-09-12"),))
    assert run(judge, trigger=knee)[0].unexplained == ()
    assert run(judge, chart=CHART.model_copy(update={"studies": (held,)}))[0].unexplained == ()
    assert run(judge, amendments=added)[0].unexplained == ()


def test_a_date_that_the_sentence_does_not_give_cannot_hide_an_exam_behind_one_we_hold(run):
    review, rejected, standing = run(ScriptedJudge(said={"date": "2025-03-04", "place": None}))
    assert (rejected, review.mentions[0].date) == (["date"], None)
    assert [passage.date for passage in review.unexplained] == ["2025-09-12"]
    assert standing.state == "escalated"


def test_an_exam_cannot_have_been_made_after_its_report(run):
    booked = Report(reference="DocumentReference/d1", date="2025-08-01", text=f"Kontrola.\n{SENTENCE}")
    review, rejected, _ = run(ScriptedJudge(), chart=CHART.model_copy(update={"reports": (booked,)}))
    assert (rejected, review.mentions[0].status) == (["status"], "planned")


def test_a_model_reads_the_orders_own_text_masked(run):
    judge = ScriptedJudge(said=None)
    review, _, _ = run(
        judge, trigger=TRIGGER.model_copy(update={"note": "Pí Zkušební, srovnat s CT z Bukova."})
    )
    assert "srovnat s CT z Bukova" in repr(judge.seen[0])
    assert "Zkušební" not in repr(judge.seen)
    assert review.coverage.order_text


def test_a_prior_that_a_person_added_is_relevant_whatever_the_judge_says(run):
    def dismiss(proposals):
        return [proposal.model_copy(update={"label": "not-relevant"}) for proposal in proposals]

    added = Amendments(priors=(AddedPrior(description="RTG kolene", date="2019"),))
    review, _, _ = run(ScriptedJudge(dismiss), amendments=added)
    assert [verdict.label for verdict in review.verdicts] == ["not-relevant", "not-relevant", "relevant"]
