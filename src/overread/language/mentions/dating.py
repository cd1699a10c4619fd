"""Which exam or event of a sentence a date belongs to."""

from overread.language.mentions.sentence import (
    CUES,
    JOINTS,
    OUTCOME,
    TOO_FAR,
    UNNAMED,
    WEIGHTLESS,
    Anchor,
    Sentence,
)

_MOVED = (["z", "na", "#"], ["ze", "na", "#"], ["from", "to", "#"])  # "přeobjednáno z 3.6. na 20.6."


def link_date(sentence: Sentence, at: int) -> None:
    left, right = sentence.beside(at, -1), sentence.beside(at, 1)
    if _dates_the_order(sentence, at) or (
        _bounds_period(sentence, at) and not (left and _is_last_since(sentence, left, at))
    ):
        return
    back, ahead = sentence.distance(left, at), _distance_ahead(sentence, right, at, first=left is None)
    if left and left.token.has("exam"):
        if ahead > 1 and _stands_for_exam(sentence, at):
            back = min(back, 1.0)
        elif (
            not left.dates and not (right and right.is_imaging) and _ends_its_clause(sentence, left, at, back)
        ):
            back = min(back, ahead, TOO_FAR - 1)
    if left and left.dates:
        back = _distance_in_list(sentence, left, at)
    elif right and right.at == at + 2 and all(sentence.tokens[at + s].has("conjunctions") for s in (-1, 1)):
        back, ahead = TOO_FAR, 0  # "sono a 15.9. také MR"
    elif left and right and right.token.has("exam") and ahead <= 1 and _only_heads(sentence, left, at):
        back = TOO_FAR
    elif (
        left
        and left.token.has("exam")
        and any(token.has("colon") for token in sentence.tokens[at + 1 : at + 2])
    ):
        ahead += 1
    phrase = sentence.tokens[at].phrase
    limit = TOO_FAR
    if phrase and (phrase.doubtful or phrase.shift == (0, "day")):
        limit = 1.1  # "3/24" and "today" say little unless they stand right by the exam
        if not phrase.doubtful and left and _only_looked_at(sentence, left, at):
            back = TOO_FAR
    if left and back <= ahead and back < limit:
        replaces = any(token.has("rebooked") for token in sentence.before(at, 2))
        replaces = replaces and not any(token.has("not_done") for token in sentence.between(left.at, at))
        left.dates = [*(date for date in left.dates if date > left.at and not replaces), at]
    elif right and ahead < limit:
        right.dates.append(at)


def _distance_ahead(sentence: Sentence, anchor: Anchor | None, at: int, *, first: bool) -> float:
    """How far a date is from the anchor after it, which may be the sentence's ``first``."""
    gap = sentence.between(at, anchor.at) if anchor else []
    if anchor is None or any(token.has("second_hand") for token in gap):
        return TOO_FAR  # "on 3/4/08 she reviewed the MRI"
    if any(token.phrase for token in gap):
        listed = first and all(token.phrase or token.has("quiet", *CUES, *JOINTS) for token in gap)
        return sentence.distance(anchor, at) if listed else TOO_FAR
    following, opens = sentence.tokens[at + 1], any(token.has("comma") for token in sentence.before(at))
    if opens and len(gap) == 1 and sentence.tokens[at].phrase is None:
        return 0.0  # ", druhý den i CT"
    closes = following.has("conjunctions", "breaks") and not following.has("during")
    if closes or (not first and _has_own_date(sentence, anchor, at)):
        return TOO_FAR  # the date closes the clause before
    return sentence.distance(anchor, at)


def _ends_its_clause(sentence: Sentence, exam: Anchor, at: int, distance: float) -> bool:
    """Whether nothing but the exam's own result stands before the date: "MRI was normal in 2008, so"."""
    gap = sentence.between(exam.at, at)
    closes = all(token.has("comma") for token in sentence.tokens[at + 1 : at + 2])
    plain = not any(token.has("subjects", "conjunctions", "breaks", "stop", "comparison") for token in gap)
    short = sum(not token.tags for token in gap) <= 2 and bool(gap) and gap[-1].word in ("in", "on")
    return distance < 1 or (closes and plain and short)


