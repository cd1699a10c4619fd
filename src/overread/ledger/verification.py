"""Checking the whole ledger. It needs the store, the public keys and the recorded heads, and no secret."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from overread.domain.errors import BadInput
from overread.extract.json_values import parse_json
from overread.extract.text import read_bytes
from overread.ledger.chain import Chain, Damage, Head, link
from overread.ledger.keys import TrustedKeys
from overread.ledger.ledger import Ledger, case_records, claimed_cases
from overread.store.port import FhirStore

_HEADS_FORMAT = 1


@dataclass
class Verification:
    cases: int = 0
    records: int = 0
    damage: list[tuple[str | None, Damage]] = field(default_factory=list)
    """Each fault with its case, if the record names one."""


def verify_ledger(ledger: Ledger) -> Verification:
    """With what this installation knows. Records that still wait in the outbox count as present."""
    return _verify(ledger.store, ledger.heads(), ledger.read)


def verify_store(
    store: FhirStore, keys: Iterable[Ed25519PublicKey], heads: Mapping[str, Head]
) -> Verification:
    """As an outside auditor would, with keys and heads that they were handed earlier."""
    given = list(keys)
    trusted = TrustedKeys(lambda: given)
    return _verify(store, heads, lambda case: link(case, case_records(store, case), heads.get(case), trusted))


def export_heads(heads: Mapping[str, Head]) -> dict[str, Any]:
    return {"format": _HEADS_FORMAT, "heads": {case: head._asdict() for case, head in sorted(heads.items())}}


def read_heads(path: Path) -> dict[str, Head]:
    content = parse_json(read_bytes(path), str(path))
    try:
        if content["format"] > _HEADS_FORMAT:
            raise BadInput(f"{path}: written by a newer release of Overread")
        return {
            case: Head(int(head["sequence"]), str(head["record"])) for case, head in content["heads"].items()
        }
    except (KeyError, TypeError, ValueError, AttributeError):
        raise BadInput(f"{path}: not a file written by `overread ledger heads`") from None


def _verify(store: FhirStore, heads: Iterable[str], read: Callable[[str], Chain]) -> Verification:
    # Two passes, so that memory holds one case at a time and not the ledger.
    result, cases = Verification(), set(heads)
    for case, resource in claimed_cases(store):
        if case is None:
            result.damage.append((None, Damage("invalid", f"Basic/{resource.get('id')}", "it names no case")))
        else:
            cases.add(case)
    for case in sorted(cases):
        chain = read(case)
        result.cases += 1
        result.records += len(chain.entries)
        result.damage += [(case, damage) for damage in chain.damage]
    return result
