"""Keep a data folder written by this version: `python -m tests.releases.keep`. It then never changes.

It holds the sample hospital (synthetic), Collectors' actions, work still queued, a token, and a learned
file. Its signing keys and its token were made for it and protect nothing.
"""

import json
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

from overread.demo.hospital import TODAY
from overread.domain.priors import AddedPrior
from overread.evaluation.importing import read_labelled
from overread.intake.receiving import receive_hl7
from overread.jobs.inbox import Inbox
from overread.priors.learning.fit import learn
from overread.service.results import case_result
from overread.service.runtime import Service
from overread.service.tokens import Tokens
from overread.service.worklist import Filter
from overread.settings import Settings
from tests.support.command import overread
from tests.support.hl7 import orm
from tests.support.hospital import act, outside, patient


def work_on(service):
    """Leaves the first sample patient's case with a decision, and queued for another review."""
    do, case = service.actions, service.case_records.load(service.worklist.resolve("Z26-0001").id)
    prior, first = outside(case), case.head
    case = do.take(act(case))
    case = do.request_images(act(case), prior, "Prosíme o snímky.")
    case = do.rejudge(act(case, "Šlo o PET mozku."), prior)
    service.ledger.signing_key.rotate()
    case = do.restore(act(case), prior, first)
    case = do.decide(act(case, "Nutné ke srovnání."), prior, "relevant")
    case = do.settle(act(case, "Přišlo CD."), "missing", prior, "received")
    case = do.correct_facility(act(case), prior, "DEMO_UKAZKOV")
    case = do.add_statement(act(case), b"date,provider,procedure\n2020-01-02,Jinde,RTG kolene\n", "a.csv")
    do.add_prior(act(case), AddedPrior(description="UZ jater", date="2018"))
    document = service.case_records.load(next(service.worklist.all(Filter(kinds=["document"]))).id)
    earlier = document.head
    document = do.rejudge_document(act(document, "Prosím znovu."))
    document = do.restore_document(act(document), earlier)
    do.rule(act(document), "document", "defect")
    service.case_records.cancel(service.worklist.resolve("Z26-0002").id)
    return {"case": case.id, "prior": prior}


def habits(folder):
    exams = [("CT chest", True), ("XR knee", False), ("LOCAL 7", True)]
    priors = [{"id": name, "description": name, "date": "2020-01-01", "relevant": yes} for name, yes in exams]
    current = {"description": "CT chest", "date": "2021-01-01"}
    lines = [{"id": f"c{n}", "patient": f"p{n}", "current": current, "priors": priors} for n in range(20)]
    (folder / "labels.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return learn(read_labelled(folder / "labels.jsonl", print))[0]


def keep(folder):
    data = folder / "data"
    demo = overread(
        "demo", "--once", "--language", "cs", "--data", data, env={"OVERREAD_EMBEDDINGS": "false"}
    )
    demo.check_returncode()
    habits(folder).save(data / "learned.json")
    with Service(Settings(data=data, embeddings=False, own_facility="DEMO_VZOROV"), today=TODAY) as service:
        expected = {"decided": work_on(service), "token": Tokens(service.database).create("kept", "reader")}
        cases = [service.case_records.load(row.id) for row in service.worklist.all(Filter())]
        expected["cases"] = [case_result(case, "cs") for case in cases]
        expected["records"] = sum(len(case.chain.entries) for case in cases)
        service.store.load([patient("queued")])
        assert receive_hl7(Inbox(service), orm("QUEUED", patient="queued").encode(), "nis").code == "AA"
    (data / "expected.json").write_text(json.dumps(expected))
    with zipfile.ZipFile(
        Path(__file__).with_name(f"{version('overread')}.zip"), "x", zipfile.ZIP_LZMA
    ) as archive:
        for path in sorted(data.rglob("*")):
            archive.write(path, path.relative_to(folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        keep(Path(scratch))
