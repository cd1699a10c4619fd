"""Random reviews and overrides, against a plain model of the record rules."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from overread.domain.errors import Conflict
from overread.ledger.verification import verify_ledger
from overread.service.actions import Act
from tests.support.hospital import ALENA, act, missing_ct, outside, report, service_in, study


class OneMissingPrior(RuleBasedStateMachine):
    """The built-in judge finds the chest CT relevant, unless a note says that it was of the knee."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.service = service_in(Path(self.folder.name))
        self.case = missing_ct(self.service)
        self.key = outside(self.case)
        self.reports, self.in_pacs = 0, False
        self.decision = self.override = None  # each a label, and whether the study was there to be seen
        self.written = {}

    @property
    def prior(self):
        return next(prior for prior in self.case.active.priors.priors if self.key in prior.candidate.keys)

    @rule()
    def review_unchanged(self):
        reviewed = self.service.review(self.case.id)
        assert (reviewed.cached, reviewed.case.head) == (True, self.case.head)

    @rule()
    def an_unrelated_report_arrives(self):
        self.reports += 1
        self.service.store.load([report(f"n{self.reports}", "Bez obtíží.")])
        self.case = self.service.review(self.case.id).case

    @rule()
    def the_study_arrives_or_is_withdrawn(self):
        self.in_pacs = not self.in_pacs
        status = "available" if self.in_pacs else "entered-in-error"
        self.service.store.load([study("s2", "CT hrudníku", "2025-09-12", status=status)])
        self.case = self.service.review(self.case.id).case

    @rule(label=st.sampled_from(["relevant", "not-relevant"]))
    def decide(self, label):
        self.case = self.service.actions.decide(act(self.case), self.prior.candidate.id, label)
        self.decision = (label, self.in_pacs)

    @precondition(lambda self: self.decision)
    @rule()
    def withdraw(self):
        self.case = self.service.actions.decide(act(self.case), self.prior.candidate.id, None)
        self.decision = None

    @rule(knee=st.booleans())
    def rejudge(self, knee):
        note = "Šlo o CT kolene." if knee else "Prosím znovu."
        self.case = self.service.actions.rejudge(act(self.case, note), self.prior.candidate.id)
        self.override = ("not-relevant" if knee else "relevant", self.in_pacs)

    @rule(data=st.data())
    def restore(self, data):
        history = self.case.past_verdicts(self.prior.candidate.id)
        past = history[data.draw(st.integers(0, 50)) % len(history)]
        self.case = self.service.actions.restore(act(self.case), self.prior.candidate.id, past.record)
        self.override = (past.verdict.label, self.in_pacs)

    @precondition(lambda self: len(self.case.chain.entries) > 1)
    @rule()
    def act_on_a_stale_view(self):
        stale = Act(self.case.id, self.case.chain.entries[-2].id, ALENA)
        with pytest.raises(Conflict):
            self.service.actions.decide(stale, self.prior.candidate.id, "not-relevant")

    @invariant()
    def the_label_and_the_state_follow_the_rules(self):
        label, study_seen = self.decision or self.override or ("relevant", self.in_pacs)
        contested = label == "not-relevant" and self.in_pacs and not study_seen
        state = (
            "flagged" if label == "relevant" and not self.in_pacs else "escalated" if contested else "cleared"
        )
        read = self.service.case_records.load(self.case.id)
        assert read.active == self.case.active
        assert (self.prior.label, read.row.state, read.chain.entries[-1].record.state) == (
            label,
            state,
            state,
        )

    @invariant()
    def nothing_is_overwritten(self):
        now = {basic["id"]: basic for basic in self.service.store.search("Basic", {})}
        assert all(now[name] == basic for name, basic in self.written.items())
        self.written = now

    def teardown(self):
        damage = verify_ledger(self.service.ledger).damage
        self.service.close()
        self.folder.cleanup()
        assert damage == []


TestRecordRules = OneMissingPrior.TestCase
TestRecordRules.settings = settings(max_examples=20, stateful_step_count=15)
