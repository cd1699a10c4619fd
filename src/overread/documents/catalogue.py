"""Finding packs, checks and tools: by entry point, then in the site's folder, then built in."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from overread.documents.check import Check, Exhibit
from overread.documents.data_files import read_data_file
from overread.documents.pack import Binding, Pack
from overread.domain.errors import BadInput
from overread.judges.tools import Tool

ToolMaker = Callable[[Exhibit], Tool]

_BUILT_IN_PACKS = Path(__file__).parent / "packs"
_PACK_FILES = ("pack.toml", "pack.json")
_BUILT_IN_CHECKS = {
    "record-values": "overread.documents.checks.record.values:check",
    "structure": "overread.documents.checks.generated.structure:check",
    "readability": "overread.documents.checks.readability:check",
    "lookup": "overread.documents.checks.lookup:check",
    "support": "overread.documents.checks.support:check",
    "omissions": "overread.documents.omissions:check",
    "lab-results": "overread.documents.checks.lab.summary:check",
    **{
        name: f"overread.documents.checks.note.{name}:check"
        for name in ("dose", "negation", "side", "allergy", "history", "codes", "priors", "guideline")
    },
}
_SUPPORT_OF_THE_FIRST_RELEASE = "overread.documents.checks.note.support:check"


def is_path(spec: str) -> bool:
    return "/" in spec or "\\" in spec or spec.startswith(".")


class Catalogue:
    """It reads each pack once, so a running review never sees one change."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._packs: dict[str, Pack] = {}

    def names(self) -> list[str]:
        return sorted({pack.name for shelf in self._shelves for pack in shelf})

    def pack(self, spec: str) -> Pack:
        """By ``name`` (the highest version in the first place that has it), ``name@version`` or path."""
        if spec not in self._packs:
            self._packs[spec] = _read_pack(Path(spec)) if is_path(spec) else self._named(spec)
        return self._packs[spec]

    def check(self, name: str) -> Check:
        found: Check = self._load("checks", name, _BUILT_IN_CHECKS.get(name, name))
        return found

    def tool(self, name: str) -> ToolMaker | None:
        return self._load("tools", name, name) if name in self._points["tools"] else None

    @cached_property
    def plugin_versions(self) -> list[str]:
        """The distributions that add checks or tools: a new release may answer differently."""
        points = (point for group in self._points.values() for point in group.values())
        return sorted({f"{point.dist.name} {point.dist.version}" for point in points if point.dist})

    @cached_property
    def _points(self) -> dict[str, dict[str, EntryPoint]]:
        installed = entry_points()
        return {
            kind: {point.name: point for point in installed.select(group=f"overread.{kind}")}
            for kind in ("packs", "checks", "tools")
        }

    @cached_property
    def _shelves(self) -> list[list[Pack]]:
        installed = [_folder_of(self._load("packs", name, name), name) for name in self._points["packs"]]
        places = [installed, [self._folder] if self._folder else [], [_BUILT_IN_PACKS]]
        return [[pack for folder in place for pack in _packs_under(folder)] for place in places]

    def _named(self, spec: str) -> Pack:
        name, _, version = spec.partition("@")
        for shelf in self._shelves:
            if found := [pack for pack in shelf if pack.name == name and version in ("", pack.version)]:
                return max(found, key=lambda pack: [int(part) for part in re.findall(r"\d+", pack.version)])
        known = sorted({f"{pack.name}@{pack.version}" for shelf in self._shelves for pack in shelf})
        raise BadInput(f"there is no pack {spec[:60]!r}; the packs are {', '.join(known)}")

    def _load(self, kind: str, name: str, otherwise: str) -> Any:
        point = self._points[kind].get(name)
        if not point and ":" not in otherwise:
            raise BadInput(f"no entry point in overread.{kind} is named {name!r}")
        try:
            return point.load() if point else resolve_name(otherwise)
        except Exception as error:
            raise BadInput(f"overread.{kind}: {name!r} cannot be loaded: {error}") from error


def _folder_of(target: Any, name: str) -> Path:
    if isinstance(target, ModuleType) and hasattr(target, "__path__"):
        return Path(next(iter(target.__path__)))
    if isinstance(target, str | Path):
        return Path(target)
    raise BadInput(f"overread.packs: {name!r} must name a Python package or a path")


def _packs_under(folder: Path) -> Iterator[Pack]:
    """The folder's own pack, and those one or two levels down (``name/`` or ``name/version/``)."""
    if not folder.is_dir():
        raise BadInput(f"{folder}: there is no such folder of packs")
    files = (path for depth in range(3) for name in _PACK_FILES for path in folder.glob("*/" * depth + name))
    return (_upgraded(read_data_file(path, Pack)) for path in sorted(files))


def _upgraded(pack: Pack) -> Pack:
    """A copy of ``clinical-note`` that the first release saved gets the checks that have been added since."""
    if "support" not in pack.checks or pack.checks["support"].run != _SUPPORT_OF_THE_FIRST_RELEASE:
        return pack
    flags = dict(pack.flags)
    for name, check in (("unsupported-statement", "support"), ("important-omission", "omissions")):
        if name in flags and not flags[name].check:
            flags[name] = flags[name].model_copy(update={"check": check})
    return pack.model_copy(update={"flags": flags, "checks": pack.checks | {"support": Binding()}})


def _read_pack(path: Path) -> Pack:
    for candidate in (path, *(path / name for name in _PACK_FILES)):
        if candidate.is_file():
            return _upgraded(read_data_file(candidate, Pack))
    raise BadInput(f"{path}: there is no pack.toml here")
