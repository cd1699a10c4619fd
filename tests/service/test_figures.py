"""The lead's figures, against cases whose course is known."""

from datetime import UTC, date, datetime, timedelta

import pytest

from overread.db import tables
from overread.domain.priors import AddedPrior
from overread.domain.trace import JudgeIdentity, Trace
from overread.ledger.records import Draft, Pointer
from overread.service.facility_requests import RequestsByFacility
from overread.service.figures import read_figures
from tests.support.hospital import (
    CHEST_IN_LIPOV,
    act,
    open_case,
    order,
    outside,
    patient,
    report,
    service_in,
    study,
)

SOON = str(datetime.now(UTC).date() + timedelta(days=20))


def flagged(service, name, day=SOON):
    named = report(f"d-{name}", CHEST_IN_LIPOV, subject=name)
    return open_case(service, order(id=name, subject=name, day=day), patient(name), named)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with service_in(
        tmp_path_factory.mktemp("figures"), model_prices={"openai-compatible:x": (2, 10)}
    ) as service:
        actions = service.actions
        case = flagged(service, "in-time")
        actions.request_images(act(case), outside(case), "Prosíme.")
        service.store.load([study("came", "CT hrudníku", "2025-09-12", "in-time")])
        service.review(case.id)
        for name, day, outcome in (("late", "2026-03-10", "received"), ("lost", SOON, "unobtainable")):
            case = flagged(service, name, day)
            actions.settle(act(case, "Why."), "missing", outside(case), outcome)
        case = flagged(service, "disputed")
        case = actions.dispute(act(case), outside(case), "no-such-exam")
        actions.decide(act(case), outside(case), "not-relevant")
        case = flagged(service, "undone")
        case = actions.decide(act(case), outside(case), "not-relevant")
        case = actions.take_back(act(case), [case.head])
        for name in ("openai-compatible:x", "openai-compatible:x", "openai:gpt-4o", "openai:none-such"):
            judge = JudgeIdentity(kind="model", name=name, version="1")
            trace = Trace(task="verdicts", judge=judge, calls=2, input_tokens=1000, output_tokens=100)
            case = service.case_records.append(case, [Draft(Pointer(record="none"), traces=(trace,))])
        recent = study("recent", "CT hrudníku", "2026-02-25", "repeat")
        open_case(service, order(id="r", subject="repeat"), patient("repeat"), recent)
        service.case_records.cancel(service.worklist.resolve("ServiceRequest/r").id)
        held = study("held", "CT hrudníku", "2025-01-01", "clear")
        open_case(service, order(id="c", subject="clear"), patient("clear"), held)
        yield service


def test_the_figures_say_what_happened(service):
    figures = read_figures(service)
    assert figures.total.cases == {"cleared": 5, "flagged": 1, "cancelled": 1}
    assert figures.total.missing == {"in-time": 1, "late": 1, "unobtainable": 1, "open": 1}
    assert (figures.total.repeats, figures.cleared_at_once, figures.to_clear.count) == ({"dropped": 1}, 1, 4)
    ((lipov,), (judge,)) = figures.facilities, figures.judges
    assert (lipov.name, lipov.to_obtain.count, 0 < lipov.to_obtain.median < 1) == ("Nemocnice Lipov", 2, True)
    assert (judge.verdicts, judge.overruled, judge.disputed) == (7, {"no-such-exam": 1}, {"no-such-exam": 1})
    priced, listed, unknown = figures.models
    assert (priced.calls, priced.input_tokens, priced.dollars) == (4, 2000, pytest.approx(0.006))
    assert (listed.dollars > 0, unknown.dollars) == (True, None)


@pytest.mark.parametrize(("days", "step"), [(0, "day"), (200, "week"), (1000, "month"), (5000, "year")])
def test_any_period_adds_up(service, days, step):
    today = service.case_records.real_today()
    figures = read_figures(service, today - timedelta(days=days), today + timedelta(days=1))
    assert (figures.step, sum(one.cases.total() for one in figures.series)) == (step, 7)
    assert read_figures(service, date(2020, 1, 1), date(2020, 12, 31)).total.cases == {}


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_rebuild_or_an_upgrade_makes_the_same_from_the_ledger(service, upgraded):
    before = read_figures(service), RequestsByFacility(service).groups()
    with service.database.write() as connection:
        connection.execute(tables.figures.delete())
        connection.execute(tables.open_requests.delete())
        if upgraded:
            connection.exec_driver_sql("INSERT INTO uncounted_cases SELECT id FROM cases")
    assert read_figures(service).uncounted == (7 if upgraded else 0)
    service.case_records.count_older(lambda: False) if upgraded else service.case_records.rebuild()
    assert (read_figures(service), RequestsByFacility(service).groups()) == before


def test_a_judge_is_not_blamed_for_a_collector_s_prior_or_by_a_doctor_who_agrees(tmp_path):
    with service_in(tmp_path) as service:
        case, do = flagged(service, "p"), service.actions
        case = do.dispute(act(case), outside(case), "needed")
        do.add_prior(act(case), AddedPrior(description="CT hrudníku", date="2025-11"))
        case = service.review(case.id).case
        do.decide(act(case), outside(case), "not-relevant")
        (judge,) = read_figures(service).judges
    assert (judge.verdicts, judge.overruled, judge.disputed) == (1, {}, {})
