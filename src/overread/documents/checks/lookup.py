"""The ``lookup`` check: asks a connector whether each value of some shape exists.

Parameters: ``connector``; ``pattern``, whose first group (or whole match) is the value; and ``answer``, the
key of the reply that holds true or false.
"""

import re
from functools import cache

from pydantic import JsonValue

from overread.documents.check import CheckReport, Exhibit
from overread.documents.connectors import Connectors
from overread.documents.state import PHRASES
from overread.domain.documents import Excerpt
from overread.domain.errors import LimitExceeded, Unavailable

MAX_LOOKUPS = 100


def check(exhibit: Exhibit, report: CheckReport) -> None:
    flag, name = exhibit.flags[0], exhibit.parameters["connector"]
    connectors = exhibit.connectors or Connectors()
    pattern = re.compile(exhibit.parameters["pattern"])
    spans = [found.span(min(1, pattern.groups)) for found in pattern.finditer(exhibit.document)]
    if len(spans) > MAX_LOOKUPS:
        raise LimitExceeded("the document", MAX_LOOKUPS, "values to look up")

    @cache
    def known(value: str) -> JsonValue:
        reply = connectors.ask(name, value)
        return reply.get(exhibit.parameters.get("answer", "result")) if isinstance(reply, dict) else reply

    away: Unavailable | None = None
    for span in spans:
        value = exhibit.document[slice(*span)]
        try:
            answer = None if away else known(value)  # one time-out is enough to wait for
        except Unavailable as error:
            answer, away = None, error
        said = Excerpt(text=str(answer).lower(), reference=name)
        if away:
            report.degraded = True
            report.lead(flag, span, PHRASES.both("lookup-away", value=value, cause=away))
        elif answer is True:
            report.verify(flag, span, PHRASES.both("lookup-found", connector=name, value=value), said)
        elif answer is False:
            report.confirm(flag, span, PHRASES.both("lookup-missing", connector=name, value=value), said)
        else:
            report.lead(flag, span, PHRASES.both("lookup-unclear", connector=name, value=value))
