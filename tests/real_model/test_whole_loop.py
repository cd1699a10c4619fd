"""The whole loop against a real model: see docs/models.md.

A model may be as wrong as it likes here. It fails a test only by never being reached, or by getting something
invented into the ledger as valid. With `-s` the tests print what it got right and what validation caught.
"""

import os

import pytest

from tests.support import whole_loop

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture
def service(tmp_path):
    url = os.environ.get("OVERREAD_TEST_MODEL_URL") or pytest.fail("set OVERREAD_TEST_MODEL_URL")
    with whole_loop.service_with_model(
        tmp_path, url, os.environ.get("OVERREAD_TEST_MODEL", "local")
    ) as opened:
        yield opened


def test_mentions_a_place_verdicts_and_a_rejudge(service):
    case = whole_loop.review_priors(service)
    review = case.active.priors.review
    show(
        "mentions",
        {(m.modality, m.date, m.status) for m in review.mentions},
        {("CT", "2025-09-12", "done"), ("MR", None, "recommended")},
    )
    show("facilities", {m.facility for m in review.mentions if m.place}, {"T_LIPOV"})
    show("verdicts", [label(verdict) for verdict in review.verdicts], ["relevant", "not-relevant"])
    assert {"mentions", "verdicts"} <= calls(whole_loop.traces_of(case))
    whole_loop.audit(service, case)

    case = whole_loop.rejudge_newest(service, case)
    rejudged = case.chain.entries[-1].record.body
    show(
        "re-judge", label(rejudged.verdict), "relevant" if rejudged.prior.modality == "CT" else "not-relevant"
    )
    assert calls(whole_loop.traces_of(case)[-1:]) == {"re-judge"}
    whole_loop.audit(service, case)


def test_a_council(service):
    case = whole_loop.review_note(service)
    (vote,) = case.active.document.reviewed.review.votes
    show("vote", vote.verdict, "raise")
    show("signals on the wrong dose", ["850" in signal.quote for signal in vote.signals], [True])
    assert calls(whole_loop.traces_of(case)) == {"council"}
    whole_loop.audit(service, case)


def label(verdict):
    return "fallback" if verdict.fallback else verdict.label


def show(what, given, expected):
    print(f"\n{what}: {given}: {'right' if given == expected else f'WRONG, expected {expected}'}", end="")


def calls(traces):
    """Print each call, and give the tasks that the model replied to."""
    for trace in traces:
        tokens = f"{trace.input_tokens} tokens in, {trace.output_tokens} out"
        print(f"\n{trace.task}: {trace.calls} requests, {tokens}, {trace.seconds:.0f} s")
        for step in trace.steps:
            print(f"  round {step.round}: {step.tool}({step.query!r}): {step.error or len(step.hits)}")
        for reply in trace.raw_output:
            print(f"  replied: {reply!r}")
        for rejection in trace.rejections:
            print(f"  validation caught: {rejection.check}: {rejection.why}")
        if trace.error:
            print(f"  failed: {trace.error}")
    assert not any(trace.away for trace in traces), "the model could not be reached"
    return {trace.task for trace in traces if trace.raw_output}
