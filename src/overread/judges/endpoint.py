"""What a provider is told of the model that it is to connect to."""

from dataclasses import dataclass, field

from overread.settings.model import ModelSettings


@dataclass(frozen=True)
class Endpoint:
    """One model at one address."""

    name: str
    url: str | None
    key: str = field(repr=False)
    settings: ModelSettings = field(repr=False)
