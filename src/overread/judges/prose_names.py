"""Names that no record gives, known by how a text introduces them: "paní Zelenková", "Kvído Bor, nar."."""

import re
from collections.abc import Iterator
from functools import cache

from overread.assets import terminology
from overread.judges.names import lexicon, one_of
from overread.language.folding import fold

_CAPITAL = "A-ZÀ-ÖØ-ÞĄĆČĎĚĹĽŁŃŇŐŘŚŠŤŮŰŹŻŽ"
# A short word in capitals is an abbreviation, such as CT, or a stage, such as IVA.
_NAME = (
    rf"[{_CAPITAL}](?:['’][{_CAPITAL}])?(?![{_CAPITAL}]\b|(?<=I)(?:I{{1,2}}|V)[A-Ca-c]?\b)[^\W\d_]{{1,30}}\b"
)
_RUN = re.compile(rf"\b{_NAME}(?:(?:[ \xa0-]|, (?=[{_CAPITAL}]{{3}})| [{_CAPITAL}]\. ){_NAME}){{0,5}}")
_WORD = re.compile(_NAME)
_WOMAN = re.compile(r"\w{3,}ov[áé]", re.IGNORECASE)
_WITHIN_A_SENTENCE = re.compile(r"[a-z,] \Z")
_FIELD_ENDS = re.compile(r"[ \t]*(?:[\r\n(;|]|\Z)|\s\s|\t|,? [+(]?\d")
_CONTEXT = 40


class _Cues:
    def __init__(self) -> None:
        self.title = re.compile(rf"\b{one_of('titles')}[.:]?[ \t]{{0,9}}(?:[a-z]\. ?)?\Z")
        self.person = re.compile(rf"(?:\b{one_of('persons')}|(?m:^)name)[ \t]?(?P<label>:?)[ \t(]{{0,9}}\Z")
        endings = "|".join(terminology("masking")["surname_endings"])
        self.contact = re.compile(rf"\b{one_of('contact_labels')} {one_of('persons')} ?:[ \t]{{0,9}}\Z")
        self.surname = re.compile(rf"\w+(?:{endings})", re.IGNORECASE)
        self.arrival = re.compile(rf" {one_of('arrivals')}\b")
        self.doctor = re.compile(rf"\b{one_of('doctors')}\.? ?(?:[a-z]\. ?)?\Z")
        self.birth = re.compile(
            rf"[,;(\s]{{1,4}}(?:{one_of('births')}\b|{one_of('birth_numbers')}|\* ?\d|\d{{6}}/)"
        )
        self.label = re.compile(rf"(?:{one_of('births')}|{one_of('birth_numbers')})\b")
        self.age = re.compile(r"(?:, | \()\d\d?[ -]?(?:let|rok|year|y/?o)")
        self.institution = re.compile(rf"\b{one_of('institutions')}\b")
        self.words = re.compile("|".join(map(one_of, ("titles", "persons", "doctors", "births"))))


_cues = cache(_Cues)


def names_in(text: str) -> Iterator[str]:
    """Each word of each such name. Doctors stay: their practices are places where exams are made."""
    for run in _RUN.finditer(text):
        words = [
            word for word in _WORD.finditer(text, *run.span()) if not _cues().words.fullmatch(fold(word[0]))
        ]
        if words:
            start, end = words[0].start(), words[-1].end()
            before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
            yield from _name(before, [word[0] for word in words], after)


def names_of(cell: str) -> list[str]:
    """The words of a text that is known to be a person's name, without any title."""
    return [word for word in _WORD.findall(cell) if not _cues().words.fullmatch(fold(word))]


def _name(written_before: str, words: list[str], written_after: str) -> list[str]:
    cues, known = _cues(), lexicon()
    before, folded, after = fold(written_before), list(map(fold, words)), fold(written_after)
    if cues.doctor.search(before) or (len(words) == 1 and cues.label.match(folded[0] + after)):
        return []
    if cues.title.search(before) and not re.search(r"\bM[RS]\b\W*\Z", written_before):
        return words[:3]
    around = [*re.findall(r"([a-z]+)\.? \Z", before), *folded, *re.findall(r"\A ([a-z]+)", after)]
    pairs = map(" ".join, zip(["", *around], around, strict=False))
    if cues.institution.search(" ".join(around)) or any(map(known.places.match, pairs)):
        return []
    if cues.contact.search(before):
        return words[:4]
    if cues.birth.match(after) and (len(words) > 1 or not after[1].isalpha()):  # not "Datum narození"
        return words[-2:]
    person, within = cues.person.search(before), _WITHIN_A_SENTENCE.search(before)
    for at, word in enumerate(folded):
        if word in known.given and (person or not (word in known.everyday or word in known.months)):
            if at + 1 < len(words):
                return words[at : at + 3 if folded[at + 1] in known.given else at + 2]
            # The surname may come first, but so may any word that starts a sentence.
            if person or (at and (within or _FIELD_ENDS.match(after) or after.startswith(","))):
                return words[-2:]
    # In a transcript, "Patient:" starts what the patient says.
    introduced = person and (not person["label"] or _FIELD_ENDS.match(after))
    if introduced and len(words) > 1:
        return words[:3]
    if cues.age.match(after) and (person or len(words) > 1):
        return words[-2:]
    if known.findings.match(around[-1]):
        return []
    if introduced and (cues.surname.fullmatch(words[0]) or cues.arrival.match(after)):
        return words[:1]
    return [word for at, word in enumerate(words) if (at or within) and _WOMAN.fullmatch(word)]
