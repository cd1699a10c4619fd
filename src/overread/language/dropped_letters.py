"""Czech words as an archive gives them that answers in Latin-1 whatever it is asked: "CT bicha"."""

import re
from functools import cache

from overread.assets import terminology
from overread.language import anatomy
from overread.language.vocabulary import words_of

_WORD = re.compile(r"[^\W\d]+\*?")
_SHORTEST = 4


@cache
def _stems() -> dict[str, str]:
    """Each word of the anatomy lexicon that loses letters, by what is left of it. A stem ends in ``*``."""
    terms = " ".join(
        f"{row.get('cs', '')} {row.get('levels', '')}" for row in terminology("anatomy")["regions"].values()
    )
    left = {word.encode("latin-1", "ignore").decode("latin-1"): word for word in _WORD.findall(terms.lower())}
    # Little is left of a stem that loses several, and that little begins other words too.
    return {
        short: word
        for short, word in left.items()
        if short != word
        and len(short.rstrip("*")) >= _SHORTEST + (word.endswith("*") and len(word) - len(short) > 1)
    }


def restored(text: str) -> str:
    """With the letters put back into the names of body parts, without which a study loses its region."""

    def restore(found: re.Match[str]) -> str:
        word = found[0].lower()
        if anatomy.anatomical_positions(words_of(word)):
            return found[0]
        for length in range(len(word), _SHORTEST - 1, -1):
            if whole := _stems().get(f"{word[:length]}*") or (length == len(word) and _stems().get(word)):
                mended = whole.rstrip("*") + word[length:]
                return mended.upper() if found[0].isupper() else mended
        return found[0]

    return _WORD.sub(restore, text) if max(text, default="") <= "\xff" else text
