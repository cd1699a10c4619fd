"""Keeping one process level with what administrators have chosen, under what the settings fix."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from overread.db.database import Database
from overread.db.files import write_whole
from overread.judges.model import Account
from overread.priors.directory import Directory, save_directory
from overread.priors.policy import Policy, with_limits
from overread.search.guidelines import Guidelines
from overread.service.setup.choices import (
    Choices,
    ChosenPolicy,
    Council,
    Facilities,
    GroupRoles,
    Part,
    Provider,
    Providers,
    Stamp,
)
from overread.service.setup.guideline_files import GuidelineFiles
from overread.service.setup.sealing import Sealing
from overread.settings import Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chosen:
    settings: Settings
    """Those that the process was given, with the choices among them."""
    policy: Policy | None
    accounts: dict[str, Account]


class InForce:
    """``take_up`` is called whenever the choices have changed."""

    def __init__(
        self, given: Settings, database: Database, guidelines: Guidelines, take_up: Callable[[Chosen], None]
    ) -> None:
        self.given, self.choices, self.sealing = given, Choices(database), Sealing(given)
        self.guideline_files = GuidelineFiles(database, guidelines)
        self._take_up = take_up
        self._folder = Path(given.data or "")
        self._followed: dict[str, Stamp] = {}
        self._lock = threading.Lock()

    def is_fixed(self, part: Part) -> bool:
        """Whether the settings file, the environment or a flag has given it."""
        given = self.given
        return given.facilities is not None if part == "facilities" else part in given.model_fields_set

    def fixed_models(self) -> dict[str, str | None]:
        """The URL of each model that the settings name. The view can neither redirect nor remove these."""
        seats = {seat.model: seat.url for seat in self.given.council if seat.model}
        return seats | ({self.given.model: self.given.model_url} if self.given.model else {})

    def follow(self) -> None:
        """One small query, unless something has changed."""
        if self.choices.stamps() == self._followed:
            return
        with self._lock:
            if (stamps := self.choices.stamps()) != self._followed:
                self._once_a_folder("facilities", stamps, self._save_directory)
                self._once_a_folder("guidelines", stamps, self.guideline_files.index_all)
                self._take_up(self._chosen())
                self._followed = stamps

    def account(self, provider: Provider) -> Account:
        key = provider.sealed_key and self.sealing.open(provider.sealed_key, provider.spec, provider.url)
        return Account(provider.url, key)

    def _chosen(self) -> Chosen:
        providers, fixed = self.choices.read("model", Providers), self.fixed_models()
        accounts = {one.spec: self.account(one) for one in providers.providers if one.spec not in fixed}
        for one in providers.providers:
            if one.sealed_key and one.spec in accounts and not accounts[one.spec].key:
                logger.warning("the key of %s was sealed under another secret; enter it again", one.spec)
        urls = {spec: account.url for spec, account in accounts.items()}
        seats = self.choices.read("council", Council).seats
        chosen: dict[Part, Any] = {
            "oidc_roles": self.choices.read("oidc_roles", GroupRoles).roles,
            "model": providers.judge if providers.judge in accounts else None,
            # With its URL, so that a model which has moved counts as another council.
            "council": tuple(seat.model_copy(update={"url": urls.get(seat.model or "")}) for seat in seats),
        }
        free: dict[str, Any] = {part: value for part, value in chosen.items() if not self.is_fixed(part)}
        policy = None if self.is_fixed("policy") else self.choices.read("policy", ChosenPolicy).policy
        return Chosen(self.given.model_copy(update=free), policy and with_limits(policy), accounts)

    def _once_a_folder(self, part: Part, stamps: dict[str, Stamp], copy: Callable[[], None]) -> None:
        """The command line changes the same files, and a restart must not undo what it did later."""
        copied = self._folder / "setup" / f"{part}.version"
        if part in stamps and not (copied.exists() and copied.read_text("ascii") == stamps[part].version):
            copy()
            write_whole(copied, stamps[part].version.encode())

    def _save_directory(self) -> None:
        save_directory(Directory(self.choices.read("facilities", Facilities).facilities), self._folder)
