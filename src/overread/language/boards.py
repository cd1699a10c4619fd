"""Whether an appointment's words name a tumour board (MDT). The words are in ``terminology/boards.toml``."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from overread.assets import terminology
from overread.extract.composing import compose
from overread.language.folding import fold


def is_mdt(text: str, mdt_types: Sequence[str] = ()) -> bool:
    """``mdt_types`` adds a site's own codes or words, each matched as whole words."""
    words = _words(text)
    if any(f" {own} " in f" {words} " for own in map(_words, mdt_types) if own):
        return True
    return any(not match["aside"] for match in _board().finditer(words))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", fold(compose(text))))


def _any_of(entries: Iterable[str]) -> str:
    patterns = (re.escape(_words(entry)) + (r"\w*+" if entry.endswith("*") else "") for entry in entries)
    return rf"(?:{'|'.join(patterns)})\b"


@cache
def _board() -> re.Pattern[str]:
    lexicon = terminology("boards")
    names = [_any_of(lexicon["names"])]
    for pair in lexicon["pairs"]:
        kind, meeting = _any_of(pair["kinds"]), _any_of(pair["meetings"])
        names += [rf"{kind}(?: \w++){{0,2}} {meeting}", rf"{meeting}(?: \w++){{0,2}} {kind}"]
    return re.compile(rf"\b(?P<aside>{_any_of(lexicon['not_a_board']['before'])} )?(?:{'|'.join(names)})")
