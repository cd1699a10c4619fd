"""`make bench`, or `python -m benchmarks reviews intake` for some of it. Run it on an idle Linux machine."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import (
    days_work,
    document_checks,
    ledger_size,
    loading,
    local_judge,
    model_cost,
    pages,
    reviews,
    service,
    under_load,
)

SHARED = Path(__file__).resolve().parents[2] / "shared"

Row = tuple[str, str, str, bool | None]
"""The measure, what was measured, the aim, and whether it was met."""


def _reviews(folder: Path) -> Iterator[Row]:
    found = reviews.measure(folder)
    first, cached = found["first_ms"], found["cached_ms"]
    yield "Usual case, first review", f"{first:.0f} ms", "150 ms", first <= 150
    yield "The same from the cache", f"{cached:.1f} ms", "20 ms", cached <= 20
    if embedded := reviews.with_embeddings(folder / "embeddings"):
        yield "Usual case, first review, with embeddings", f"{embedded:.0f} ms", "2,000 ms", embedded <= 2000
    for what, unit, usual in (("time", "ms", first), ("memory", "mb", found["usual_mb"])):
        long = found[f"tenfold_{unit}"]
        yield (
            f"Ten times the history, {what}",
            f"{long:.1f} / {usual:.1f} {unit} = {long / usual:.1f}×",
            "12×",
            long <= 12 * usual,
        )


def _ledger(folder: Path) -> Iterator[Row]:
    found = ledger_size.measure(folder)
    for name, key, aim in (("first review", "first_kb", 50), ("one that changes nothing", "unchanged_kb", 5)):
        yield f"Ledger, {name}", f"{found[key]:.1f} kB", f"{aim} kB", found[key] <= aim
    yield "Ledger, a decision", f"{found['decision_kb']:.1f} kB", "", None


def _guideline(_folder: Path) -> Iterator[Row]:
    if not (SHARED / "data" / "long-texts").is_dir():
        yield "Guideline search", "not measured: needs ../shared/data/long-texts", "", None
        return
    from benchmarks import guideline_search  # it imports PyTorch

    found = guideline_search.measure(SHARED)
    times = f"{found['plain_encode_ms']:.1f} / {found['search_ms']:.1f} ms = {found['times_as_fast']:.1f}×"
    yield "Plain encode / guideline search", times, "2×", found["times_as_fast"] >= 2
    for name, key in (
        ("Recall@5, ours / plain", "recall_at_5"),
        ("The same, vectors alone", "vector_recall_at_5"),
    ):
        ours, plain = found[key], found[f"{key}_plain"]
        yield name, f"{ours:.1%} / {plain:.1%}", "within 2 points", ours >= plain - 0.02


def _intake(folder: Path) -> Iterator[Row]:
    found = service.intake(folder)
    ratio = found["rate"] / found["hl7apy_rate"]
    yield (
        "Durable intake / hl7apy parse",
        f"{found['rate']:.0f} / {found['hl7apy_rate']:.0f} a second = {ratio:.1f}×",
        "5×",
        ratio >= 5,
    )
    yield "ACK p95 while reviews run", f"{found['ack_p95_ms']:.1f} ms", "50 ms", found["ack_p95_ms"] < 50


def _queue(folder: Path) -> Iterator[Row]:
    found = service.slow_model(folder)
    share = found["rate"] / found["cap_rate"]
    yield (
        "Reviews a second / the cap",
        f"{found['rate']:.2f} / {found['cap_rate']:.2f} = {share:.0%}",
        "85%",
        share >= 0.85,
    )


def _pages(folder: Path) -> Iterator[Row]:
    found = pages.measure(folder)
    for page in ("worklist", "case", "assistant"):
        took = found[f"{page}_p95_ms"]
        yield f"{page.capitalize()} page p95 at 10,000 cases", f"{took:.0f} ms", "100 ms", took < 100


def _start_up(folder: Path) -> Iterator[Row]:
    found = service.start_up(folder)
    aims = [
        ("overread --help", "help_s", "{:.2f} s", 0.5),
        ("Service ready", "ready_lexical_s", "{:.1f} s", 3),
        ("Service ready, embeddings behind", "ready_hybrid_s", "{:.1f} s", 3),
        ("Resident memory, no embeddings", "lexical_mb", "{:.0f} MB", 250),
        ("Resident memory, with embeddings", "hybrid_mb", "{:.0f} MB", 1200),
    ]
    for name, key, spelled, aim in aims:
        yield name, spelled.format(found[key]), spelled.format(aim), found[key] <= aim


def _cost(folder: Path) -> Iterator[Row]:
    found = model_cost.measure(folder)
    yield (
        "Model requests, usual case",
        f"{found['calls']}, then {found['calls_for_new_report']} for a new report",
        "",
        None,
    )
    tokens = f"{found['tokens_in']:,} in ({found['tokens_fixed']:,} fixed), {found['tokens_out']:,} out"
    yield "Tokens, estimated", tokens, "", None


def _retrieval(folder: Path) -> Iterator[Row]:
    from benchmarks import retrieval  # it imports pydicom

    if not retrieval.can_run():
        yield "Retrieve", "not measured: needs Orthanc, its DICOMweb plug-in and DCMTK", "", None
        return
    found = retrieval.measure(folder)
    for name, route in (("C-MOVE", "dimse"), ("DICOMweb", "dicomweb")):
        took, direct, memory = found[f"{route}_s"], found["direct_s"], found[f"{route}_mb"]
        times = f"{took:.1f} / {direct:.1f} s = {took / direct:.1f}×"
        yield f"Retrieve by {name} / direct", times, "1.5×", took <= 1.5 * direct
        yield "The same, more memory", f"{memory:.0f} MB", "300 MB", memory < 300


def _document_checks(_folder: Path) -> Iterator[Row]:
    for name, took in document_checks.measure():
        yield f"Checks at the limits, {name}", f"{took:.1f} s", "5 s", took <= 5


PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "reviews": _reviews,
    "ledger": _ledger,
    "intake": _intake,
    "history": loading.measure,
    "queue": _queue,
    "load-sqlite": partial(under_load.measure, engine="SQLite"),
    "load-postgresql": partial(under_load.measure, engine="PostgreSQL"),
    "document-checks": _document_checks,
    "local-judge": local_judge.measure,
    "beside-documents": local_judge.measure_beside,
    "start-up": _start_up,
    "cost": _cost,
    "pages": _pages,
    "days-work": days_work.measure,
    "guideline": _guideline,
    "retrieval": _retrieval,
}


def _run(part: str) -> None:
    with tempfile.TemporaryDirectory(prefix="overread-bench-") as scratch:
        for name, measured, aim, met in PARTS[part](Path(scratch)):
            outcome = "" if met is None else f"{'met' if met else 'MISSED'}: {aim}"
            print(f"{name:<56} {measured:<40} {outcome}", flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"no such benchmark: {', '.join(unknown)}; there are {', '.join(PARTS)}")
    if len(sys.argv) == 2:
        _run(sys.argv[1])
    else:
        # Each in a process of its own, or it would be measured with the models and heap of those before it.
        runs = [subprocess.run([sys.executable, "-m", "benchmarks", part]) for part in sys.argv[1:] or PARTS]
        sys.exit(any(run.returncode for run in runs))
