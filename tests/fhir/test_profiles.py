"""What Overread really writes, against `profiles/` and `terminology/fhir/`."""

import copy
import runpy
import socket
from typing import get_args

import pytest
from fhir.resources.R4B import get_fhir_model_class

from overread.domain import documents, priors, standing
from overread.domain.actions import WHOLE_DOCUMENT, Author, RequestEnd, Retrieval
from overread.domain.priors import AddedPrior
from overread.ledger import vocabulary
from overread.ledger.records import KINDS, Draft, Tag
from overread.service import audit_trail
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.service.summaries import summarise
from tests.support import conformance, needs
from tests.support.hospital import (
    ALENA,
    CHEST_IN_LIPOV,
    act,
    cancer,
    claim,
    missing_ct,
    open_case,
    order,
    outside,
    report,
    service_in,
    study,
)
from tests.support.model_server import ModelServer

WRITTEN = ("Basic", "Provenance", "AuditEvent", "Task", "Composition")
DOCTOR = Author(name="Příliš <žluťoučký>\x00", reference="Practitioner/d7")
AI = {"security": [{"system": "http://terminology.hl7.org/CodeSystem/v3-ObservationValue", "code": "AIAST"}]}


def every_priors_action(service):
    service.library.guidelines.add_sample()
    service.store.load([cancer()])
    first = missing_ct(service)
    service.store.load([report("d2", "Bez obtíží.")])
    first = service.review(first.id).case
    actions, prior = service.actions, outside(first)
    case = actions.take(act(first, who=DOCTOR))
    case = actions.decide(act(case, "Řádek\ndruhý <b>"), prior, "relevant")
    case = actions.rejudge(act(case, "Jde o hrudník."), prior)
    case = actions.restore(act(case), prior, first.head)
    case = actions.request_images(act(case), prior, "Prosíme o snímky.")
    service.store.load([study("s2", "CT hrudníku", "2025-09-12")])
    service.review(case.id)
    completed = list(service.store.search("Task", {}))
    service.store.load([study("s2", "CT hrudníku", "2025-09-12", status="entered-in-error")])
    case = service.review(case.id).case
    case = actions.correct_facility(act(case), prior, "T_BUKOV")
    case = actions.settle(act(case, "Na CD."), "missing", prior, "received")
    case = actions.take_back(act(case), [case.head])
    case = actions.add_prior(act(case), AddedPrior(description="MR hrudníku", date="2024-05"))
    statement = "datum;poskytovatel;výkon\n3.2.2025;Nemocnice Bukov;CT břicha\n"
    case = actions.add_statement(act(case), statement.encode(), "výpis.csv")
    case = service.review(case.id).case
    summarise(service, case)
    held = next(one.candidate.id for one in case.active.priors.priors if one.in_pacs)
    case = actions.request_report(act(case), held, "T_BUKOV", "Prosíme o popis.")
    case = actions.request_statement(act(case), "Prosíme o výpis.")
    case = actions.end_request(act(case), RequestEnd(item="statement", outcome="unobtainable"))
    case = actions.dispute(act(case, who=DOCTOR), prior, "wrong-exam")
    summarise(service, case)
    fetched = Retrieval(
        prior=case.prior(prior).candidate, facility="T_BUKOV", study="2.25.1", outcome="fetched"
    )
    service.case_records.append(case, [Draft(fetched)])
    Queries(service).read_case(Caller(DOCTOR), case.id)
    service.ledger.audit("retry", ALENA, case.id, None)
    open_case(service, order(status="revoked"))
    return completed


def every_document_action(service):
    note = report(
        "note",
        "Metformin 850 mg twice a day.",
        meta=AI,
        context={"related": [{"reference": "DocumentReference/v"}]},
    )
    service.store.load([report("v", "Doctor: Take metformin 500 mg twice a day."), note])
    first = service.review(service.documents.open(note).id).case
    case = service.actions.rule(act(first, "By phone."), WHOLE_DOCUMENT, "no-defect")
    case = service.actions.rejudge_document(act(case, "Look again."))
    service.actions.restore_document(act(case), first.head)


