"""How to reach each facility: the directory's word, under what Collectors have corrected.

Corrections are kept apart from the directory, so a new upload leaves them standing.
"""

import re
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from overread.db.database import Database
from overread.db.tables import facility_contacts as _contacts
from overread.domain.actions import Author, Channel
from overread.domain.chart import Facility
from overread.domain.errors import Conflict, NotFound
from overread.domain.values import Value, digest
from overread.priors.directory import load_directory
from overread.service.refusals import Refusal
from overread.settings import Settings

_ADDRESS = re.compile(r"[\w.+'-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63}){1,8}", re.ASCII)


class Reach(Value):
    channel: Channel
    email: str = ""
    phone: str = ""
    contact: str = ""
    """A department, or any other words on how to ask."""

    @property
    def addresses(self) -> list[str]:
        """None, unless ``email`` holds nothing but addresses."""
        parts = self.email.replace(",", " ").replace(";", " ").split()
        return parts if all(map(_ADDRESS.fullmatch, parts)) else []

    @property
    def version(self) -> str:
        return digest(self)[:16]


class Contact(Value):
    facility: Facility
    """With the corrections."""
    reach: Reach
    confirmed: datetime | None = None
    """When a Collector last said that ``reach`` is right. None if the directory has changed it since."""
    confirmed_by: str = ""


class _Kept(Value):
    corrections: dict[str, str]
    version: str
    confirmed: datetime
    confirmed_by: str


class Contacts:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database

    def all(self) -> dict[str, Contact]:
        kept = {row.ae_title: row.body for row in self._database.rows(sa.select(_contacts))}
        facilities = load_directory(self._settings).facilities
        return {one.ae_title: self._contact(one, kept.get(one.ae_title)) for one in facilities}

    def get(self, ae_title: str | None) -> Contact | None:
        if (facility := load_directory(self._settings).get(ae_title or "")) is None:
            return None
        return self._contact(facility, self._database.scalar(_stored(facility)))

    def confirm(self, ae_title: str, reach: Reach, seen: str, who: Author) -> Contact:
        """Save ``reach``, changed or not, as right today. ``seen`` is the ``version`` that was shown."""
        if (facility := load_directory(self._settings).get(ae_title)) is None:
            raise NotFound("that AE title is not in the facility directory")
        reach = Reach.model_validate({name: " ".join(value.split()) for name, value in reach})
        if (reach.email or reach.channel == "email") and not reach.addresses:
            raise Refusal("no_address", "email")
        if reach.channel == "phone" and not reach.phone:
            raise Refusal("no_phone", "phone")
        if reach.channel == "archive" and not self._has_archive(facility):
            raise Refusal("no_archive", "channel")
        listed = self._listed(facility)
        kept = _Kept(
            corrections={name: value for name, value in reach if value != getattr(listed, name)},
            version=reach.version,
            confirmed=datetime.now(UTC),
            confirmed_by=who.name,
        ).model_dump_json()
        with self._database.write() as connection:
            if self._contact(facility, connection.scalar(_stored(facility))).reach.version != seen:
                raise Conflict("the contact has changed since you last saw it")
            connection.execute(self._database.upsert(_contacts), {"ae_title": ae_title, "body": kept})
        return self._contact(facility, kept)

    def _contact(self, facility: Facility, stored: str | None) -> Contact:
        if stored is None:
            return Contact(facility=facility, reach=self._listed(facility))
        kept = _Kept.model_validate_json(stored)
        reach = self._listed(facility).model_copy(update=kept.corrections)
        corrected = {name: value or None for name, value in reach if name != "channel"}
        holds = kept.version == reach.version
        return Contact(
            facility=facility.model_copy(update=corrected),
            reach=reach,
            confirmed=kept.confirmed if holds else None,
            confirmed_by=kept.confirmed_by if holds else "",
        )

    def _listed(self, facility: Facility) -> Reach:
        by_hand: Channel = "email" if facility.email else "phone" if facility.phone else "epacs"
        return Reach(
            channel="archive" if self._has_archive(facility) else by_hand,
            email=facility.email or "",
            phone=facility.phone or "",
            contact=facility.contact or "",
        )

    def _has_archive(self, facility: Facility) -> bool:
        return any(archive.facility == facility.ae_title for archive in self._settings.archives)


def _stored(facility: Facility) -> sa.Select[Any]:
    return sa.select(_contacts.c.body).where(_contacts.c.ae_title == facility.ae_title)
