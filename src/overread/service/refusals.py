"""A Collector's mistake, worded in both languages."""

from overread.domain.errors import BadInput
from overread.language.phrases import Phrases


class Refusal(BadInput):
    """``phrase`` is a key of ``terminology/phrases/refusals.toml``, and ``field`` the entry at fault."""

    def __init__(self, phrase: str, field: str) -> None:
        self.wording, self.field = Phrases("refusals").both(phrase), field
        super().__init__(self.wording.en)
