"""Starting a data folder. A mistyped ``--data`` must not look like an empty hospital."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from rapidfuzz.distance import DamerauLevenshtein

from overread.domain.errors import BadInput

logger = logging.getLogger(__name__)

# What the commands that may come first leave behind.
_SIGNS = ("overread.sqlite", "store.sqlite", "keys", "search", "facilities.json")
# `site2` beside `site1`, or `data-b` beside `data-a`, is meant.
_NUMBERING = re.compile(r"\d+|(?<![a-z])[a-z](?![a-z])")


def start_if_new(data: Path) -> None:
    """Say so when a folder is new to Overread. Refuse to make one that is a slip away from another."""
    try:
        if _in_use(data):
            return
        if not data.exists() and (meant := _near_miss(data)):
            raise BadInput(
                f"{data}: there is no such data folder; did you mean {meant}? "
                f"To start a new one, make the folder first"
            )
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{data}: cannot be the data folder: {error.strerror}") from None
    logger.warning("Starting a new data folder in %s", data.resolve())


def _in_use(folder: Path) -> bool:
    return any((folder / name).exists() for name in _SIGNS)


def _near_miss(data: Path) -> Path | None:
    for other in sorted(data.parent.glob("????*")):
        names = data.name.lower(), other.name.lower()
        numbered = len({_NUMBERING.sub("", name).strip("-_. ") for name in names}) < len(set(names))
        with suppress(PermissionError):
            if not numbered and DamerauLevenshtein.distance(*names) <= 1 and _in_use(other):
                return other
    return None
