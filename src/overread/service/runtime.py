"""The parts of a running Overread, put together from the settings."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Self

from overread.db.database import Database
from overread.documents.review import DocumentReviewer
from overread.domain.errors import BadInput
from overread.judges.model import Models
from overread.ledger.ledger import Ledger
from overread.pacs.archives import Archives
from overread.priors.review import PriorsReviewer
from overread.search.library import Library
from overread.service.actions import Actions
from overread.service.backup_recovery import BackupRecovery
from overread.service.case_records import CaseRecords, Reviewed
from overread.service.contacts import Contacts
from overread.service.documents import DocumentCases
from overread.service.identities import Identities
from overread.service.priors import PriorsCases
from overread.service.requests import ImageRequests
from overread.service.retrievals import Retrievals
from overread.service.setup.in_force import Chosen, InForce
from overread.settings import Settings
from overread.store.feed.chart import FeedChart
from overread.store.feed.joined import JoinedStore
from overread.store.opening import open_store


class Service:
    """Safe to share between threads, and to open from several processes on one data folder."""

    def __init__(self, settings: Settings, *, today: date | None = None) -> None:
        if settings.data is None:
            raise BadInput("name a data folder with --data")
        self.settings = settings
        with ExitStack() as opened:
            url = settings.database_url and settings.database_url.get_secret_value()
            self.database = Database(settings.data, url or None)
            opened.callback(self.database.close)
            self.feed = FeedChart(self.database, settings.hl7_authorities)
            self.store = JoinedStore(open_store(settings), self.feed, remote=bool(settings.fhir_url))
            self.identities = Identities(self.store, self.feed)
            opened.callback(self.store.close)
            self.library = Library(settings)
            opened.callback(self.library.close)
            self.models = Models(settings)
            opened.callback(self.models.close)
            self.ledger = Ledger(self.store, self.database, settings.data / "keys", settings.timezone)
            self.case_records = CaseRecords(settings, self.database, self.ledger, today)
            self.worklist = self.case_records.worklist
            self.backup_recovery = BackupRecovery(self.database, self.case_records)
            self.contacts = Contacts(settings, self.database)
            self.requests = ImageRequests(settings, self.case_records, self.contacts)
            reviewer = PriorsReviewer.of(settings, self.library, self.models.default())
            self.archives = Archives(settings)
            self.retrievals = Retrievals(self.archives, self.case_records)
            self.priors = PriorsCases(settings, self.case_records, reviewer, self.requests, self.archives)
            self.actions = Actions(
                settings,
                self.case_records,
                self.priors,
                lambda: self.documents,
                self.requests,
                self.retrievals,
            )
            self.setup = InForce(settings, self.database, self.library.guidelines, self._take_up)
            self.setup.follow()
            self._opened = opened.pop_all()

    def _take_up(self, chosen: Chosen) -> None:
        """Each part is replaced whole, so a review under way ends with the judges that it began with."""
        settings, models = chosen.settings, self.models.reconfigured(chosen.settings, chosen.accounts)
        account = chosen.accounts.get(settings.model or "")
        self.priors.take_up(chosen.policy, models.default(), account and (settings.model, account.url))
        self.settings, self.models = settings, models
        if "documents" in vars(self):
            reviewer = self.documents.reviewer.reseated(settings, models)
            self.documents = DocumentCases(settings, self.case_records, reviewer)

    @cached_property
    def documents(self) -> DocumentCases:
        return DocumentCases(
            self.settings, self.case_records, DocumentReviewer(self.settings, self.models, self.library)
        )

    def review(self, case_id: str) -> Reviewed:
        """Review a case now. It can be repeated safely: an unchanged case calls no judge and writes nothing.

        ``NotFound``: its patient or document is not in the store. ``Unavailable``: the store is away.
        """
        self.backup_recovery.ensure()
        self.setup.follow()
        case = self.case_records.load(case_id)
        if case.row.state == "cancelled" or case.row.patient is None:
            return Reviewed(case)
        if case.row.kind == "document":
            return self.documents.review(case)
        reviewed = self.priors.review(case)
        return replace(reviewed, case=self.requests.note_reports(reviewed.case, self.priors.chart))

    def close(self) -> None:
        self.case_records.closed = True
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
