"""The one way in for the edges."""

import ast

import pytest

from overread.domain.errors import NotFound
from overread.service.caller import Caller
from overread.service.queries import Queries
from overread.service.worklist import Filter
from tests.support.hospital import ALENA, missing_ct, patient, report, service_in
from tests.support.needs import ROOT

INNER_PARTS = {"case_records", "database", "ledger", "store", "worklist"}
EDGES = ("web/**/*.py", "mcp/*.py", "cli/*.py", "evaluation/*.py", "intake/receiving.py")


def test_no_edge_reaches_into_the_services_parts():
    reaching = [
        f"{path.name}:{node.lineno} .{node.attr}"
        for pattern in EDGES
        for path in (ROOT / "src" / "overread").glob(pattern)
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr in INNER_PARTS
        and "service" in ast.unparse(node.value).lower()
    ]
    assert reaching == []


def test_a_caller_reads_only_their_patient_and_leaves_a_look(tmp_path):
    with service_in(tmp_path) as service:
        made, queries = missing_ct(service), Queries(service)
        service.store.load([patient("p2"), report("other", "CT hrudníku v Lipově.", subject="p2")])
        stranger = Caller(ALENA, ("Patient/p2",))
        with pytest.raises(NotFound):
            queries.read_case(stranger, made.id)
        assert (list(queries.rows(stranger, Filter())), queries.count_cases(stranger, Filter())) == ([], {})

        case = queries.read_case(Caller(ALENA, ("Patient/p1",)), made.id)
        assert len(list(service.store.search("AuditEvent", {"subtype": "look"}))) == 1
        (hit,) = queries.search_reports(case, "Lipov")
        assert hit.text in queries.report(case, hit.source).text
        with pytest.raises(NotFound):
            queries.report(case, "DocumentReference/other")
