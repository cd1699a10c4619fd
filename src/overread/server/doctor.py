"""Trying everything that the service depends on, and saying what to fix. It shows no patient's data."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing

from overread.domain.errors import OverreadError
from overread.extract.ocr import missing_languages
from overread.intake.checkup import check_feed
from overread.jobs.inbox import Inbox
from overread.judges.entailment import entailments
from overread.judges.model import Models
from overread.pacs.checkup import check_archives
from overread.priors.directory import load_directory
from overread.search.embedding import folder_at_hand
from overread.search.library import Library
from overread.server.sockets import tls_context
from overread.service.runtime import Service
from overread.service.worklist import Filter
from overread.settings import Settings
from overread.store.checkup import Check, check_store

MIN_FREE_BYTES = 500 * 1024 * 1024


def examine(settings: Settings) -> Iterator[tuple[str, Check]]:
    """Each check with its topic. One that fails does not keep the others from running."""
    topics: list[tuple[str, Callable[[Settings], Iterator[Check]], str]] = [
        ("store", lambda settings: iter(check_store(settings)), ""),
        ("feed", _feed, "Mend the setting or the file that it names."),
        ("archives", check_archives, ""),
        ("model", _model, "Check model, model_url and the key."),
        ("local judge", _local_judge, "Check local_judge_model and local_judge_english_model."),
        ("scans", _scans, ""),
        ("guideline", _guideline, "Add it again with `overread guideline add`."),
        ("directory", _directory, "Mend the file, and load it with `overread facilities load`."),
        ("tls", _tls, "Check the tls_* and mllp_tls_* settings."),
        ("data", _data, "Mend the setting or the file that it names."),
    ]
    for topic, checks, fix in topics:
        try:
            yield from ((topic, check) for check in checks(settings))
        except (OverreadError, OSError) as error:
            yield topic, Check(False, str(error), fix)


def _feed(settings: Settings) -> Iterator[Check]:
    with Service(settings.model_copy(update={"model": None, "council": ()})) as service:
        yield from check_feed(service)


def _model(settings: Settings) -> Iterator[Check]:
    with closing(Models(settings)) as models:
        seats = [seat for seat in settings.council if seat.model]
        named = [models.named(seat.model or "", url=seat.url, key_env=seat.key_env) for seat in seats]
        found = list(dict.fromkeys(filter(None, [models.default(), *named])))
        if not found:
            yield Check(True, "No model is set, so the built-in judge works alone.")
        for model in found:
            yield Check(True, f"{model.identity.name} answered in {model.ping().seconds:.1f} s.")


def _local_judge(settings: Settings) -> Iterator[Check]:
    """It fetches nothing: a site that reviews no documents needs neither model."""
    if entailments(settings) is None:
        cause = "the `semantic` extra is not installed" if settings.local_judge else "local_judge is false"
        yield Check(True, f"The local judge of documents is off: {cause}.")
        return
    for model in (settings.local_judge_model, settings.local_judge_english_model):
        where = "is on this machine" if folder_at_hand(model) else "will be fetched when a document needs it"
        yield Check(True, f"{model} {where}.")


def _scans(_settings: Settings) -> Iterator[Check]:
    if missing_languages():
        yield Check(
            True, "Scans go to a person. To have them read, install tesseract-ocr and tesseract-ocr-ces."
        )
    else:
        yield Check(True, "Tesseract reads scans in Czech and English.")


def _guideline(settings: Settings) -> Iterator[Check]:
    with closing(Library(settings)) as library:
        guidelines = library.guidelines.list()
        if not guidelines:
            yield Check(True, "None is indexed, so verdicts cite none; `overread guideline add` adds one.")
        for guideline in guidelines:
            sample = " It is the sample, and not for clinical use." if guideline.sample else ""
            yield Check(True, f"{guideline.title} is indexed, {guideline.pages} pages.{sample}")
        # Loading the embedding model takes long, and with neither of these nothing uses it.
        yield Check(True, f"Search is {library.check() if guidelines or settings.model else library.mode()}.")


def _directory(settings: Settings) -> Iterator[Check]:
    directory = load_directory(settings)
    if directory.facilities:
        yield Check(True, f"The facility directory has {len(directory.facilities):,} facilities.")
    else:
        yield Check(True, "None is loaded, so every place is unknown; `overread facilities load` adds one.")
    if settings.own_facility and not directory.get(settings.own_facility):
        yield Check(False, "own_facility is not in the directory.", "Set it to our AE title as listed there.")
    for archive in settings.archives:
        if archive.facility and directory.facilities and not directory.get(archive.facility):
            advice = "Give the archive's facility as the directory lists its AE title."
            yield Check(False, f"The partner {archive.facility} is not in the directory.", advice)


def _tls(settings: Settings) -> Iterator[Check]:
    if tls_context(settings.tls_cert, settings.tls_key):
        yield Check(True, "The HTTPS certificate and its key load.")
    if tls_context(settings.mllp_tls_cert, settings.mllp_tls_key, settings.mllp_tls_client_ca):
        yield Check(True, "The MLLP certificate and its key load.")


def _data(settings: Settings) -> Iterator[Check]:
    assert settings.data is not None
    with Service(settings) as service:
        yield Check(True, f"Overread's database ({service.database.engine.name}) opens.")
        if (free := shutil.disk_usage(settings.data).free) < MIN_FREE_BYTES:
            yield Check(False, f"Only {free // 2**20} MB are free.", "Make room: a full disk refuses orders.")
        yield from _keys(service)
        yield from _backlog(service)
        yield _ledger(service)
        yield from _feed_losses(service)


def _keys(service: Service) -> Iterator[Check]:
    assert service.settings.data is not None
    private = service.settings.data / "keys" / "signing.pem"
    if not private.exists():
        yield Check(True, "There is no signing key; the next record makes one.")
        return
    service.ledger.signing_key.current()
    yield Check(
        True, f"The signing key loads; {len(service.ledger.public_keys())} public keys verify records."
    )
    if os.name == "posix" and private.stat().st_mode & 0o077:
        yield Check(False, f"Other users may read {private}.", f"Run `chmod 600 {private}`.")


def _ledger(service: Service) -> Check:
    service.backup_recovery.ensure()
    if damaged := service.backup_recovery.verify_open_cases():
        return Check(
            False,
            f"{damaged:,} open cases have records that the store has lost, or that no known key has signed.",
            "Restore the newest backup of the store, or keys/*.pub.pem; `overread ledger verify` names the "
            "records. Failing that, a Collector must go through those cases.",
        )
    return Check(True, "The records of every open case verify.")


def _feed_losses(service: Service) -> Iterator[Check]:
    if lacking := service.backup_recovery.cases_lacking_messages():
        yield Check(
            False,
            f"{lacking:,} open cases rest on HL7 messages that the database has lost.",
            "Have the messages sent again, or load them with `overread load`. Failing that, a Collector must "
            "go through those cases.",
        )


def _backlog(service: Service) -> Iterator[Check]:
    depth = Inbox(service).depth()
    if refused := service.ledger.outbox.refused(1):
        what = f"The store refuses {service.ledger.outbox.count(refused=True):,} writes: {refused[0].cause}."
        yield Check(False, what, "Mend the cause. They are kept, and tried again within ten minutes.")
    elif stuck := depth["outbox"]:
        fix = "A running service delivers them once the store takes them; its log gives the cause."
        yield Check(False, f"{stuck:,} writes have not reached the store.", fix)
    else:
        yield Check(True, "The outbox is empty.")
    if failed := service.worklist.counts(Filter(states=["failed"])).get("failed"):
        yield Check(
            False, f"{failed:,} cases have failed.", "Mend the cause; run `overread events retry --all`."
        )
    if depth["failed"]:
        yield Check(
            False, f"{depth['failed']:,} events have failed.", "See `overread events list --problems`."
        )
