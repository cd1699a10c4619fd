"""The causes of failures are given in English. Those that a Collector often meets have a translation."""

import re
from functools import cache

from overread.assets import terminology
from overread.extract.attachments import Cause
from overread.language.phrases import Phrases


def briefly(cause: str) -> str:
    """A model's failure without what only its trace needs, so that one failure reads the same everywhere."""
    return re.sub(r"^not asked, because an earlier call failed: |(?s:(?<=no usable answer): .*)", "", cause)


def in_czech(cause: str) -> str:
    for english, czech in _translations().items():
        cause = re.sub(
            rf"\b{re.escape(english)}" if english[0].isalpha() else re.escape(english), czech, cause
        )
    return cause


@cache
def _translations() -> dict[str, str]:
    unreadable = {cause.value: Phrases("priors").say("cs", f"cause_{cause.name.lower()}") for cause in Cause}
    others = {cause["en"]: cause["cs"] for cause in terminology("phrases/view_causes")["cause"]}
    return others | unreadable
