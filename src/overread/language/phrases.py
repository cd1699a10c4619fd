"""What Overread says, in Czech and English, from the catalogues in ``terminology/phrases/``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from overread.assets import terminology
from overread.domain.dates import PartialDate
from overread.domain.values import Language, Wording


def spell_date(date: PartialDate, language: Language) -> str:
    """A date as the reader writes it. English gets ISO, which no reader takes for another day."""
    if language == "en":
        return str(date)
    parts = [str(int(part)) for part in reversed(date.split("-"))]
    return ("/" if date.precision == "month" else ". ").join(parts)


def plural(forms: Sequence[str], count: int, language: Language) -> str:
    """Of the forms for one, for a few (where the language has that) and for the rest."""
    from babel import Locale  # only a phrase that counts pays for loading it

    return forms[{"one": 0, "few": 1}.get(Locale(language).plural_form(count), -1)]


@dataclass(frozen=True)
class Phrases:
    """One catalogue: a table for each key, with a ``cs`` and an ``en`` text and ``{placeholders}``.

    A text that is a list has the plural forms for the number ``n``.
    """

    catalogue: str

    def __contains__(self, key: str) -> bool:
        return key in terminology(f"phrases/{self.catalogue}")

    def say(self, language: Language, key: str, /, **values: object) -> str:
        text: str | list[str] = terminology(f"phrases/{self.catalogue}")[key][language]
        template = text if isinstance(text, str) else plural(text, cast(int, values["n"]), language)
        return template.format_map({name: _spell(value, language) for name, value in values.items()})

    def both(self, key: str, /, **values: object) -> Wording:
        return Wording(cs=self.say("cs", key, **values), en=self.say("en", key, **values))


def _spell(value: object, language: Language) -> object:
    if isinstance(value, PartialDate):
        return spell_date(value, language)
    return value[language] if isinstance(value, Wording) else value
