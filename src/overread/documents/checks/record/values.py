"""The ``record-values`` check: a document's names, figures, hours and assertions against any JSON record."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from overread.documents.check import CheckReport, Exhibit
from overread.documents.checks.generated.formats import generated
from overread.documents.checks.generated.values import examine_generated
from overread.documents.checks.record.amounts import Amounts
from overread.documents.checks.record.schedule import examine_hours
from overread.documents.checks.record.sentence import Sentence
from overread.documents.claims import Reading
from overread.documents.sources.fields import Field, keys, label, labels_of, read_fields, terms_of
from overread.domain.errors import LimitExceeded
from overread.domain.values import Language
from overread.language.clinical.terms import Term

MAX_FIELDS = 20_000
MAX_FIGURES = 2_000
_LONGEST_NAME = 4
_REACH = 25
"""How many words a denial or a group's name can govern."""
_ALIKE = 20
"""Fields of one name, past which a sentence cannot be told to mean any."""
_BRIEF_PROSE = 400
"""Free text of more characters than this may well say in other words what a null leaves open."""


def check(exhibit: Exhibit, report: CheckReport) -> None:
    source = exhibit.source
    if source.empty:
        return
    record = {f"{each['resourceType']}/{each['id']}": each for each in source.resources} or source.record
    fields = [] if record is None else read_fields(record, exhibit.language)
    if len(fields) > MAX_FIELDS:
        raise LimitExceeded("the record", MAX_FIELDS, "fields")
    if found := generated(exhibit.document):
        examine_generated(exhibit, found, fields, report)
        return
    reading = exhibit.reading
    if sum(mention.term.figure is not None for mention in reading.said) > MAX_FIGURES:
        raise LimitExceeded("the document", MAX_FIGURES, "figures")
    sentences = [Sentence(claim, exhibit, report) for claim in reading.claims]
    texts, switches, amounts = (
        _Texts(fields, exhibit.language),
        _Switches(fields, reading),
        Amounts(fields, reading),
    )
    for sentence in sentences:
        texts.examine(sentence)
    examine_hours(sentences, fields, has_prose=bool(source.passages or source.unreadable))
    for sentence in sentences:
        amounts.examine(sentence)
        switches.examine(sentence)
        sentence.close()


class _Texts:
    """The record's short texts, such as a name or an address, where a sentence repeats them whole."""

    def __init__(self, fields: Sequence[Field], language: Language) -> None:
        self._by_first: dict[str, dict[tuple[str, ...], Field]] = defaultdict(dict)
        self._keys: set[str] = set()
        for field in fields:
            worded = isinstance(field.value, str) and field.truth is None
            for part in (field.value, *field.value.split(",")) if worded else ():
                terms = terms_of(part, language)
                if any(not term.figure and term.words[0].isalpha() for term in terms):
                    self._keys |= field.labels
                    self._by_first[label(terms[0])].setdefault(tuple(map(label, terms)), field)
        self._lengths = {
            first: sorted({*map(len, known)}, reverse=True) for first, known in self._by_first.items()
        }

    def examine(self, sentence: Sentence) -> None:
        terms, labels = sentence.terms, sentence.labels
        for at, first in enumerate(labels):
            for length in self._lengths.get(first, ()):
                field = self._by_first[first].get(tuple(labels[at : at + length]))
                if not field or terms[at] in sentence.settled or terms[at].stance != "yes":
                    continue
                key = next(
                    (label(term) for term in terms[max(0, at - 3) : at][::-1] if sentence.names(term)), None
                )
                # The right word under another field's key, or beside another item, proves nothing.
                item = field.path.rpartition("]")[0]
                others = (each for _, _, each in sentence.agreed if each.owner and each.name != field.name)
                mixed = bool(field.owner) and any(each.path.rpartition("]")[0] != item for each in others)
                if (key not in self._keys or key in field.labels) and not mixed:
                    sentence.agree(terms[at : at + length], field)


