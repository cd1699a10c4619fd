"""The ledger as a labelled set, as cases to learn from, and as traces to replay."""

import json

import pytest

from overread.domain.actions import WHOLE_DOCUMENT
from overread.priors import validation
from tests.support import hospital as h
from tests.support.evaluating import objection, verdicts
from tests.support.model_server import ModelServer

VISIT, WRONG = "Doctor: Take metformin 500 mg twice a day.", "Metformin 850 mg twice a day."


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """The command on the service's data folder, with the service's settings."""
    monkeypatch.setenv("OVERREAD_FACILITIES", str(h.settings_in(tmp_path).facilities))
    monkeypatch.setenv("OVERREAD_OWN_FACILITY", "T_HOME")
    return lambda *args: cli(*args, "--data", tmp_path / "data")


def chest_case(service, n, *studies, reports=()):
    who = {"subject": f"p{n}"}
    resources = [h.study(f"s{n}-{at}", *study, **who) for at, study in enumerate(studies)]
    resources += [h.report(f"d{n}", text, **who) for text in reports]
    return h.open_case(service, h.order(id=f"t{n}", **who), h.patient(f"p{n}"), *resources)


def decide(service, case, date, label):
    (prior,) = (p.candidate.id for p in case.active.priors.priors if p.candidate.date == date)
    return service.actions.decide(h.act(case), prior, label)


def note_case(service, text=WRONG, id="note"):
    marker = {"security": [{"code": "AIAST"}]}
    note = h.report(id, text, meta=marker, context={"related": [{"reference": "DocumentReference/visit"}]})
    service.store.load([h.patient(), h.report("visit", VISIT), note])
    return service.review(service.documents.open(note).id).case


def test_standing_decisions_grade_the_judge_without_its_overrides(run, service):
    assert "no standing decision" in run("eval").err
    case = chest_case(
        service, 1, ("CT hrudníku", "2025-03-04"), ("MR kolena", "2025-01-01"), reports=[h.CHEST_IN_LIPOV]
    )
    case = decide(service, decide(service, case, "2025-09-12", "not-relevant"), "2025-03-04", "relevant")
    decide(service, decide(service, case, "2025-01-01", "relevant"), "2025-01-01", None)
    report = run("eval", "--json").json
    assert [(i["label"], i["answer"], i["state"]) for i in report["items"]] == [
        ("not-relevant", "relevant", "flagged"),
        ("relevant", "relevant", "flagged"),
    ]
    assert "collector-a" in report["labelled_by"]


def test_rulings_label_documents_only_where_they_settle_them(run, service):
    def rule(case, label, subject=None):
        finding = next(item.subject for item in case.active.standing.open if item.blocks)
        return service.actions.rule(h.act(case), subject or finding, label)

    confirmed = rule(note_case(service, id="a"), "defect")
    accepted = rule(note_case(service, id="b"), "no-defect", WHOLE_DOCUMENT)
    rule(note_case(service, f"{WRONG} She keeps bees.", id="c"), "no-defect")
    rule(rule(note_case(service, id="d"), "defect", WHOLE_DOCUMENT), None, WHOLE_DOCUMENT)
    outcomes = {item["case"]: item["outcome"] for item in run("eval", "--json").json["items"]}
    assert outcomes == {confirmed.id: "right", accepted.id: "wrong"}


def test_a_dismissal_for_age_teaches_nothing(run, service):
    days = "2025-10-01", "2025-06-01", "2019-01-01"
    case = chest_case(service, 1, *(("CT hrudníku", day) for day in days))
    decide(service, decide(service, case, days[2], "not-relevant"), days[1], "not-relevant")
    refused = run("learn", "--out", "site.json")
    assert (refused.code, "only cause: 2" in refused.err) == (2, True)


def test_a_dismissal_that_newer_exams_explain_teaches_nothing_either(run, service):
    case = chest_case(
        service, 1, ("RTG S+P", "2025-01-01"), ("MR kolena", "2025-06-01"), ("MR kolena", "2025-07-01")
    )
    case = decide(service, decide(service, case, "2025-06-01", "relevant"), "2025-07-01", "relevant")
    decide(service, case, "2025-01-01", "not-relevant")
    report = run("learn", "--out", "site.json", "--json").json
    assert (report["labels"], report["relevant"], report["set_aside"]) == (2, 2, 1)


