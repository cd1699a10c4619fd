"""A FHIR terminology server: ``CodeSystem/$validate-code``, ``$subsumes`` and ``ValueSet/$expand``."""

from typing import Any

import httpx2

from overread.domain.errors import BadInput, Unavailable
from overread.extract.json_values import parse_json
from overread.settings.terminology import TerminologySettings

SNOMED = "http://snomed.info/sct"
TIMEOUT_SECONDS = 5
MAX_CALLS = 60
"""For one check of one document."""


class TerminologyServer:
    """Raises ``Unavailable`` for anything but a clear answer, and then stops asking."""

    def __init__(self, settings: TerminologySettings) -> None:
        self._settings = settings
        self._calls = 0

    def knows(self, system: str, code: str) -> bool:
        answer = self._get("CodeSystem/$validate-code", url=system, code=code)
        result = _parameter(answer, "result").get("valueBoolean")
        # Some servers say "false" for a code system that they do not hold.
        lacking = any(_parameter(answer, name) for name in ("x-caused-by-unknown-system", "x-unknown-system"))
        if not isinstance(result, bool) or lacking:
            raise Unavailable("the terminology server could not validate a code")
        return result

    def relation(self, system: str, one: str, other: str) -> str:
        """``equivalent``, ``subsumes`` (``one`` is the wider), ``subsumed-by`` or ``not-subsumed``."""
        answer = _parameter(
            self._get("CodeSystem/$subsumes", system=system, codeA=one, codeB=other), "outcome"
        )
        outcome = answer.get("valueCode", answer.get("valueString"))
        if outcome not in ("equivalent", "subsumes", "subsumed-by", "not-subsumed"):
            raise Unavailable("the terminology server gave no outcome for $subsumes")
        return str(outcome)

    def snomed_code(self, term: str) -> str | None:
        """The concept that is displayed as exactly this term."""
        answer = self._get("ValueSet/$expand", url=f"{SNOMED}?fhir_vs", filter=term, count="20")
        expansion = answer.get("expansion")
        found = expansion.get("contains") if isinstance(expansion, dict) else None
        for concept in found if isinstance(found, list) else []:
            if (
                isinstance(concept, dict)
                and str(concept.get("display")).split(" (")[0].lower() == term.lower()
            ):
                return str(concept.get("code"))
        return None

    def _get(self, operation: str, **query: str) -> dict[str, Any]:
        settings = self._settings
        self._calls += 1
        if not settings.terminology_url or self._calls > MAX_CALLS:
            raise Unavailable("no terminology server to ask")
        headers = {"Accept": "application/fhir+json"}
        if settings.terminology_token:
            headers["Authorization"] = f"Bearer {settings.terminology_token.get_secret_value()}"
        url = f"{settings.terminology_url.rstrip('/')}/{operation}"
        try:
            reply = httpx2.get(url, params=query, headers=headers, timeout=TIMEOUT_SECONDS)
            answer = parse_json(reply.raise_for_status().content, "the terminology server's answer")
        except httpx2.HTTPStatusError as error:
            raise Unavailable(f"the terminology server answered {error.response.status_code}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, BadInput) as error:
            self._calls = MAX_CALLS
            raise Unavailable(f"the terminology server failed: {type(error).__name__}") from None
        return answer if isinstance(answer, dict) else {}


def _parameter(answer: dict[str, Any], name: str) -> dict[str, Any]:
    parameters = answer.get("parameter")
    listed = parameters if isinstance(parameters, list) else []
    return next((each for each in listed if isinstance(each, dict) and each.get("name") == name), {})