class _Switches:
    """Fields that are true, false or null, and the sentences that assert or deny them."""

    def __init__(self, fields: Sequence[Field], reading: Reading) -> None:
        self._by_name: dict[str, list[Field]] = defaultdict(list)
        for field in fields:
            if field.name and (field.value is None or field.truth is not None):
                self._by_name[_joined(field.name)].append(field)
        self._prose = sum(len(passage.text) for passage in reading.source.passages)
        self._in_prose = {label(fact.term) for text in reading.prose for fact in text.mentions}

    def examine(self, sentence: Sentence) -> None:
        at = 0
        while at < len(sentence.terms):
            runs = (sentence.terms[at : at + length] for length in range(_LONGEST_NAME, 0, -1))
            run = next(
                (run for run in runs if self._named_by(run) and sentence.settled.isdisjoint(run)), None
            )
            if run and (field := self._meant(sentence, run, at)):
                self._compare(sentence, run, at, field)
            at += len(run) if run else 1

    def _named_by(self, run: Sequence[Term]) -> list[Field]:
        return self._by_name.get(_joined([label(term) for term in run]), [])

    def _meant(self, sentence: Sentence, run: Sequence[Term], at: int) -> Field | None:
        """A common word, or a name that several fields have, needs its group's or item's name beside it."""
        fields = self._named_by(run)
        near = {*sentence.labels[max(0, at - _REACH) : at + _REACH]}
        if len(fields) > 1 or (len(run) == 1 and sentence.has("ambiguous", among=run)):
            near = {*sentence.labels[max(0, at - 3) : at + 4]} if len(fields) == 1 else near
            fields = [each for each in fields[:_ALIKE] if near & (each.owner - each.labels or {*each.group})]
        return fields[0] if len(fields) == 1 else None

    def _compare(self, sentence: Sentence, run: Sequence[Term], at: int, field: Field) -> None:
        terms, term = sentence.terms, run[-1]
        before = list(takewhile(lambda each: each.kind != "but", terms[max(0, at - _REACH) : at][::-1]))
        after = list(takewhile(lambda each: each.kind != "but", terms[at + len(run) : at + _REACH]))
        if term.stance == "open" or sentence.is_question or sentence.has("unknown", among=[*before, *after]):
            return
        denials = [
            each
            for each in (*before, *after)
            if each.kind in ("no", "absent") or sentence.has("denial", among=[each])
        ]
        # "Wi-Fi is not available" denies it, where "the garage is not large" does not.
        predicate = list(takewhile(lambda each: each.kind not in ("comma", "and"), after))
        trailing = (
            [each for each in denials if each in predicate] if not any(map(sentence.names, predicate)) else []
        )
        denied = term.stance == "no" or bool(trailing)
        if denied and field.truth is False and len(denials) <= 1:
            sentence.agree(run, field, "denial-agrees")
            sentence.settled.update(denials)
        elif denied and field.truth is not False:
            plain = (
                len(denials) <= 1
                and not any(map(sentence.names, after[:1]))
                and term.cue in (None, *before[:3])
            )
            sentence.dispute(run, field, "denies", proven=bool(field.truth) and plain and not self._prose)
        elif denied or denials or (not predicate and any(each.kind == "no" for each in terms[at : at + 7])):
            return
        elif field.truth:
            sentence.agree(run, field)
        else:
            sentence.dispute(run, field, "differs", proven=self._is_plain(sentence, at, len(run), field))

    def _is_plain(self, sentence: Sentence, at: int, length: int, field: Field) -> bool:
        """Free text may fill in a null, be quoted against a false, or use the word otherwise."""
        if not self._prose:
            return True
        impression = any(labels_of(word, "en")[0] in field.labels for word in keys("impressions"))
        if self._in_prose.issuperset(field.name) or sentence.has("reported") or impression:
            return False
        if field.value is None:
            return self._prose < _BRIEF_PROSE
        near = sentence.labels[max(0, at - 6) : at + length + 4]
        return len(field.name) > 1 or field.path.count(".") < 2 or not {*field.group}.isdisjoint(near)


def _joined(labels: Sequence[str]) -> str:
    """The same for "take-out", "takeout" and ``TakeOut``."""
    return "".join(labels).replace(" ", "")
