"""Trying each archive, for ``overread doctor``. No patient is asked for."""

import time
from collections.abc import Iterator

from overread.domain.errors import Unavailable
from overread.pacs.archives import Archives
from overread.pacs.port import ArchiveRefused
from overread.settings.archives import Archive, ArchiveSettings
from overread.store.checkup import Check

_NOBODY = {"PatientID": "OVERREAD-DOCTOR", "StudyInstanceUID": ""}


def check_archives(settings: ArchiveSettings) -> Iterator[Check]:
    archives = Archives(settings)
    if not archives.all:
        yield Check(True, "None is set, so the store's ImagingStudy resources say what is in PACS.")
    for archive in archives.all:
        yield _ask(archives, archive)
        if not archive.identifier_system:
            yield Check(
                True,
                f"{archive.name} has no identifier_system, so only identifiers with no system are asked for.",
            )
        if not archive.own and not archive.csv:
            yield _route(archives, archive)


def _ask(archives: Archives, archive: Archive) -> Check:
    started = time.monotonic()
    try:
        with archives.connected(archive) as connection:
            connection.echo()
            strangers = connection.find("STUDY", _NOBODY).matches
    except (Unavailable, ArchiveRefused) as error:
        return Check(
            False, f"{archive.name}: {error}.", "Mend its entry in archives; see docs/connecting.md."
        )
    if strangers:
        return Check(False, f"{archive.name} ignores the Patient ID in a query.", "Ask its administrator.")
    return Check(True, f"{archive.name} answered a query in {time.monotonic() - started:.1f} s.")


def _route(archives: Archives, partner: Archive) -> Check:
    target = archives.target
    if target is None:
        return Check(
            True, f"{partner.name} is searched, but no PACS of ours is set that Retrieve could fill."
        )
    same_ids = (partner.identifier_system, partner.issuer) == (target.identifier_system, target.issuer)
    if partner.host and target.ae_title and same_ids:
        return Check(
            True, f"For Retrieve, {partner.name} must know {target.ae_title} as a C-MOVE destination."
        )
    return Check(True, f"Retrieve reads from {partner.name} by {'C-GET' if partner.host else 'WADO-RS'}.")
