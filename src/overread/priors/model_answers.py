"""Reading a model's answers. Spelling is forgiven; what is wrong in substance is left for validation.

A ``ValueError`` earns the model its one repair, and names the field without repeating its value.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, cast, get_args

from pydantic import JsonValue

from overread.domain.chart import Report
from overread.domain.dates import PartialDate
from overread.domain.priors import Candidate, Citation, Mention, MentionStatus, Role
from overread.language.exams import modality_code, read_exam
from overread.priors.judge import Proposal
from overread.priors.model_prompts import REGIONS

_NOTHING = ("", "null", "none", "unknown", "n/a")
_DATE = re.compile(r"([0-9]{4})(?:-([0-9]{1,2}|XX))?(?:-([0-9]{1,2}|XX))?(?:[T ][0-9:.+Z-]+)?")


def read_mentions(
    answer: JsonValue, reports: Mapping[str, Report], known: Mapping[str, Candidate]
) -> list[Mention]:
    """The patient's own. A duplicate takes the other exam's facts, so that the timeline joins the two."""
    read: dict[str, Mention] = {}
    for number, item in enumerate(_items(answer, "mentions"), 1):
        report = reports.get(_text(item.get("report")).lower()) or next(iter(reports.values()))
        try:
            mention = _mention(item, report.reference)
        except ValueError as error:
            raise ValueError(f"mention {number}: {error}") from None
        if _text(item.get("whose")).lower() != "other":
            same = _text(item.get("same_as")).lower()
            read[str(number)] = _as_known(mention, known.get(same) or read.get(same))
    return list(read.values())


def read_picks(answer: JsonValue, places: Mapping[str, str]) -> dict[str, str | None]:
    """``places`` are by their short ids."""
    if isinstance(answer, dict) and "ae_title" in answer:  # a lone pick
        answer = [{"id": next(iter(places)), **answer}]
    picks = {
        _text(item.get("id")).lower(): item["ae_title"]
        for item in _items(answer, "places")
        if "ae_title" in item
    }
    if missing := [id for id in places if id not in picks]:
        raise ValueError(f'there is no "ae_title" for {missing[0]}')
    return {place: _optional(picks[id]) for id, place in places.items()}


def read_proposals(answer: JsonValue, priors: Mapping[str, Candidate]) -> list[Proposal]:
    if isinstance(answer, dict) and "label" in answer:  # a lone verdict, as in a re-judge
        answer = [answer]
    proposals = []
    for item in _items(answer, "verdicts", "priors"):
        id = _text(item.get("id", item.get("candidate", item.get("candidate_id"))))
        steps = item.get("steps") or []
        proposals.append(
            Proposal(
                candidate=priors[id.lower()].id if id.lower() in priors else id,
                label=_text(item.get("label")),
                reason=_text(item.get("reason")),
                steps=tuple(map(_text, steps if isinstance(steps, list) else [steps])),
                source_sentence=_optional(item.get("source_sentence")),
                guideline=_citation(item.get("guideline")),
                baseline=item.get("baseline") is True,
            )
        )
    return proposals


def _items(answer: JsonValue, *names: str) -> list[dict[str, Any]]:
    if isinstance(answer, dict):
        answer = next((answer[name] for name in names if name in answer), None)
    if not isinstance(answer, list) or not all(isinstance(item, dict) for item in answer):
        raise ValueError(f'"{names[0]}" is not a list of objects')
    return cast(list[dict[str, Any]], answer)


def _mention(item: Mapping[str, Any], report: str) -> Mention:
    sentence = _text(item.get("sentence", item.get("source_sentence")))
    if not sentence:
        raise ValueError("it has no sentence")
    status = re.sub("[_ ]", "-", _text(item.get("status")).lower())
    if status not in get_args(MentionStatus):
        raise ValueError(f"its status is not one of {', '.join(get_args(MentionStatus))}")
    shown = item.get("regions")
    return Mention(
        report=report,
        sentence=sentence,
        exam=_optional(item.get("exam")) or "",
        modality=_modality(_optional(item.get("modality"))),
        date=_date(_optional(item.get("date"))),
        status=cast(MentionStatus, status),
        place=_optional(item.get("place")),
        regions=tuple(region for region in REGIONS if isinstance(shown, list) and region in shown),
        role=next((role for role in get_args(Role) if role == item.get("role")), None),
    )


def _as_known(mention: Mention, exam: Candidate | Mention | None) -> Mention:
    """Its own modality and date win: to call an outside exam one that we hold would hide it."""
    if exam is None or mention.modality not in (None, exam.modality):
        return mention
    date = mention.date or exam.date
    return mention.model_copy(
        update={"modality": exam.modality, "date": date, "place": mention.place or exam.place}
    )


def _modality(words: str | None) -> str | None:
    if words is None:
        return None
    modality = modality_code(words.upper()) or read_exam(words).modality
    if modality is None:
        raise ValueError("its modality is not one of the listed codes, or null")
    return modality


def _date(words: str | None) -> PartialDate | None:
    if words is None:
        return None
    if found := _DATE.fullmatch(words):
        # An unknown month or day comes as 00 or XX.
        year, month, day = (int(part) if part and part.isdigit() else 0 for part in found.groups())
        try:
            return PartialDate.of(year, month or None, (month and day) or None)
        except ValueError:
            pass
    raise ValueError("its date is not YYYY-MM-DD, YYYY-MM, YYYY or null")


def _citation(cited: Any) -> Citation | None:
    """A citation without a usable page gets page 0, so that validation drops it and says so."""
    cited = cited if isinstance(cited, dict) else {"quote": cited}
    quote, page = _optional(cited.get("quote")), _text(cited.get("page"))
    if quote is None:
        return None
    return Citation(page=int(page) if page.isdecimal() and len(page) < 7 else 0, quote=quote)


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _optional(value: Any) -> str | None:
    text = _text(value)
    return None if text.lower() in _NOTHING else text