def _only_looked_at(sentence: Sentence, anchor: Anchor, at: int) -> bool:
    """Whether "today" is when it was seen and not made: "the CT was reviewed today"."""
    gap = sentence.between(anchor.at, at)
    seen = any(token.has("second_hand") for token in (*sentence.before(anchor.at, 4), *gap))
    return seen and not any(token.has("done") for token in gap)


def _has_own_date(sentence: Sentence, anchor: Anchor, at: int) -> bool:
    """Whether a comma parts the date at ``at`` from an anchor that another date follows."""
    following = next((token for token in sentence.tail(anchor) if not token.tags & WEIGHTLESS), None)
    parted = any(token.has("comma") for token in sentence.between(at, anchor.at))
    return parted and bool(following and following.phrase)


def _stands_for_exam(sentence: Sentence, at: int) -> bool:
    """Whether the date follows a word that leaves the exam's name out: "poslední 11/24", "repeat on"."""
    word = next((token for token in sentence.before(at, 4) if not token.has("quiet", "done", "dated")), None)
    return bool(word and word.has("elliptic"))


def _is_last_since(sentence: Sentence, anchor: Anchor, at: int) -> bool:
    """Whether it says when the exam was last made: "has not had a mammogram since 2003"."""
    denied = any(token.has("unable", "absent") for token in sentence.lead(anchor))
    gap = sentence.between(anchor.at, at)
    direct = all(token.has("anatomy", "quiet", "done", "imaging", "since") for token in gap)
    return denied and direct and anchor.token.has("exam")


def _only_heads(sentence: Sentence, anchor: Anchor, at: int) -> bool:
    """Whether a general word leaves the date to the exam after it: "STUDIES: May 2, 2002, MRI"."""
    if not anchor.token.has(*UNNAMED):
        return False
    if sentence.tokens[at + 1].has("exam", "anatomy"):
        return True
    cited = any(
        token.has("earlier", "comparison", "dated")
        for token in (*sentence.lead(anchor), sentence.tokens[at - 1])
    )
    return not cited and not anchor.token.has("comparison")


def _distance_in_list(sentence: Sentence, anchor: Anchor, at: int) -> float:
    """How far a further date is from an anchor that has one."""
    last = anchor.dates[-1]
    if last < anchor.at:
        distance = sentence.distance(anchor, at)
        return distance + 0.5 if distance < 1 else TOO_FAR
    gap = sentence.between(last, at)
    further = any(token.has("again", "planned", "will", "elliptic") for token in gap[-3:])
    further = further or any(
        token.word in ("znovu", "opet", "again") for token in sentence.tokens[at + 1 : at + 2]
    )
    if further and len(gap) < 16:
        return 1.0
    if gap and sentence.tokens[last - 1].has("dated") and all(token.has("done", "quiet") for token in gap):
        return TOO_FAR  # "druhé čtení CT z 30.4. provedeno 10.5."
    if not all(token.has(*JOINTS, "open", "close") or token.tags & WEIGHTLESS for token in gap):
        return TOO_FAR
    following = sentence.tokens[at + 1 : at + 2]
    opens_clause = gap and gap[-1].has("comma") and following and not following[0].tags
    return TOO_FAR if opens_clause else 0.5


def _bounds_period(sentence: Sentence, at: int) -> bool:
    before = [token for token in sentence.before(at, 2) if token.word not in ("roku", "r", "dne")][:1]
    moved_on = [token.word for token in (*before, *sentence.tokens[at + 1 : at + 3])] in _MOVED
    if any(token.word == "when" for token in sentence.tokens[at + 1 : at + 3]):
        return False  # "well until 3/95, when an MRI"
    return moved_on or any(token.has("since") or token.word == "do" for token in before)


def _dates_the_order(sentence: Sentence, at: int) -> bool:
    """Whether it says when the exam was asked for: "ordered on 3/10/08", with no result to follow."""
    on = any(token.word in ("on", "dne") or token.has("deciders") for token in sentence.before(at))
    told = any(token.has(*OUTCOME) for token in sentence.tokens[at + 1 : at + 6])
    return on and not told and sentence.ordered_before(at)
