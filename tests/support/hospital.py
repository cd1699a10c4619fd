"""Small synthetic FHIR resources, and a service over them."""

import json
from base64 import b64encode
from datetime import date

from overread.domain.actions import Author
from overread.service.actions import Act
from overread.service.runtime import Service
from overread.settings import Settings
from overread.store.patients import read_patient
from overread.store.triggers import read_triggers

TODAY = date(2026, 3, 2)
ALENA, BORIS = Author(name="collector-a"), Author(name="collector-b")
FACILITIES = (
    "ae_title,name,city,aliases,email\n"
    "T_HOME,Nemocnice Domov,Domov,,\n"
    "T_LIPOV,Nemocnice Lipov,Lipov,,rdg@lipov.example.org\n"
    "T_BUKOV,Nemocnice Bukov,Bukov,,\n"
)
CHEST_IN_LIPOV = "CT hrudníku 12.9.2025 v Lipově: ložisko vpravo."


def patient(id="p1", **more):
    return {
        "resourceType": "Patient",
        "id": id,
        "meta": {
            "security": [{"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}]
        },
        "name": [{"family": "Zkušební", "given": ["Květoslava"]}],
        "birthDate": "1961-04-07",
        "identifier": [{"system": "urn:oid:2.999.1.1", "value": f"N-{id}"}],
        **more,
    }


def _of(kind, id, subject, **more):
    return {"resourceType": kind, "id": id, "subject": {"reference": f"Patient/{subject}"}, **more}


def order(text="CT hrudníku", day="2026-03-10", id="t1", subject="p1", **more):
    fields = {"status": "active", "intent": "order", "code": {"text": text}, "occurrenceDateTime": day}
    return _of("ServiceRequest", id, subject, **fields | more)


def study(id, description, day, subject="p1", **more):
    return _of(
        "ImagingStudy",
        id,
        subject,
        **{"status": "available", "description": description, "started": day} | more,
    )


def report(id, text, day="2026-01-15", subject="p1", content_type="text/plain; charset=utf-8", **more):
    data = b64encode(text.encode() if isinstance(text, str) else text).decode()
    content = [{"attachment": {"contentType": content_type, "data": data}}]
    return _of(
        "DocumentReference",
        id,
        subject,
        status="current",
        date=f"{day}T10:00:00+01:00",
        content=content,
        **more,
    )


def cancer(code="C34.1", day="2025-01-20", id="c1", subject="p1"):
    coding = [{"system": "http://hl7.org/fhir/sid/icd-10", "code": code}]
    return _of("Condition", id, subject, code={"coding": coding}, recordedDate=day)


def claim(id, procedure, day, provider, subject="p1"):
    return {
        "resourceType": "ExplanationOfBenefit",
        "id": id,
        "status": "active",
        "patient": {"reference": f"Patient/{subject}"},
        "provider": {"display": provider},
        "item": [{"sequence": 1, "productOrService": {"text": procedure}, "servicedDate": day}],
    }


def bundle(*resources):
    return {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": one} for one in resources]}


def save(path, *resources):
    path.write_text(json.dumps(bundle(*resources)), encoding="utf-8")
    return path


def settings_in(folder, **more):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "facilities.csv").write_text(FACILITIES, encoding="utf-8")
    known = {"data": folder / "data", "facilities": folder / "facilities.csv", "own_facility": "T_HOME"}
    return Settings(**known | {"language": "en", "embeddings": False, "local_judge": False} | more)


def service_in(folder, today=TODAY, **more):
    return Service(settings_in(folder, **more), today=today)


def open_case(service, trigger, *resources):
    """Load the resources, open the trigger's case and review it."""
    service.store.load([*resources, trigger])
    (found,) = read_triggers(trigger, service.store, service.settings.timezone)
    row = service.priors.open(read_patient(service.store, found.patient), found.trigger)
    return service.review(row.id).case


def missing_ct(service):
    """A flagged case: one prior in PACS, and one that only a report names."""
    return open_case(
        service, order(), patient(), study("s1", "CT hrudníku", "2025-03-04"), report("d1", CHEST_IN_LIPOV)
    )


def act(case, note="", who=ALENA):
    return Act(case.id, case.head, who, note)


def outside(case):
    """The id of the case's first prior that is not in PACS."""
    return next(prior.candidate.id for prior in case.active.priors.priors if not prior.in_pacs)
