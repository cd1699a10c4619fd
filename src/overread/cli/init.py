"""``overread init``."""

import json
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from overread.cli.common import DEFAULT_DATA, DataOption
from overread.domain.errors import BadInput

# What a site often sets next, with a value to show its form.
_LATER: dict[str, Any] = {
    "own_facility": "OUR_AE_TITLE",
    "mllp_allow": ["10.1.2.3"],
    "fhir_url": "https://fhir.example.org/r4",
    "hl7_authorities": {"NIS": "urn:oid:2.999.1"},
    "trigger_modalities": ["CT", "MR", "PT"],
    "policy": "oncology",
    "keep_feed_days": 3653,
    "tls_cert": "/etc/overread/https.pem",
    "archives": [{"ae_title": "PACS", "host": "10.0.0.5", "port": 104, "identifier_system": "RC"}],
}


def init(
    data: DataOption = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("overread.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is there.")] = False,
) -> None:
    """Write a commented settings file from a few questions. With no input it takes every default."""
    if out.exists() and not force:
        raise BadInput(f"{out} is there already; edit it, or replace it with --force")
    print("Enter takes the value in brackets, or skips the question.")
    chosen: dict[str, Any] = {}
    _ask(
        chosen,
        "data",
        "Data folder",
        str(data or DEFAULT_DATA),
        lambda text: str(Path(text).expanduser().absolute()),
    )
    _ask(chosen, "language", "Language of the verdicts, cs or en", "cs", str.lower)
    _ask(chosen, "timezone", "Time zone", "Europe/Prague")
    _ask(chosen, "own_facility", "Your hospital's AE title in the facility directory (ePACS)")
    _ask(chosen, "mllp_allow", "Addresses that send HL7", "", lambda text: text.replace(",", " ").split())
    _ask(chosen, "fhir_url", "Your FHIR server's base URL, if you have one")
    _ask(chosen, "archives", "Your PACS, as AE_TITLE@host:port or a DICOMweb URL", "", _archive)
    for archive in chosen.get("archives", ()):
        if authority := _answer("The authority in PID-3.4 whose number is the Patient ID in the PACS", ""):
            archive["identifier_system"] = authority
    try:
        out.touch(mode=0o600)  # passwords may join it
        out.write_text(_toml(chosen), "utf-8")
    except OSError as error:
        raise BadInput(f"{out}: {error.strerror}") from None
    host = " --host 0.0.0.0" if "mllp_allow" in chosen else ""
    print(f"Wrote {out}. Next: `overread doctor`, then `overread serve{host}`.")


def _ask(
    chosen: dict[str, Any], name: str, question: str, default: str = "", read: Callable[[str], Any] = str
) -> None:
    from pydantic import ValidationError

    from overread.settings import Settings

    cause = ""
    # Piped in, the line after a mistake may be meant for the next question: only a sound answer is taken.
    while answer := _answer(question, default if not cause or sys.stdin.isatty() else ""):
        try:
            Settings.model_validate({name: (value := read(answer))})
        except ValidationError as error:
            if cause and not sys.stdin.isatty():
                break
            cause = f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}"
            print(cause)
        else:
            chosen[name] = value
            return
    if cause and not sys.stdin.isatty():
        raise BadInput(cause)


def _answer(question: str, default: str) -> str:
    try:
        return input(f"{question}{f' [{default}]' if default else ''}: ").strip() or default
    except EOFError:
        print()
        return default


def _archive(text: str) -> list[dict[str, Any]]:
    if "://" in text:
        return [{"dicomweb": text}]
    title, _, address = text.rpartition("@")
    host, _, port = address.partition(":")
    return [{"ae_title": title or None, "host": host, "port": int(port) if port.isdecimal() else port or 104}]


def _toml(chosen: dict[str, Any]) -> str:
    from overread.settings import Settings

    lines = ["# Overread's settings. OVERREAD_* variables and flags come before them. See docs/settings.md."]
    for name, value in (chosen | {name: chosen.get(name, shown) for name, shown in _LATER.items()}).items():
        said = (Settings.model_fields[name].description or "").replace(
            "[PACS](connecting.md#pacs)", "docs/connecting.md"
        )
        lines += ["", *(f"# {line}" for line in textwrap.wrap(said, 100))]
        lines.append(f"{'' if name in chosen else '# '}{name} = {_value(value)}")
    return "\n".join(lines) + "\n"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{name} = {_value(one)}' for name, one in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False)
