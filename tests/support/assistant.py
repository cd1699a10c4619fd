"""A scripted model behind the assistant, and what its tools leave in the audit trail."""

from base64 import b64decode

from tests.support.model_server import Say


def script(site, model, monkeypatch, *steps):
    """Only the assistant gets the model, so that the built-in judge makes the cases."""
    monkeypatch.setattr(site.service.models, "default", model.models().default)
    model.script[:] = steps
    model.requests.clear()


def calls(**queries):
    return Say(calls=[(tool, {"query": query}) for tool, query in queries.items()])


def says(answer, action=None, about="ref2", judge=None):
    proposal = action and {"action": action, "about": about, "reason": "Scripted reason."}
    return {"answer": answer, "proposal": proposal, "judge": judge}


def audited(site, case):
    """Who asked what of the case's patient."""
    events = site.service.store.search("AuditEvent", {"patient": f"Patient/{case.patient}"})
    return {
        (event["agent"][0]["name"], b64decode(entity["query"]).decode())
        for event in events
        for entity in event["entity"]
        if "query" in entity
    }
