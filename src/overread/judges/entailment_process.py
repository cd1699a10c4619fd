"""An entailment model in a process of its own, which is given the model's folder and its adapter.

Loading a model holds Python's lock for seconds, and a process can also be given a lower priority, so priors
and pages never wait for it. Each line in is a pair as JSON, and each line out its result, in the same order.
The first line out is null, or why the model cannot be loaded. It ends with its input.
"""

import json
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any


def serve(folder: str, adapter: str) -> None:
    if sys.platform != "win32":
        os.nice(5)
    try:
        from overread.judges.deberta import Int8Deberta

        model = Int8Deberta(Path(folder), Path(adapter))
    except Exception as error:  # four libraries, each with errors of its own
        _say(str(error).partition("\n")[0][:200] or type(error).__name__)
        return
    _say(None)
    with ThreadPoolExecutor(2) as working, ThreadPoolExecutor(1) as answering:
        for line in sys.stdin:
            answering.submit(_answer, working.submit(model.probabilities, *json.loads(line)))


def _answer(work: Future[Any]) -> None:
    _say(None if work.exception() else work.result())


def _say(value: object) -> None:
    print(json.dumps(value), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
