"""Fetching a partner's study for a case. Its request and its end are records of the ledger."""

from typing import TYPE_CHECKING

from overread.domain.actions import Retrieval
from overread.domain.errors import BadInput
from overread.ledger.basic import Entry
from overread.ledger.records import Draft
from overread.pacs.archives import Archives
from overread.priors.state import ActivePrior
from overread.service.case_records import Case, CaseRecords, queued
from overread.service.refusals import Refusal
from overread.store.patients import read_patient

if TYPE_CHECKING:
    from overread.pacs.retrieval import Progress


def newest_retrievals(case: Case) -> dict[str, tuple[Entry, Retrieval]]:
    """The last word on each study, by its UID."""
    bodies = ((entry, entry.record.body) for entry in case.chain.entries)
    return {body.study: (entry, body) for entry, body in bodies if isinstance(body, Retrieval)}


def under_way(case: Case) -> dict[str, Retrieval]:
    """The requests that have not ended, by their records."""
    return {entry.id: body for entry, body in newest_retrievals(case).values() if body.outcome == "requested"}


class Retrievals:
    def __init__(self, archives: Archives, case_records: CaseRecords) -> None:
        self._archives = archives
        self._records = case_records

    def offered(self, prior: ActivePrior) -> Retrieval | None:
        """The request for this prior, if it can be fetched."""
        candidate = prior.candidate
        reachable = self._archives.target and self._archives.partner(candidate.facility)
        study = next((source.reference for source in candidate.sources if source.kind == "archive"), None)
        if prior.in_pacs or not (reachable and candidate.facility and study):
            return None
        return Retrieval(prior=candidate, facility=candidate.facility, study=study.removeprefix("urn:oid:"))

    def request(self, case: Case, prior: str) -> Retrieval:
        active = case.prior(prior)
        if (wanted := self.offered(active)) is None:
            raise Refusal("already_in_pacs" if active.in_pacs else "not_retrievable", "prior")
        return wanted

    def request_automatic(self, case: Case) -> Case:
        """For partners whom the site has named. A study is asked for once: a person sees a failure."""

        def write(case: Case) -> Case:
            priors = case.active.priors.priors if case.active.priors else ()
            drafts = [
                Draft(wanted, note="retrieve_automatically")
                for prior in priors
                if prior.missing
                and (wanted := self.offered(prior))
                and wanted.study not in newest_retrievals(case)
                if (partner := self._archives.partner(wanted.facility)) and partner.retrieve_automatically
            ]
            return self._records.append(case, drafts) if drafts else case

        return self._records.insist(case, write)

    def fetch(self, case: Case, request: Retrieval, progress: "Progress") -> int:
        """Give the number of instances. ``Unavailable`` is worth another try."""
        from overread.pacs.retrieval import retrieve  # a site without archives never imports pydicom

        source, target = self._archives.partner(request.facility), self._archives.target
        if not self._records.is_open(case.row):
            raise BadInput("the case was cancelled or has closed")
        if source is None or target is None:
            raise BadInput("its archive is no longer in the settings")
        patient = read_patient(self._records.ledger.store, case.row.patient or "")
        return retrieve(self._archives, source, target, patient, request.study, progress)

    def end(self, case_id: str, record: str, *, instances: int = 0, cause: str = "") -> None:
        """Record how a request ended, once, and have the case reviewed against what our PACS now holds."""

        def write(case: Case) -> Case:
            if (request := under_way(case).get(record)) is None:
                return case
            said = {"outcome": "failed" if cause else "fetched", "instances": instances, "cause": cause}
            return self._records.append(case, [Draft(request.model_copy(update=said))], change=queued)

        self._records.insist(self._records.load(case_id), write)
