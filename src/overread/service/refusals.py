"""A person's mistake, worded in both languages."""

from overread.domain.errors import BadInput
from overread.language.phrases import Phrases


class Refusal(BadInput):
    """``phrase`` is a key of the phrase ``catalogue``, and ``field`` the entry at fault."""

    catalogue = "refusals"

    def __init__(self, phrase: str, field: str, /, **values: object) -> None:
        self.wording, self.field = Phrases(self.catalogue).both(phrase, **values), field
        super().__init__(self.wording.en)
