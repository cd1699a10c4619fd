"""What Overread says, in Czech and English, from the catalogues in ``terminology/phrases/``."""

from dataclasses import dataclass

from overread.assets import terminology
from overread.domain.dates import PartialDate
from overread.domain.values import Language, Wording


def spell_date(date: PartialDate, language: Language) -> str:
    """A date as the reader writes it. English gets ISO, which no reader takes for another day."""
    if language == "en":
        return str(date)
    parts = [str(int(part)) for part in reversed(date.split("-"))]
    return ("/" if date.precision == "month" else ". ").join(parts)


@dataclass(frozen=True)
class Phrases:
    """One catalogue: a table for each key, with a ``cs`` and an ``en`` text and ``{placeholders}``."""

    catalogue: str

    def say(self, language: Language, key: str, /, **values: object) -> str:
        template: str = terminology(f"phrases/{self.catalogue}")[key][language]
        return template.format_map({name: _spell(value, language) for name, value in values.items()})

    def both(self, key: str, /, **values: object) -> Wording:
        return Wording(cs=self.say("cs", key, **values), en=self.say("en", key, **values))


def _spell(value: object, language: Language) -> object:
    if isinstance(value, PartialDate):
        return spell_date(value, language)
    return value[language] if isinstance(value, Wording) else value
