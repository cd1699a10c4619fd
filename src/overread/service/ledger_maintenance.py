"""Checking and looking after the ledger as a whole."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from overread.domain.errors import NotFound
from overread.ledger.keys import read_public_keys
from overread.ledger.verification import Verification, export_heads, read_heads, verify_ledger, verify_store
from overread.service.runtime import Service
from overread.settings import Settings
from overread.store.opening import open_store


def verify(service: Service, case: str | None = None) -> Verification:
    """Every chain, or one case's."""
    if case is None:
        return verify_ledger(service.ledger)
    chain = service.ledger.read(case)
    if not (chain.entries or chain.damage):
        raise NotFound("the ledger has no such case")
    return Verification(1, len(chain.entries), [(case, damage) for damage in chain.damage])


def verify_from_outside(settings: Settings, public_keys: Sequence[Path], heads: Path) -> Verification:
    """Trusting only an auditor's own copies of the keys and the heads."""
    keys, recorded = [key for path in public_keys for key in read_public_keys(path)], read_heads(heads)
    with closing(open_store(settings)) as store:
        return verify_store(store, keys, recorded)


def heads(service: Service) -> Any:
    return export_heads(service.ledger.heads())


def rotate_key(service: Service) -> str:
    return service.ledger.signing_key.rotate()


def rebuild(service: Service) -> int:
    return service.case_records.rebuild()
