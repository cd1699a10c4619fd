"""``misquoted-guideline``: words in quotation marks that the guideline index does not hold."""

import re
from difflib import SequenceMatcher

from overread.documents.check import CheckReport, Exhibit
from overread.documents.reading.texts import SAY
from overread.domain.documents import Excerpt
from overread.domain.trace import Hit
from overread.domain.values import Span
from overread.language.clinical.lexicon import listed
from overread.language.folding import fold
from overread.language.quotes import locate
from overread.language.sentences import sentence_spans

FLAG = "misquoted-guideline"
MAX_QUOTES = 40
_QUOTE = re.compile(r"[\"“„»]([^\"“”„»«]{15,800})[\"”“«]")
_PAGE = re.compile(r"\b(?:p|pg|page|s|str|strana|strane)\.? ?(\d{1,4})\b")
_WORD = re.compile(r"\w+")
_ATTRIBUTION_REACH = 120
_SAME_SENTENCE = 0.6
"""The share of a quote's words that a sentence must hold, in order, to be the one misquoted."""


def check(exhibit: Exhibit, report: CheckReport) -> None:
    text = exhibit.document
    for found in list(_QUOTE.finditer(text))[:MAX_QUOTES]:
        before = text[max(0, found.start() - _ATTRIBUTION_REACH) : found.start()].rpartition("\n\n")[2]
        after = text[found.end() : found.end() + _ATTRIBUTION_REACH // 2].partition("\n")[0]
        around = fold(f"{before} {after}")
        if any(word in around for word in listed("grammar", "words", "guidelines")):
            page = _PAGE.search(around)
            _judge(
                found[1].strip().rstrip(".,;"), found.span(1), int(page[1]) if page else None, exhibit, report
            )


def _judge(quote: str, span: Span, page: int | None, exhibit: Exhibit, report: CheckReport) -> None:
    index = exhibit.guidelines
    # A quote may begin in the middle of a sentence, or make one of it.
    spellings = dict.fromkeys((quote, quote[:1].upper() + quote[1:], quote[:1].lower() + quote[1:]))
    hit = next(filter(None, map(index.find_quote, spellings)), None) if index else None
    if hit:
        words = {"title": hit.title or hit.source, "page": hit.page}
        source = Excerpt(text=hit.text, reference=hit.source)
        if page is None or hit.page in (None, page):
            report.verify(FLAG, span, SAY.both("quote-found", **words), source)
            report.account_for(span)
        else:  # the printed number of a page may differ from its place in the file
            report.lead(FLAG, span, SAY.both("quote-elsewhere", cited=page, **words), source)
        return
    # With no guideline indexed, a source that holds the words is the only authority there is.
    for passage in () if index and index.list() else exhibit.source.passages:
        if place := next(filter(None, (locate(spelling, passage.text) for spelling in spellings)), None):
            report.verify(FLAG, span, SAY.both("quote-in-source"), passage.excerpt(place))
            return
    hits = index.search(quote, lexical=True) if index else []
    hits += [Hit(source=passage.reference, text=passage.text) for passage in exhibit.source.passages]
    if original := _original(quote, hits):
        report.confirm(FLAG, span, SAY.both("quote-altered", said=" ".join(original.text.split())), original)
    else:  # it may come from a guideline that the site has not indexed
        report.lead(FLAG, span, SAY.both("quote-not-found"))


def _original(quote: str, hits: list[Hit]) -> Excerpt | None:
    """The sentence that the quote nearly is. Likeness only ever accuses; it never verifies."""
    ours = _WORD.findall(fold(quote))
    best, original = _SAME_SENTENCE * len(ours), None
    for hit in hits:
        for start, end in sentence_spans(hit.text):
            theirs = _WORD.findall(fold(hit.text[start:end]))[:200]
            if len(set(ours) & set(theirs)) * 2 < best:
                continue
            blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
            shared = sum(block.size for block in blocks)
            if shared == len(ours) and (len(blocks) == 2 or "…" in quote or "..." in quote):
                return None  # the same words, but for case, diacritics or a marked omission
            if shared >= max(best, 3):
                best, original = shared, Excerpt(text=hit.text[start:end], reference=hit.source)
    return original
