"""The local judge on a 400-word note: its time and memory, PyTorch's time, and what it costs others."""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.history import history
from benchmarks.service import resident_mb
from overread.judges.entailment import entailments
from overread.search.embedding import model_folder
from overread.settings.documents import ENTAILMENT_MODELS, DocumentSettings
from scripts.entailment.pairs import SUPPORTED, made, written
from tests.support.documents import case, reviewer
from tests.support.hl7 import orm
from tests.support.hospital import report
from tests.support.serving import AT_REST, ServeProcess, eventually

NOTE_WORDS, TRANSCRIPT_WORDS, COMPARED_PAIRS = 400, 2_000, 24
ON = {"OVERREAD_LOCAL_JUDGE": "true", "OVERREAD_EMBEDDINGS": "true"}


def visit(times: int = 1) -> tuple[str, str]:
    """A transcript, and a note with every fourth sentence unsupported, which takes the judge longest.

    The adapter has learned from these passages, so they measure nothing but speed.
    """
    chance, passages = random.Random(0), written("en")
    talk, note = [], []
    for pairs in passages:
        if _words(talk) < TRANSCRIPT_WORDS:
            talk.append(pairs[0].premise)
    for number, pairs in enumerate(cycle(passages[: len(talk)])):
        if _words(note) >= NOTE_WORDS:
            break
        fitting = [pair.claim for pair in pairs if (pair.label == SUPPORTED) == bool(number % 4)]
        note.append(max(chance.sample(fitting, min(2, len(fitting))), key=len).rstrip(".,") + ".")
    more = made("en", TRANSCRIPT_WORDS * times, chance)
    while _words(talk) < TRANSCRIPT_WORDS * times:
        talk.append(next(more).premise)
    return "\n".join(talk).replace(" Doctor:", "\nDoctor:").replace(" Patient:", "\nPatient:"), "\n".join(
        note
    )


def command(folder: Path, times: int) -> tuple[float, float]:
    """Seconds and peak megabytes of `overread review documents`, with start-up and loading the models."""
    source, note = visit(times)
    row = {"id": "note", "pack": "clinical-note", "source": source, "document": note}
    (file := folder / "case.jsonl").write_text(json.dumps(row), encoding="utf-8")
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "overread", "review", "documents", str(file), "--json"]
    peak = 0.0
    with (output := folder / "result.json").open("w") as out:
        process = subprocess.Popen(arguments, stdout=out, env=os.environ | ON)
        while process.poll() is None:
            with suppress(OSError, KeyError):  # a process has just ended
                peak = max(peak, sum(map(resident_mb, [process.pid, *_children(process.pid)])))
            time.sleep(0.05)
    result = json.loads(output.read_text(encoding="utf-8"))
    if result["fallback"] or not any(claim["opinion"] for claim in result["claims"]):
        raise RuntimeError("the local judge did not read the note")
    return time.perf_counter() - started, peak


def against_pytorch() -> tuple[float, float]:
    """Milliseconds a pair with both cores. PyTorch gets the same pairs, sorted by length, eight at a time."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    entailments(DocumentSettings()).english.relate("Loaded.", "Loaded.")
    (trace,) = reviewer(local_judge=True).review(case("clinical-note", *visit())).traces
    pairs = [(hit.text, step.query) for step in trace.steps for hit in step.hits]
    sample = sorted(random.Random(0).sample(pairs, COMPARED_PAIRS), key=lambda pair: len("".join(pair)))
    folder = model_folder(ENTAILMENT_MODELS["english"])
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32).eval()
    with torch.inference_mode():
        model(**tokenizer("Loaded.", return_tensors="pt"))
        started = time.perf_counter()
        for at in range(0, len(sample), 8):
            model(**tokenizer(sample[at : at + 8], padding=True, return_tensors="pt"))
    plain = (time.perf_counter() - started) / len(sample)
    return 1000 * trace.seconds / len(pairs), 1000 * plain


def beside_priors(folder: Path) -> dict[str, float]:
    """From an order to its result, and the workbench's first answer: alone, and while notes are judged."""
    source, note = visit()
    typed = {"pack": "clinical-note", "source": source, "document": note}
    with ServeProcess(folder / "data", env=ON, poll=False) as site:
        site.load(*(resource for number in range(11) for resource in history(f"p{number}")))
        for role in ("reader", "collector", "system"):  # the server may just be closing an idle connection
            site.http(role).headers["Connection"] = "close"

        def priors(number: int) -> float:
            started = time.perf_counter()
            site.hl7(orm(f"B{number}", patient=f"p{number}"))
            site.wait_for(f"B{number}")
            return 1000 * (time.perf_counter() - started)

        def workbench() -> float:
            reply = site.http("collector").post("/workbench/checks", json=typed).raise_for_status()
            return 1000 * reply.elapsed.total_seconds()

        priors(10), workbench()
        alone = median(map(priors, range(5)))
        marked = {"meta": {"security": [{"code": "AIAST"}]}}
        related = {"related": [{"reference": "DocumentReference/visit"}]}
        site.load(report("visit", source, subject="p5"))
        for number, text in enumerate((note, note.upper(), note.lower())):  # no pair is remembered
            site.load(report(f"note{number}", text, subject="p5", context=related, **marked))
            site.http("system").put(f"/notify/DocumentReference/note{number}").raise_for_status()
        eventually(lambda: _children(site.process.pid))
        figures = {
            "beside_ms": median(map(priors, range(5, 10))),
            "typing_ms": median(workbench() for _ in "123"),
        }
        if all(case["state"] in AT_REST for case in site.cases()):
            raise RuntimeError("no note was under review any more")
    return figures | {"alone_ms": alone}


def measure(folder: Path) -> Iterator[tuple[str, str, str, bool | None]]:
    model_folder(ENTAILMENT_MODELS["english"])  # a download is not what is measured
    (seconds, mb), (long, long_mb) = command(folder, 1), command(folder, 10)
    yield "400-word note, 2,000-word source", f"{seconds:.1f} s", "15 s", seconds < 15
    yield "The same, peak memory", f"{mb:.0f} MB", "1500 MB", mb < 1500
    yield (
        "Ten times the source",
        f"{long:.1f} s = {long / seconds:.1f}×, {long_mb:.0f} MB",
        "2×",
        long <= 2 * seconds,
    )
    ours, plain = against_pytorch()
    yield (
        "A pair, PyTorch / ours",
        f"{plain:.0f} / {ours:.0f} ms = {plain / ours:.1f}×",
        "2.5×",
        plain >= 2.5 * ours,
    )


def measure_beside(folder: Path) -> Iterator[tuple[str, str, str, bool | None]]:
    found = beside_priors(folder)
    alone, beside = found["alone_ms"], found["beside_ms"]
    # The result is polled for, so it is seen up to 100 ms late.
    yield (
        "Order to result, beside notes / alone",
        f"{beside:.0f} / {alone:.0f} ms",
        "no later",
        beside <= alone + 100,
    )
    yield "Workbench, beside notes", f"{found['typing_ms']:.0f} ms", "1000 ms", found["typing_ms"] < 1000


def _children(pid: int) -> list[int]:
    """The model has a process of its own."""
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def _words(texts: list[str]) -> int:
    return sum(len(text.split()) for text in texts)
