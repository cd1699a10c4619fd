"""Settings: ``overread.toml``, then ``OVERREAD_*`` variables, then flags.

The names are flat, so ``fhir_url`` in the file is ``OVERREAD_FHIR_URL``. Each part of Overread takes
only its own section.
"""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from overread.domain.errors import BadInput
from overread.extract.text import read_text
from overread.settings.access import AccessSettings
from overread.settings.archives import ArchiveSettings
from overread.settings.cds import CdsSettings
from overread.settings.documents import DocumentSettings
from overread.settings.intake import IntakeSettings
from overread.settings.model import ModelSettings
from overread.settings.queue import QueueSettings
from overread.settings.requests import RequestSettings
from overread.settings.search import SearchSettings
from overread.settings.site import SiteSettings
from overread.settings.store import StoreSettings
from overread.settings.terminology import TerminologySettings

__all__ = ["Settings", "load_settings"]

# Settings of an earlier release, which its files may still hold.
_RETIRED = {
    "embedding_int8",
    "failed_signins_per_minute",
    "iris_connections",
    "mllp_connections",
    "takeover_seconds",
    "terminology_timeout",
}


class Settings(
    SiteSettings,
    StoreSettings,
    ArchiveSettings,
    RequestSettings,
    SearchSettings,
    ModelSettings,
    DocumentSettings,
    TerminologySettings,
    IntakeSettings,
    QueueSettings,
    AccessSettings,
    CdsSettings,
):
    """Every setting. Constructing it reads nothing; ``load_settings`` reads the file and the environment."""


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OVERREAD_", env_ignore_empty=True)


def load_settings(**flags: Any) -> Settings:
    """Read the settings. A flag that is ``None`` was not given."""
    named = os.environ.get("OVERREAD_CONFIG")
    path = Path(named or "overread.toml")
    from_file = _read_file(path) if named or path.exists() else {}
    try:
        from_environment = EnvSettingsSource(_Environment)()
    except SettingsError as error:
        raise BadInput(f"OVERREAD_* variables: {error}; write a list or a table as JSON") from None
    _require_known(flags, "settings")
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(from_file | from_environment | given)
    except ValidationError as error:
        # Pydantic's own text repeats the value, which may be a secret.
        problem = error.errors()[0]
        name = str(problem["loc"][0]) if problem["loc"] else ""
        where = f"OVERREAD_{name.upper()}" if name in from_environment else f"{path}: {name}"
        if name in given or not name:
            where = name or "settings"
        raise BadInput(f"{where}: {problem['msg'].removeprefix('Value error, ')}") from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
    values = {name.lower(): value for name, value in values.items() if name.lower() not in _RETIRED}
    _require_known(values, str(path))
    return values


def _require_known(values: dict[str, Any], where: str) -> None:
    if unknown := sorted(values.keys() - Settings.model_fields.keys()):
        hint = "".join(
            f"; did you mean {near!r}?" for near in get_close_matches(unknown[0], Settings.model_fields, n=1)
        )
        raise BadInput(f"{where}: there is no setting {unknown[0]!r}{hint}")
