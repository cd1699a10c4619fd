"""`python -m benchmarks.long_lines [patterns|readers]`: does anything take more than linear time?

Every pattern of the package, and each main reader, gets repetitive lines of two lengths. It counts CPU time,
so a busy machine does no harm. Exits 1 and names what grew faster than its input. POSIX only.
"""

import ast
import gc
import itertools
import linecache
import logging
import pkgutil
import re
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import overread
from overread.domain.errors import BadInput

PACKAGE = Path(overread.__path__[0])
LONGER, TOO_MUCH = 4, 9
"""A line four times as long takes 4 times as long if all is linear, and 16 if it is quadratic."""
GIVE_UP_SECONDS = 20

UNITS = (
    *"a1 \t\n.,-/:;(<[{\"'\\|^&*#=_%A\u0301ž",
    *(
        "a ",
        "1 ",
        "1.",
        "1. ",
        "1,",
        "1-",
        "1/",
        "a.",
        "a-",
        "a1",
        "A. ",
        "Aa ",
        " \n",
        "a\n",
        "a:",
        "<a ",
        "a@",
    ),
)
PHRASES = (
    *(
        "CT ",
        "CT hrudníku, ",
        "CT a MR 1.2.2024 v Lipově, ",
        "12.3. a ",
        "v Nemocnici ",
        "bez ",
        "no pain or ",
    ),
    *("5 mg ", "dvacet pět ", "warfarin 5 mg daily, ", "left knee ", "glucose 5.1 mmol/L is high and "),
    *("Zkušební ", "610407/", "allergic to ", "Hb 120. ", "CT 3/2024. "),
)
# The source does not show that one pattern gets only short words, and that another is never searched with.
ONE_WORD_ONLY, ONLY_MATCHED = "_CZECH_ENDING =", "translate(fold(entry))"
Run = Callable[[str], object]


def patterns() -> Iterator[tuple[str, Run, list[tuple[str, str]]]]:
    for (file, line, function), found in sorted(_all_patterns().items()):
        for pattern in () if ONE_WORD_ONLY in linecache.getline(file, line) else found:
            source = (
                pattern.pattern if isinstance(pattern.pattern, str) else pattern.pattern.decode("latin-1")
            )
            words = re.findall(r"[^\W\d]{2,}|[^\w\s\\()|?*+\[\]{}^$]", re.sub(r"\\.|\?P<\w+>", " ", source))
            words = list(dict.fromkeys(words))[:6]
            lines = [(start, unit) for start in ("", "a", "1") for unit in UNITS]
            lines += [(word, unit) for word in words for unit in (word, f"{word} ", " ", "a", "1", ".")]
            run = partial(_apply, pattern, _is_anchored(file, line, function))
            yield f"{Path(file).relative_to(PACKAGE)}:{line}", run, lines


def _apply(pattern: re.Pattern, anchored: bool, text: str) -> object:
    subject = text if isinstance(pattern.pattern, str) else text.encode()
    return pattern.fullmatch(subject) if anchored else deque(pattern.finditer(subject), 0)


def _all_patterns() -> dict[tuple[str, int, str], set[re.Pattern]]:
    """Those compiled on import or by the readers, and those written out in a call that may never run here."""
    found: dict[tuple[str, int, str], set[re.Pattern]] = {}
    real = re._compile

    def noting(pattern, flags):
        compiled, function, caller = real(pattern, flags), sys._getframe(1), sys._getframe(2)
        if caller.f_code.co_filename.startswith(str(PACKAGE)):
            where = caller.f_code.co_filename, caller.f_lineno, function.f_code.co_name
            found.setdefault(where, set()).add(compiled)
        return compiled

    re._compile = noting
    try:
        for module in pkgutil.walk_packages(overread.__path__, "overread."):
            if not module.name.endswith("__main__"):
                import_module(module.name)
        for (_, run, _), text in itertools.product(list(readers()), (PHRASES[2], "".join(PHRASES))):
            with suppress(BadInput):
                run(text)
    finally:
        re._compile = real
    for file in map(str, PACKAGE.rglob("*.py")):
        for node in _nodes(file):
            match node:
                case ast.Call(ast.Attribute(ast.Name("re"), name), [ast.Constant(text), *_]) if (
                    name != "escape"
                ):
                    found.setdefault((file, node.lineno, name), {re.compile(text)})
    return found


@cache
def _nodes(file: str) -> list[ast.AST]:
    return list(ast.walk(ast.parse(Path(file).read_text(encoding="utf-8"))))


