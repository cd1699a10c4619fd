"""What the usual case asks of a model: calls, and the size of what is sent."""

import json
from pathlib import Path

from benchmarks.reviews import open_case
from overread.judges.budget import estimate_tokens
from tests.support.hospital import report, service_in
from tests.support.model_server import ModelServer, Say
from tests.support.scripted_priors import like_the_built_in_judge


def measure(folder: Path) -> dict[str, float]:
    """A scripted model answers as the built-in reader would, and searches for one round.

    Calls are counted. Tokens are estimated from the characters of each request and reply.
    """
    requests: list[tuple[int, int, int]] = []

    def answer(asked) -> Say:
        say = like_the_built_in_judge(asked)
        fixed = estimate_tokens(asked.system)
        requests.append(
            (estimate_tokens(asked.text, json.dumps(asked.schema)), fixed, estimate_tokens(say.text))
        )
        return say

    with ModelServer(answer) as model:
        judge = {"model": "openai-compatible:scripted", "model_url": model.url()}
        with service_in(folder, language="cs", **judge) as service:
            service.library.guidelines.add_sample()
            case = open_case(service, "usual")
            if service.review(case).fallback:
                raise RuntimeError("the scripted answers did not pass validation")
            first = len(requests)
            sent, fixed, received = map(sum, zip(*requests, strict=True))
            service.store.load([report("new", "Bez obtíží.", subject="usual")])
            service.review(case)
    return {"calls": first, "tokens_in": sent, "tokens_fixed": fixed, "tokens_out": received} | {
        "calls_for_new_report": len(requests) - first
    }
