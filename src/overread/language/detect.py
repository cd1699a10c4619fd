"""Whether a text is Czech or English."""

import re
import unicodedata

from overread.domain.values import Language
from overread.language.folding import fold
from overread.language.prose import prose_words

_SAMPLE = 4_000
_WORD = re.compile(r"[a-z]+")
_CZECH_SIGN = re.compile(r"[ěščřžýáíůňťď][^\W\d]*|(?<![\d.])\d\d?\. ?\d\d?\.")
_ENGLISH_SIGN = re.compile(r"[a-z]{3}(?:ed|tion|ly|ous|phy|ive)\b|(?<![\d/])\d\d?/\d\d?/\d\d")


def detect_language(text: str, default: Language = "cs") -> Language:
    """By common words, letters and the spelling of dates. ``default`` where nothing tells."""
    sample = unicodedata.normalize("NFC", text[:_SAMPLE]).lower()
    words = _WORD.findall(fold(sample))
    czech, english = (sum(map(prose_words("common_words", key).__contains__, words)) for key in ("cs", "en"))
    # Letters and dates count half: an English letter may well name Czech people and towns.
    czech_signs, english_signs = len(_CZECH_SIGN.findall(sample)), len(_ENGLISH_SIGN.findall(sample))
    lead = 2 * (english - czech) + english_signs - czech_signs
    return default if not lead else "en" if lead > 0 else "cs"
