"""What there is to say about a patient, from the worklist and stored reviews. No judge is asked."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from starlette.exceptions import HTTPException

from overread.domain.chart import Trigger
from overread.domain.dates import PartialDate
from overread.domain.errors import BadInput, NotFound, StoreRefused, Unavailable
from overread.domain.priors import Candidate
from overread.domain.values import Wording
from overread.language.exams import repeats
from overread.language.phrases import Phrases
from overread.priors.candidates import reading_of
from overread.priors.directory import Directory, load_directory
from overread.priors.state import name_prior
from overread.service.ehrs import shares_ids
from overread.service.queries import Queries
from overread.service.runtime import Service
from overread.service.worklist import CaseRow, Filter
from overread.settings import Settings
from overread.store import fields
from overread.web.access import Principal
from overread.web.cds.messages import HookCall

# After this long without the store's word on merges, what the worklist has under the EHR's own id is enough.
PATIENCE_SECONDS = 0.3
GIVE_UP_SECONDS = 3.0
_CACHED_REVIEWS = 256
_STORE_THREADS = 16

_phrases, _priors_phrases = Phrases("cds"), Phrases("priors")
_T = TypeVar("_T")


class Advice(NamedTuple):
    topic: Literal["missing-priors", "repeated-exam"]
    row: CaseRow
    summary: Wording
    lines: list[Wording]


def has_own_ids(settings: Settings, call: HookCall) -> bool:
    if call.fhir_server:
        return not shares_ids(settings, call.fhir_server)
    return settings.smart_patients == "identifier"


class Adviser:
    def __init__(self, service: Service) -> None:
        self._service, self._queries = service, Queries(service)
        # The store's client retries for much longer than a clinician waits, so it runs beside the request.
        self._threads = ThreadPoolExecutor(_STORE_THREADS, "cds")
        self._known_exams = lru_cache(_CACHED_REVIEWS)(self._read_exams)

    def advise(self, call: HookCall, who: Principal) -> list[Advice]:
        """``Unavailable`` where the store does not answer: "no cards" always means that we have looked."""
        rows = self._open_cases(call, who)
        advice = list(_stored_advice(rows, load_directory(self._service.settings)))
        if rows and call.hook == "order-select" and (drafts := list(self._drafts(call, rows))):
            advice = self._soon(self._threads.submit(self._repeated, drafts, rows, who)) + advice
        return advice

    def _open_cases(self, call: HookCall, who: Principal) -> list[CaseRow]:
        reference = f"Patient/{call.context.patient_id.removeprefix('Patient/')}"
        if fields.relative(reference) != reference:
            raise BadInput("context.patientId is not a FHIR id")
        if has_own_ids(self._service.settings, call):
            return self._rows(self._soon(self._threads.submit(self._numbered, call, reference)), who)
        if who.patients is not None and reference not in who.patients:
            return []
        merges = self._threads.submit(self._merged, reference)
        wait([merges], PATIENCE_SECONDS)
        if not merges.done() or isinstance(merges.exception(), Unavailable | StoreRefused):
            rows = self._rows((reference,), who)
            if any(_stored_advice(rows, Directory())):
                merges.cancel()
                return rows
        return self._rows(self._soon(merges), who)

    def _merged(self, reference: str) -> tuple[str, ...]:
        try:
            return self._queries.patient(reference).references
        except NotFound:
            return ()

    def _numbered(self, call: HookCall, reference: str) -> tuple[str, ...]:
        """The EHR is another FHIR server, where the same id is somebody else."""
        given = (call.prefetch or {}).get("patient")
        if not isinstance(given, dict) or fields.reference_to(given) != reference:
            raise HTTPException(
                412,
                "this EHR is not Overread's FHIR store, so prefetch.patient must hold the Patient that "
                "context.patientId names; if their ids are the same, see smart_patients",
            )
        patient = self._queries.patient_numbered([one for one in fields.identifiers(given) if one.system])
        return patient.references if patient else ()

    def _rows(self, patients: Sequence[str], who: Principal) -> list[CaseRow]:
        where = Filter(patients=patients, kinds=("exam", "mdt"), open_on=self._queries.open_since())
        return [row for row in self._queries.rows(who, where) if self._queries.is_open(row) and row.standing]

    def _drafts(self, call: HookCall, rows: Sequence[CaseRow]) -> Iterator[Trigger]:
        """The selected imaging orders of this patient, but for those that have a case and so a verdict."""
        context = call.context
        patient = f"Patient/{context.patient_id.removeprefix('Patient/')}"
        selected = None if context.selections is None else set(map(fields.tail, context.selections))
        reviewed = {(row.reference, row.title) for row in rows}
        for draft in fields.objects(context.draft_orders, "entry.resource"):
            if (
                draft.get("resourceType") != "ServiceRequest"
                or fields.string(draft, "status") not in ("", "draft", "active")
                or (selected is not None and fields.reference_to(draft) not in selected)
                or any(each != patient for each in fields.references(draft, "subject", "Patient"))
            ):
                continue
            # Without its reasons, reading it asks nothing of the store.
            plain = draft | {"status": "active", "subject": {"reference": patient}, "reasonReference": []}
            for trigger in self._queries.orders_in(plain):
                if not trigger.cancelled and (trigger.reference, trigger.description) not in reviewed:
                    yield trigger

    def _repeated(self, drafts: Sequence[Trigger], rows: Sequence[CaseRow], who: Principal) -> list[Advice]:
        known = {exam.id: (exam, row) for row in rows for exam in self._known_exams(who, row.id, row.head)}
        advice = []
        for draft in drafts:
            day = (draft.date or PartialDate(self._queries.today().isoformat())).latest
            done = [
                (exam, row)
                for exam, row in known.values()
                if exam.date
                and 0 <= (day - exam.date.earliest).days <= self._service.settings.repeat_days
                and repeats(reading_of(draft), reading_of(exam))
            ]
            if done:
                lines = [_priors_phrases.both("repeat", prior=name_prior(exam)) for exam, _ in done]
                order = _phrases.both("for_draft", exam=draft.description)
                summary = _phrases.both("draft_repeats", prior=name_prior(done[0][0]))
                advice.append(Advice("repeated-exam", done[0][1], summary, [order, *lines]))
        return advice

    def _read_exams(self, who: Principal, case: str, _head: str | None) -> tuple[Candidate, ...]:
        """``_head`` is for the cache, which then never holds an older review."""
        priors = self._queries.inspect(who, case).active.priors
        return priors.review.candidates if priors else ()

    def _soon(self, future: Future[_T]) -> _T:
        try:
            return future.result(GIVE_UP_SECONDS)
        except TimeoutError:
            future.cancel()
            raise Unavailable("the FHIR store did not answer in time") from None


def _stored_advice(rows: Sequence[CaseRow], directory: Directory) -> Iterator[Advice]:
    """Soonest case first. One that lacks only priors already named says nothing more."""
    named: set[str] = set()
    for row in rows:
        day = row.day or _priors_phrases.both("no_date")
        heading = _phrases.both(f"for_{row.kind}", exam=row.title, date=day)
        if not named.issuperset(prior.id for prior in row.missing):
            named.update(prior.id for prior in row.missing)
            lines = [
                _phrases.both(
                    "requested" if prior.requested else "not_requested",
                    prior=prior.name,
                    place=_facility_name(prior.facility, directory),
                )
                for prior in row.missing
            ]
            phrase = "missing_one" if len(lines) == 1 else "missing_many"
            summary = _phrases.both(phrase, prior=row.missing[0].name, count=len(lines))
            yield Advice("missing-priors", row, summary, [heading, *lines])
        still_open = row.standing.open if row.standing else ()
        if lines := [item.text for item in still_open if item.kind == "repeat"]:
            # Beside a draft, "the order" would be read as the draft.
            summary = _phrases.both("placed_repeats", exam=row.title, date=day)
            yield Advice("repeated-exam", row, summary, [heading, *lines])


def _facility_name(ae_title: str | None, directory: Directory) -> str | Wording:
    if ae_title is None:
        return _phrases.both("place_unknown")
    facility = directory.get(ae_title)
    return facility.name if facility else ae_title
