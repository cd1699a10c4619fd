"""A transcript as plain turns, whatever wrote it: labels, time stamps, WebVTT or SRT.

What is read is the speech alone, so every form of one talk gives one result. Spans lead back to the
text as it was given.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from overread.domain.values import Span
from overread.language.clinical.lexicon import groups, is_clinical, listed
from overread.language.folding import fold

_CLOCK = r"(?:\d{1,2}:)?\d{1,2}:\d\d(?:[.,]\d{1,3})?(?: ?[AP]M)?"
_STAMP = rf"[\[(]?(?:\d{{4}}-\d\d-\d\d[ T])?{_CLOCK}(?: ?(?:-->|[-–]) ?{_CLOCK})?[\])]?"
_NAME = r"[^\W\d_][\w.'’-]{0,24}(?:,? [\w.'’-]{1,24}){0,3}(?: \([^\W\d][\w ]{0,20}\))?"
_OPENING = re.compile(
    rf"[ \t>*•#\ufeff]*+(?:- )?(?P<stamp>{_STAMP}[ \t]*+(?:[-–|][ \t]++)?)?"
    rf"(?:<v(?:\.[\w.]+)? (?P<voice>[^>\n]{{1,60}})>"
    rf"|\[(?P<tag>{_NAME})(?: {_CLOCK})?\]:?"
    rf"|\**(?P<label>{_NAME})\**(?P<after>[ \t]++{_STAMP})?\**(?P<colon> ?:(?!\d)\**|[ \t\r]*+$))?"
    rf"(?:[ \t]*+(?=[\[(]){_STAMP})?"
)
# Some recorders start no new line for a new speaker.
_BREAK = re.compile(
    rf"\n|(?<=\s)(?=\[{_CLOCK}\] {_NAME}:|<v[ .]|\[[a-z_]{{2,20}}\] )"
    r"|(?<=[.?!] )(?<![A-Z][rs]\. )(?<!Mrs\. )(?<![A-Z]\. )(?=[^\W\d]\w{1,20}: )"
)
_CUE = re.compile(rf"[ \t]*+{_CLOCK} ?--> ?{_CLOCK}(?:[ \t]+\w+:\S+)*\s*")
_ASIDE = re.compile(r"\ufeff?(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
_MARKUP = re.compile(
    rf"</?(?:[vcibu]|font|lang)(?:[ .][^>\n]{{0,60}})?>|<{_CLOCK}>|\{{\\an\d\}}|\[{_CLOCK}\]"
)
_WORD = re.compile(r"[^\W\d_]+")


class Turn(NamedTuple):
    start: int
    end: int
    speaker: str
    """The label, folded; empty for text that nobody speaks."""


class _Line(NamedTuple):
    start: int
    speech: int
    """Where its words begin, past any time stamp and label."""
    end: int
    name: str
    timed: bool
    voiced: bool


@dataclass
class Transcript:
    given: str
    text: str = ""
    turns: list[Turn] = field(default_factory=list)
    _starts: list[int] = field(default_factory=list)
    _origins: list[int] = field(default_factory=list)

    @classmethod
    def of_prose(cls, text: str) -> "Transcript":
        return cls(text, text, [Turn(0, len(text), "")], [0], [0])

    def to_given(self, span: Span) -> Span:
        first, last = (bisect_right(self._starts, at) - 1 for at in (span[0], max(span[0], span[1] - 1)))
        start = self._origins[first] + span[0] - self._starts[first]
        return start, min(len(self.given), self._origins[last] + span[1] - self._starts[last])


def role_of(speaker: str) -> str:
    """``clinician``, ``patient`` or ``other``; empty where the label does not tell."""
    roles = {groups("grammar", "speakers").get(word) for word in _WORD.findall(speaker)}
    return next((role for role in ("clinician", "other", "patient") if role in roles), "")


def read_transcript(given: str) -> Transcript:
    subtitles = any(_CUE.fullmatch(line) for line in given[:2_000].split("\n"))
    lines = list(_lines(given, subtitles))
    speakers = _speakers(lines, given)
    if not speakers and not subtitles and not _MARKUP.match(given):
        return Transcript.of_prose(given)
    transcript, pieces, length = Transcript(given), [], 0
    speaker = ""
    for line in lines:
        labelled = line.name in speakers
        speaker = fold(line.name) if labelled else speaker
        start = line.speech if labelled or not line.name else line.start
        goes_on = bool(transcript.turns) and transcript.turns[-1].speaker == speaker
        # A cue ends where the screen is full, not where the sentence does.
        joint = " " if goes_on and (labelled or subtitles or line.timed) else "\n"
        for first, last in _without_markup(given, start, line.end):
            if not goes_on:
                transcript.turns.append(Turn(length + 1, length + 1, speaker))
            transcript._starts.append(length + 1)
            transcript._origins.append(first)
            pieces += [joint, given[first:last]]
            length += 1 + last - first
            transcript.turns[-1] = transcript.turns[-1]._replace(end=length)
            goes_on, joint = True, " "
    transcript.text = "".join(pieces)
    return transcript


def _lines(given: str, subtitles: bool) -> Iterator[_Line]:
    spans, start = [], 0
    for gap in _BREAK.finditer(given):
        spans.append((start, gap.start()))
        start = gap.end()
    spans.append((start, len(given)))
    cues = [subtitles and bool(_CUE.fullmatch(given, *span)) for span in spans] + [False]
    aside, after_blank = False, True
    for at, (start, end) in enumerate(spans):
        blank = not given[start:end].strip()
        aside = not (blank or cues[at]) and (
            aside or (subtitles and after_blank and bool(_ASIDE.match(given, start)))
        )
        names_a_cue = cues[at + 1] and (after_blank or given[start:end].strip().isdigit())
        after_blank = blank
        if blank or aside or cues[at] or names_a_cue or not (found := _OPENING.match(given, start, end)):
            continue
        timed = bool(found["stamp"] or found["after"])
        name = found["voice"] or found["tag"] or found["label"] or ""
        if (
            found["label"]
            and ":" not in found["colon"]
            and not (timed and _is_name(name) and name[-1] != ".")
        ):
            name = ""
        words = found.end("stamp") if found["stamp"] else start
        speech = found.end() if name or not found["label"] else words
        yield _Line(words, speech, end, name, timed or subtitles, bool(found["voice"]))


def _speakers(lines: list[_Line], given: str) -> set[str]:
    """The labels that name somebody. A heading has a colon too, but it is not asked and does not ask."""
    labelled = [line for line in lines if line.name]
    counts = Counter(line.name for line in labelled)
    names = {name for name in counts if _is_name(name)}
    sure = {line.name for line in labelled if line.voiced or (line.timed and line.name in names)}
    sure |= {name for name in names if _is_titled(name)}
    for at, line in enumerate(labelled[:-1]):
        reply = labelled[at + 1]
        if (
            line.name != reply.name
            and {line.name, reply.name} <= names
            and "?" in given[line.speech : line.end]
        ):
            sure |= {line.name, reply.name}
    recurring = {name for name in names if counts[name] > 1}
    return sure | recurring if sure or sum(counts[name] > 2 for name in names) > 1 else sure


def _is_name(label: str) -> bool:
    words = _WORD.findall(fold(label))
    if _is_titled(label) and len(words) == 1:
        return True
    if fold(label) in groups("grammar", "headings") and len(label) > 1:
        return False
    capitalised = all(
        word[0].isupper() or role_of(fold(word)) for word in _WORD.findall(label) if word != "s"
    )
    return _is_titled(label) if not capitalised else _is_titled(label) or not any(map(is_clinical, words))


def _is_titled(label: str) -> bool:
    """By a word that only a person is called. "Mother:" may head a line of the family's history."""
    words = _WORD.findall(fold(label))
    known = [word in groups("grammar", "speakers") for word in words]
    lower = any(
        not is_known and word.islower() for is_known, word in zip(known, _WORD.findall(label), strict=False)
    )
    heading = any(word in listed("grammar", "words", "no_speaker") for word in words)
    return any(word in listed("grammar", "words", "titles") for word in words) and not (lower or heading)


def _without_markup(given: str, start: int, end: int) -> Iterator[Span]:
    for stop, resume in [*(found.span() for found in _MARKUP.finditer(given, start, end)), (end, end)]:
        piece = given[start:stop]
        if piece.strip():
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        start = resume
