"""A real `overread serve` process: intake, the queue with a slow model, start-up and memory."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from hl7apy.parser import parse_message

from benchmarks.history import history
from tests.support.hl7 import code_of, message, msh, orm, pid, segment
from tests.support.hospital import patient, settings_in, study
from tests.support.model_server import ModelServer, Say
from tests.support.serving import AT_REST, ServeProcess, eventually

PATIENTS, PACED, MESSAGES, PAUSE_SECONDS = 200, 100, 1000, 0.05
START_UP_SECONDS = 10
"""In which a service with 10,000 open cases loads its lexicons and checks the rules that they rest on."""
MODEL_SECONDS, CAP, SLOW_CASES = 2.0, 8, 160


def intake(folder: Path) -> dict[str, float]:
    """One sender waits for each ACK, with usual cases being reviewed and more of them queued.

    Reviews give way to messages that come back to back, which is how the rate is measured. The ACK's time
    is measured on messages that come with pauses, so that reviews do run beside every one.
    """
    messages = [_order(number, f"p{number % PATIENTS}") for number in range(PATIENTS + PACED + MESSAGES)]
    parse_message(messages[0], find_groups=False)
    started = time.perf_counter()
    for text in messages[:60]:
        parse_message(text, find_groups=False)  # the quicker of its two ways
    parse_rate = 60 / (time.perf_counter() - started)
    with ServeProcess(folder / "data", facilities=settings_in(folder).facilities, poll=False) as site:
        site.load(*(resource for number in range(PATIENTS) for resource in history(f"p{number}")))
        _waits(site, messages[:PATIENTS])
        before = eventually(lambda: _reviewed(site))
        paced = _waits(site, messages[PATIENTS:-MESSAGES], PAUSE_SECONDS)
        if not before < _reviewed(site) < PATIENTS + PACED:
            raise RuntimeError("reviews were not running while the orders came")
        rushed = _waits(site, messages[-MESSAGES:])
    return {"rate": MESSAGES / sum(rushed), "hl7apy_rate": parse_rate, "ack_p95_ms": p95(paced) * 1000}


def _waits(site: ServeProcess, messages: list[str], pause: float = 0) -> list[float]:
    waits = []
    with site.mllp() as sender:
        for text in messages:
            started = time.perf_counter()
            if code_of(sender.send(text)) != "AA":
                raise RuntimeError("an order was not accepted")
            waits.append(time.perf_counter() - started)
            time.sleep(pause)
    return waits


def _reviewed(site: ServeProcess) -> int:
    return sum(case["state"] in AT_REST for case in site.cases())


def slow_model(folder: Path) -> dict[str, float]:
    """Each case is one call to a scripted model that takes two seconds. From first order to last result."""

    def answer(asked) -> Say:
        ids = asked.schema["properties"]["verdicts"]["items"]["properties"]["id"]["enum"]
        verdicts = [{"id": id, "label": "relevant", "reason": "r", "steps": ["a", "b", "c"]} for id in ids]
        return Say({"verdicts": verdicts}, delay=MODEL_SECONDS)

    names = [f"p{number}" for number in range(SLOW_CASES)]
    with (
        ModelServer(answer) as model,
        ServeProcess(folder / "data", env=model.environment(), model_concurrency=CAP) as site,
    ):
        site.load(
            *map(patient, names), *(study(f"{name}-s", "CT hrudníku", "2025-01-01", name) for name in names)
        )
        site.hl7(orm("warm", patient="p0"))
        site.wait_for("warm")
        started = time.perf_counter()
        with site.mllp() as sender:
            for name in names:
                sender.send(orm(name, patient=name))
        while any(case["state"] not in AT_REST for case in site.cases()):
            time.sleep(0.2)
        elapsed = time.perf_counter() - started
        if any(case["fallback"] for case in site.cases()):
            raise RuntimeError("the scripted model was not what judged")
    return {"rate": SLOW_CASES / elapsed, "cap_rate": CAP / MODEL_SECONDS}


def start_up(folder: Path) -> dict[str, float]:
    """Memory is read after twenty reviews. A model judge is what makes the service load embeddings."""
    figures = {"help_s": median(_seconds("--help") for _ in range(7))}
    data = folder / "data"
    _seconds("guideline", "add", "sample", "--data", str(data))
    with ModelServer({"mentions": [], "verdicts": []}) as model:
        for name, env in (("lexical", {}), ("hybrid", model.environment() | {"OVERREAD_EMBEDDINGS": "true"})):
            started = time.perf_counter()
            with ServeProcess(data, env=env) as site:
                site.http().get("/health").raise_for_status()
                figures[f"ready_{name}_s"] = time.perf_counter() - started
                for number in range(20):
                    site.load(*history(f"{name}{number}"))
                    site.hl7(orm(f"{name}{number}", patient=f"{name}{number}"))
                    site.wait_for(f"{name}{number}")
                if env:
                    eventually(lambda: "onnxruntime" in Path(f"/proc/{site.process.pid}/maps").read_text())
                    time.sleep(5)
                figures[f"{name}_mb"] = resident_mb(site.process.pid)
    return figures


def resident_mb(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) * 1024 / 1e6


def p95(values: list[float]) -> float:
    return quantiles(values, n=20)[-1]


def _seconds(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "overread", *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def _order(number: int, patient: str) -> str:
    """As full as a hospital's order usually is."""
    doctor = "1234^Vzorový^Lékař^^^MUDr."
    return message(
        msh(charset="UNICODE UTF-8"),
        pid(patient) + "|F|||Ukázková 1^^Vzorov^^10000^CZ||+420000000000",
        segment(
            "PV1", f1="1", f2="O", f3="ONK^12^1^HOME", f7=doctor, f10="ONC", f19=f"V{number}", f44="20260302"
        ),
        segment("IN1", f1="1", f2="000", f3="000", f4="Vzorová pojišťovna"),
        segment("ORC", f1="NW", f2=f"B{number}^NIS", f5="SC", f9="20260302081500", f12=doctor),
        segment(
            "OBR",
            f1="1",
            f2=f"B{number}^NIS",
            f4="X1^CT hrudníku^L",
            f16=doctor,
            f24="CT",
            f36="209903101030",
        ),
        segment("NTE", f1="1", f3="Restaging po čtyřech cyklech, prosím srovnat s minulým vyšetřením."),
        segment("DG1", f1="1", f3="C34.1^Zhoubný novotvar horního laloku^I10", f6="W"),
    )