def test_what_collectors_decided_reaches_both_judges_and_the_cache_key(run, service, tmp_path):
    for n in range(12):
        sentence = "UZ ledvin 5.5.2025 v Lipově: cysta."
        case = chest_case(
            service, n, ("RTG S+P" if n else "RTG S+P Zkušební", "2025-03-04"), reports=[sentence]
        )
        decide(service, decide(service, case, "2025-03-04", "not-relevant"), "2025-05-05", "relevant")
    new = chest_case(service, 99, ("RTG S+P", "2025-02-02"))
    assert (service.review(new.id).cached, new.active.priors.priors[0].label) == (True, "relevant")
    report = run("learn", "--out", "site.json", "--json").json
    assert (report["labels"], report["before"]["accuracy"]) == (24, 0)
    assert report["after"]["accuracy"] > 0.9

    learned = tmp_path / "site.json"
    with h.service_in(tmp_path, learned=learned) as taught:
        reviewed = taught.review(new.id)
    (prior,) = reviewed.case.active.priors.priors
    assert (reviewed.cached, prior.label) == (False, "not-relevant")
    assert "learned habit" in " ".join(prior.verdict.steps)

    with (
        ModelServer(verdicts("relevant")) as server,
        h.service_in(tmp_path, learned=learned, **server.settings()) as s,
    ):
        s.review(new.id)
    (asked,) = server.requests
    first = json.loads(asked.user.partition("<examples")[2].splitlines()[1])
    assert (first["prior"].startswith("RTG S+P"), first["relevant"]) == (True, False)
    for private in ("Zkušební", "zkusebni", "N-p", "Patient/", "cysta", "ledvin", "Lipov", "2025-03-04"):
        assert private not in asked.user + learned.read_text(encoding="utf-8")


def test_every_kind_of_record_replays_and_holds(run, service):
    case = h.missing_ct(service)
    case = service.actions.rejudge(h.act(case, "It was of the knee."), h.outside(case))
    service.actions.decide(h.act(case), h.outside(case), "not-relevant")
    note_case(service)
    done = run("replay", "--json")
    assert done.code == 0
    assert sorted((one["kind"], one["holds"], one["changed"]) for one in done.lines) == [
        ("document-review", True, []),
        ("priors-review", True, []),
        ("re-judge", True, []),
    ]


def test_a_stricter_validation_shows_that_an_outcome_no_longer_holds(run, service, monkeypatch):
    case = h.missing_ct(service)
    monkeypatch.setattr(validation, "MIN_STEPS", 9)
    done = run("replay", case.id[:8])
    assert (done.code, "does not hold (flagged → escalated)" in done.out) == (1, True)
    assert "now uncertain by fallback" in done.out


def test_a_changed_report_is_named_and_a_newer_one_left_out(run, service):
    case = h.missing_ct(service)
    service.store.load([h.report("d1", f"{h.CHEST_IN_LIPOV} Kontrola."), h.report("d2", "MR plic 1.2.2025.")])
    result = run("replay", case.id, "--json").json
    assert (result["holds"], result["changed"][0].startswith("DocumentReference/d1 has changed")) == (
        True,
        True,
    )
    assert "DocumentReference/d2" in result["notes"][0]
    service.store.load([h.report("d1", "Bez nálezu.")])
    done = run("replay", case.id, "--json")
    assert (done.code, done.json["after"]) == (1, "cleared")


def test_an_older_review_replays_against_the_case_as_it_stood(run, service):
    first = h.missing_ct(service)
    service.actions.correct_facility(h.act(first), h.outside(first), "T_BUKOV")
    service.review(first.id)
    assert run("replay", first.id, "--record", first.active.priors.record[:10], "--json").json["holds"]
    assert run("replay", first.id, "--json").json["holds"]


def test_a_models_traces_replay_with_no_call(run, tmp_path, monkeypatch):
    def model(asked):
        wanted = asked.schema["properties"]
        if "mentions" in wanted:
            sentence = asked.user[asked.user.index("Paní") :].partition("Lipově")[0] + "Lipově"
            exam = {"exam": "CT hrudníku", "modality": "CT", "date": "2025-09", "status": "done"}
            return {
                "mentions": [exam | {"sentence": s, "place": "v Lipově"} for s in (sentence, "Invented.")]
            }
        if "signals" in wanted:
            return objection("bees")
        return {"ae_title": "T_LIPOV"} if "places" in wanted else verdicts("relevant")(asked)

    with ModelServer(model) as server, h.service_in(tmp_path, **server.settings()) as service:
        case = h.open_case(
            service, h.order(), h.patient(), h.report("d1", "Paní Zkušební měla CT 9/2025 v Lipově")
        )
        note = note_case(service, "Metformin 500 mg twice a day. She keeps bees.")
        calls = len(server.requests)
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        done = run("replay", case.id, note.id, "--json")
        assert [(one["holds"], one["after"]) for one in done.lines] == [
            (True, "flagged"),
            (True, "escalated"),
        ]
        assert run("replay", note.id, "--pack", "lab-summary").code == 1
    assert len(server.requests) == calls


def test_the_second_reading_replays_from_its_own_traces(run, tmp_path):
    with ModelServer({"mentions": []}) as server, h.service_in(tmp_path, **server.settings()) as service:
        reports = h.report("d1", h.CHEST_IN_LIPOV), h.report("d2", "Bez obtíží.")
        case = h.open_case(service, h.order(), h.patient(), *reports)
        assert (service.review(case.id).case.row.state, len(server.requests)) == ("escalated", 1)
    (replayed,) = run("replay", case.id, "--json").lines
    assert (replayed["holds"], replayed["after"]) == (True, "escalated")