def held(service):
    return [resource for kind in WRITTEN for resource in service.store.search(kind, {})]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with service_in(tmp_path_factory.mktemp("site"), language="cs") as service:
        resources = every_priors_action(service)
        every_document_action(service)
        events = [
            audit_trail.read_event(service, audit_trail.AUDIT_SEARCH, ALENA, "Basic", ["Patient/p1"]),
            audit_trail.read_event(service, audit_trail.AUDIT_READ, ALENA, "Basic/1", ["Patient/p1"]),
            audit_trail.read_event(service, audit_trail.VERIFY_LEDGER, ALENA, "$verify-ledger"),
            audit_trail.case_event(service, audit_trail.CARD_FEEDBACK, DOCTOR, "c", "Patient/p1", {"a": "b"}),
        ]
        audit_trail.record(service, events)()
        resources += held(service)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = {"model": "openai-compatible:x", "model_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        with service_in(tmp_path_factory.mktemp("away"), **away) as service:
            service.store.load([claim("i1", "MR hrudníku", "2025-06-02", "Ambulance u Bukova")])
            case = missing_ct(service)
            service.actions.rejudge(act(case, "Again."), case.active.priors.priors[0].candidate.id)
            resources += held(service)
    mention = {"sentence": CHEST_IN_LIPOV, "modality": "CT", "date": "2025-09-12", "status": "done"}
    with (
        ModelServer({"mentions": [mention]}) as model,
        service_in(tmp_path_factory.mktemp("model"), **model.settings()) as service,
    ):
        missing_ct(service)
        return resources + held(service)


def nodes(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from nodes(child)


def codes(name):
    (system,) = (
        one for one in conformance.definitions() if one.get("url", "").endswith(f"CodeSystem/{name}")
    )
    return {concept["code"] for concept in system["concept"]}


def named(resource, name):
    return next((one for one in resource.get("extension", ()) if one["url"].rpartition("/")[2] == name), None)


def test_the_sample_holds_every_kind_tag_and_extension(written):
    records = [one for one in written if one["resourceType"] == "Basic"]
    extensions = {one["url"] for one in conformance.definitions() if one.get("type") == "Extension"}
    assert {one["code"]["coding"][0]["code"] for one in records} == set(KINDS)
    assert {tag["code"] for one in records for tag in one["meta"].get("tag", ())} == set(get_args(Tag))
    assert {each["url"] for one in records for each in one["extension"]} == extensions
    assert {one["resourceType"] for one in written if one["meta"]["profile"]} == set(WRITTEN)
    assert any("output" in one for one in written)


def test_every_url_and_code_that_is_written_is_defined(written):
    defined = {one.get("url") or one["uniqueId"][0]["value"]: one for one in conformance.definitions()}
    for node in nodes(written):
        for url in (node.get("system", ""), node.get("url", ""), *node.get("profile", ())):
            if url.startswith(vocabulary.BASE) and "concept" in defined[url]:
                assert node["code"] in codes(defined[url]["id"])
    constants = {
        url for url in vars(vocabulary).values() if isinstance(url, str) and url.startswith("https:")
    }
    assert constants - defined.keys() == {vocabulary.BASE, vocabulary.DEFINITIONS}


@pytest.mark.parametrize(
    ("system", "values"),
    [
        ("record-kind", KINDS),
        ("state", get_args(standing.State)),
        ("label", get_args(priors.Label)),
        ("availability", get_args(priors.Availability)),
        ("mention-status", get_args(priors.MentionStatus)),
        ("finding-outcome", get_args(documents.Outcome)),
    ],
)
def test_a_code_system_lists_what_the_code_can_write(system, values):
    assert codes(system) == set(values)


def test_the_json_is_what_its_source_compiles_to():
    conformance.need_medplum()
    compiled = runpy.run_path(str(needs.ROOT / "scripts/compile_profiles.py"))["compiled"]()
    found = [path for folder in {path.parent for path in compiled} for path in folder.glob("*.json")]
    assert {path: path.read_text(encoding="utf-8") for path in found} == compiled


def part(resource, name, inner):
    return named(named(resource, name), inner)


def drop(holder, name):
    holder["extension"].remove(named(holder, name))


def retype(extension, **value):
    url = extension["url"]
    extension.clear()
    extension.update(url=url, **value)


# The kind of resource or record to spoil, how, and words that the validator's complaint must hold.
SPOILED = [
    ("priors-review", lambda r: r.pop("subject"), "Basic.subject"),
    ("priors-review", lambda r: r.update(subject={"reference": "Group/g"}), "Invalid reference"),
    ("priors-review", lambda r: drop(r, "signature"), "slice 'signature'"),
    ("priors-review", lambda r: r["extension"].append(named(r, "state")), "slice 'state'"),
    ("priors-review", lambda r: r["identifier"].pop(0), "slice 'record'"),
    ("priors-review", lambda r: r["code"]["coding"][0].update(code="guess"), "ValueSet/record-kind"),
    ("priors-review", lambda r: named(r, "state").update(valueCode="fine"), "ValueSet/state"),
    ("priors-review", lambda r: retype(named(r, "sequence"), valueString="1"), "Extension.value"),
    ("priors-review", lambda r: named(r, "judge").update(url=vocabulary.DEFINITIONS + "x"), "not defined"),
    ("priors-review", lambda r: drop(named(r, "verdict"), "label"), "slice 'label'"),
    ("priors-review", lambda r: part(r, "verdict", "label").update(valueCode="maybe"), "ValueSet/label"),
    ("priors-review", lambda r: part(r, "verdict", "date").update(valueDate="3/2024"), "Invalid date"),
    ("priors-review", lambda r: retype(part(r, "verdict", "prior"), valueInteger=1), "Extension.value"),
    ("priors-review", lambda r: part(r, "verdict", "reason").update(url="hunch"), "hunch is not defined"),
    ("decision", lambda r: r.pop("author"), "ovr-1"),
    ("Provenance", lambda r: r.pop("entity"), "Provenance.entity"),
    ("AuditEvent", lambda r: r["subtype"][0].update(code="peek"), "ValueSet/audit-action"),
    ("AuditEvent", lambda r: r["agent"][0].pop("who"), "who"),
    ("Task", lambda r: r.update(status="sent"), "ValueSet/task-status"),
    ("Task", lambda r: r.update(status="requested"), "ovr-3"),
]


@pytest.fixture(scope="module")
def validated(written):
    """One run of the validator for all: the output, the definitions, and the spoiled copies."""
    spoiled = []
    for kind, spoil, _ in SPOILED:
        sample = next(
            r
            for r in written
            if kind in (r["resourceType"], r.get("code", {}).get("coding", [{}])[0].get("code"))
        )
        spoiled.append(copy.deepcopy(sample))
        spoil(spoiled[-1])
    sound = [*written, *conformance.definitions()]
    faults = conformance.faults([*sound, *spoiled])
    return list(zip(sound, faults, strict=False)), faults[len(sound) :]


def test_the_output_and_the_definitions_are_valid(validated):
    sound, _ = validated
    assert [(one["resourceType"], one["id"], faults) for one, faults in sound if faults] == []
    for resource, _ in sound:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)


def test_the_validator_finds_each_planted_fault(validated):
    _, spoiled = validated
    expected = [words for *_, words in SPOILED]
    assert [pair for pair in zip(expected, spoiled, strict=True) if pair[0] not in " ".join(pair[1])] == []
