"""The words that name an exam, and whether a general word such as "vyšetření" names one at all."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from overread.language.mentions.sentence import CUES, JOINTS, REACH, UNNAMED, Anchor, Sentence
from overread.language.mentions.tokens import Token

_LONGEST_NAME = 16
_ENDS_NAME = ("shown", "findings", "colon", "stop", "breaks", "subjects", "relative_to", "dash", "close")
_ADJECTIVE_ENDINGS = ("ni", "nim", "niho", "nimu", "ke", "kem", "kym", "keho", "kemu", "al", "ic")


def names_imaging(sentence: Sentence, anchor: Anchor, about_imaging: bool) -> bool:
    """By the rules alone. A word with no modality counts only when it is dated and plainly about images."""
    token = anchor.token
    if token.has("exam") and (token.chance == 1 or not token.has(*UNNAMED)):
        return token.chance == 1
    dates = [
        at
        for at in anchor.dates
        if (phrase := sentence.tokens[at].phrase)
        and phrase.shift != (0, "day")
        and (phrase.shift or (0,))[0] <= 0
    ]
    if not anchor.is_imaging or not dates or abs(dates[0] - anchor.at) > 7:
        return False
    between = sentence.tokens[min(anchor.at, dates[0]) + 1 : max(anchor.at, dates[0])]
    if token.has("imaging"):
        return True
    if any(not other.tags or other.has("findings") for other in between if other.word not in ("made", "se")):
        return False  # "vyšetření moči z 3.4."
    near = sentence.around(anchor.at, REACH)
    named = any(other.has("exam") and other.chance == 1 for other in near)
    if any(other.has("other_tests") for other in near) and not named:
        return False  # "ECG unchanged from the prior study"
    if token.has("comparison"):
        pictured = any(other.has("pictured") for other in near)
        return about_imaging or pictured or any(other.has("colon") for other in between)
    if any(
        not other.tags and other.word.endswith(_ADJECTIVE_ENDINGS) for other in sentence.before(anchor.at)
    ):
        return False  # "neurologické vyšetření"
    compared = any(
        other.has("earlier", "comparison", "place", "cited", "since") for other in sentence.lead(anchor)
    )
    return compared or token.word.startswith("stud") or any(other.has("dated") for other in between)


def is_title(sentence: Sentence, anchor: Anchor) -> bool:
    """Whether the exam heads its line, alone or after a label such as "Vyšetření:"."""
    lead = sentence.before(anchor.at, 6)
    labelled = all(token.has("anatomy", "quiet", "colon", "study", "done") for token in lead)
    tail = sentence.tail(anchor)[:12]
    named = tail[: next((at for at, token in enumerate(tail) if token.has("colon")), len(tail))]
    return labelled and not any(token.has("shown", "findings", "subjects") for token in named)


def exam_words(sentence: Sentence, anchor: Anchor, text: str) -> Iterator[tuple[int | None, str]]:
    """For each of the exam's dates, or for none if it has none, the words that name the exam."""
    token = anchor.token
    start = token.start
    if token.chance < 1:  # nothing says where the name of such an exam ends
        parts = list(takewhile(lambda other: other.has("anatomy"), sentence.tail(anchor)))
        name = " ".join(text[start : (parts[-1] if parts else token).end].split())
        yield from ((at, name) for at in anchor.dates) if anchor.dates else [(None, name)]
        return
    for other in sentence.before(anchor.at, 5):
        if not other.has("anatomy") and not (other.has("conjunctions") and start < token.start):
            break
        start = other.start if other.has("anatomy") else start
    name = " ".join(text[start : _end_of_name(token, _own_tail(sentence, anchor))].split())
    last: int | None = None
    for at in anchor.dates:
        # "CT hrudníku 1.2. a břicha 3.4." names two exams.
        parts = [other for other in sentence.tokens[last:at] if other.has("anatomy")] if last else []
        if parts:
            body_part = text[parts[0].start : parts[-1].end]
            name = " ".join([*text[token.start : token.end].split(), *body_part.split()])
        yield at, name
        last = at if at > anchor.at else None
    if not anchor.dates:
        yield None, name


def _own_tail(sentence: Sentence, anchor: Anchor) -> list[Token]:
    """In "PET + brain MR" the brain is the next exam's."""
    tail, following = sentence.tail(anchor), sentence.beside(anchor.at, 1)
    leads_on = following and following.token.has("exam") and len(tail) > 1 and tail[-1].has("anatomy")
    return tail[:-2] if leads_on and tail[-2].has(*JOINTS) else tail


def _end_of_name(token: Token, tail: Sequence[Token]) -> int:
    end, strange, has_part = token.end, 0, False
    for at, other in enumerate(tail[:_LONGEST_NAME]):
        if (
            other.has("anatomy")
            and len(other.word) == 1
            and any(t.phrase or t.has("place") for t in tail[:at])
        ):
            break  # the side of a finding
        if other.has("anatomy") and not other.has("findings"):
            end, strange, has_part = other.end, 0, True
        elif other.has("technique", "exam", "imaging") and not strange:
            end = other.end
        elif (
            other.has(*_ENDS_NAME)
            or (has_part and (other.phrase or other.has("place", *CUES)))
            or (
                other.has("comma")
                and not any(t.has("anatomy", "dated", "conjunctions") for t in tail[at + 1 : at + 3])
            )
        ):
            break
        elif not other.tags:
            strange += 1
            if strange > 2 - has_part:
                break
    return end
