"""A scripted stand-in for a model in the priors judge's seat."""

import json
import re

from overread.domain.chart import Report
from overread.language.mentions.report import find_mentions
from tests.support.model_server import Say

_REPORT = re.compile(r"<report-\w+>\n(.*?)\n(.*?)\n</report-", re.DOTALL)


def _read(about: str, text: str) -> list[dict]:
    about = json.loads(about)
    found = find_mentions(Report(reference=about["id"], text=text, date=about["date"]))
    asked_for = {"report", "sentence", "status", "exam", "modality", "date", "place"}
    return [one.model_dump(mode="json", include=asked_for) for one in found if not one.is_hint]


def like_the_built_in_judge(asked) -> Say:
    """It reads as the rules do, places nothing, searches for one round and keeps every prior."""
    fields = asked.schema["properties"]
    if "mentions" in fields:
        return Say(
            {"mentions": [item for about, text in _REPORT.findall(asked.user) for item in _read(about, text)]}
        )
    if "places" in fields:
        ids = fields["places"]["items"]["properties"]["id"]["enum"]
        return Say({"places": [{"id": id, "ae_title": None} for id in ids]})
    if not any(turn["role"] == "tool" for turn in asked.body["messages"]):
        return Say(calls=[(tool, {"query": "CT hrudníku srovnání"}) for tool in asked.tools])
    steps = [
        "Objednáno je CT hrudníku.",
        "Vyšetření zobrazuje stejnou oblast.",
        "Patří ke dvěma nejnovějším.",
    ]
    verdict = {
        "label": "relevant",
        "reason": "Je to jedno z nejnovějších srovnatelných vyšetření.",
        "steps": steps,
    }
    return Say(
        {"verdicts": [verdict | {"id": id} for id in fields["verdicts"]["items"]["properties"]["id"]["enum"]]}
    )
