"""Notes and speech put into the plain sentences that a general language model has learned from."""

import re
from functools import cache

from overread.assets import terminology
from overread.domain.values import Language
from overread.language.quantities import YEARS, find_numbers

SPELT_LETTERS = re.compile(r"(?<![\w'’-])(?!I I\b)[A-Z](?: [A-Z]){1,5}(?![\w'’])")
"""An abbreviation as a transcript has it: "C O P D"."""
_FRACTION = re.compile(r"(?<![\w/.])(\d\d?)/(\d\d?)(?![\w/])")
_HESITATION = re.compile(r"\b(?:u+[hm]+|e+rm|o+h+|ah|hm+|ehm)\b[,.]? ?", re.IGNORECASE)
_STAMMER = re.compile(r"\b((?:[^\W\d][\w']{0,20} ){0,2}[^\W\d][\w']{0,20})(?:,? \1\b(?!'))+", re.IGNORECASE)


def spelt_out(text: str, language: Language) -> str:
    words, units = terminology("shorthand")[language], terminology("shorthand")["fractions"].get(language, {})
    text = _FRACTION.sub(
        lambda found: f"{found[1]} {units[found[2]]}" if found[2] in units else found[0], text
    )
    for number in reversed(find_numbers(text, language)):
        if number.spoken and number.value in YEARS:  # the model knows small numbers in words, but no year
            text = f"{text[: number.span[0]]}{number.value}{text[number.span[1] :]}"
    return _short_forms(language).sub(lambda found: words.get(found[0]) or words[found[0].lower()], text)


def fluent(speech: str) -> str:
    """Without "um", with "I, I, I" said once, and with "M R I" as one word."""
    speech = SPELT_LETTERS.sub(lambda found: found[0].replace(" ", ""), speech)
    return _STAMMER.sub(r"\1", _HESITATION.sub("", " ".join(speech.split()))).strip(" ,")


@cache
def _short_forms(language: Language) -> re.Pattern[str]:
    forms = sorted(terminology("shorthand")[language], key=len, reverse=True)
    spellings = (f"(?ai:{re.escape(form)})" if form.islower() else re.escape(form) for form in forms)
    return re.compile(rf"(?<!\w)(?:{'|'.join(spellings)})(?!\w)")