def _is_anchored(file: str, line: int, function: str) -> bool:
    """Whether its module only ever tries the pattern at one place, and never searches with it."""
    uses = {"match"} if ONLY_MATCHED in linecache.getline(file, line) else {function}
    for node in _nodes(file) if function == "compile" else ():
        if isinstance(node, ast.Assign) and node.lineno <= line <= node.end_lineno:
            name = ast.unparse(node.targets[0]).rpartition(".")[2]
            attributes = (one for one in _nodes(file) if isinstance(one, ast.Attribute))
            uses = {one.attr for one in attributes if ast.unparse(one.value).rpartition(".")[2] == name}
            uses &= set(dir(re.Pattern))
    return bool(uses) and uses <= {"match", "fullmatch"}


def readers() -> Iterator[tuple[str, Run, list[tuple[str, str]]]]:
    # Imported here, so that the patterns which they compile are noted.
    from overread.domain.chart import Patient, Report
    from overread.extract.attachments import attachment_text
    from overread.intake.hl7 import Message, read_header
    from overread.judges.masking import Mask
    from overread.language.exams import is_imaging, read_exam
    from overread.language.mentions.report import find_mentions
    from overread.language.quantities import find_quantities
    from overread.language.quotes import locate
    from overread.priors.statement import read_claims
    from tests.support import documents, hl7

    mask = Mask(
        Patient(reference="Patient/1", name="Květoslava Zkušební", name_parts=("Květoslava", "Zkušební"))
    )
    reviewer = documents.reviewer()
    panel = documents.bundle(documents.observation("Glucose", 5.1, "mmol/L", 3.9, 5.5))
    fresh = itertools.count()  # so that no cache answers

    def check(pack: str, source: object, text: str) -> object:
        return reviewer.check_only(
            documents.case(pack, source or f"{text} {next(fresh)}", f"{text} {next(fresh)}")
        )

    def message(text: str) -> object:
        data = hl7.oru(text=text).encode()
        return [segment.text(5) for segment in Message(data, read_header(data)).all("OBX")]

    runs: dict[str, Run] = {
        "mentions": lambda text: find_mentions(Report(reference="DocumentReference/1", text=text)),
        "masking": mask.masked,
        "quotes": lambda text: locate(f"{text[: len(text) // 2]} x", text),
        "quantities": lambda text: [find_quantities(text, language) for language in ("cs", "en")],
        "exam names": lambda text: (read_exam(f"{text} {next(fresh)}"), is_imaging(f"{text} {next(fresh)}")),
        "HL7": message,
        "HTML": lambda text: attachment_text(f"<html>{next(fresh)}{text}".encode(), "text/html"),
        "RTF": lambda text: attachment_text(f"{{\\rtf1 {next(fresh)}{text}".encode(), "text/rtf"),
        "statement": lambda text: read_claims(f"datum;výkon;poskytovatel\n{text}".encode(), "a.csv"),
        "clinical-note": partial(check, "clinical-note", None),
        "lab-summary": partial(check, "lab-summary", panel),
        "core": partial(check, "core", {"drug": "warfarin", "dose": "5 mg"}),
    }
    for name, run in runs.items():
        yield name, run, [("", unit) for unit in UNITS + PHRASES]


def _seconds(run: Run, text: str) -> float:
    started = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, GIVE_UP_SECONDS)
    try:
        with suppress(BadInput, TimeoutError):  # a refusal must be quick too
            run(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - started


def _too_slow(run: Run, start: str, unit: str, length: int, noticeable: float) -> str | None:
    short, long = (f"{start}{unit * (size // len(unit))}!" for size in (length, length * LONGER))
    if _seconds(run, short) < noticeable:
        return None
    for _ in range(2):  # twice, for the first may be noise
        before, after = _seconds(run, short), _seconds(run, long)
        if after < min(TOO_MUCH * max(before, noticeable), GIVE_UP_SECONDS):
            return None
    return f"{start!r} + {unit!r} repeated: {before:.3f} s, and {after:.3f} s at {len(long):,} characters"


def _give_up(*_: object) -> None:
    raise TimeoutError


def main(names: list[str]) -> int:
    signal.signal(signal.SIGVTALRM, _give_up)
    logging.disable()  # each check that meets its limit would say so
    gc.disable()  # a full collection would look like a slow line
    slow = 0
    for name, subjects, length, noticeable in (
        ("patterns", patterns, 3000, 0.002),
        ("readers", readers, 8000, 0.01),
    ):
        if names and name not in names:
            continue
        count = 0
        for count, (where, run, lines) in enumerate(subjects(), 1):  # noqa: B007 - it is printed below
            if found := next(
                filter(None, (_too_slow(run, *line, length, noticeable) for line in lines)), None
            ):
                print(f"{where}: {found}", flush=True)
                slow += 1
        print(f"Tried {count} {name}.", flush=True)
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
