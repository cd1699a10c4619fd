"""The doctor's summary of a case: which priors are ready, on their way, or not to be had."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple
from urllib.parse import quote

from overread.domain.chart import Study
from overread.domain.errors import NotFound, StoreRefused, Unavailable
from overread.domain.values import Wording
from overread.language.phrases import Phrases
from overread.ledger.composition import Line, Section, StoredVersion, store_version
from overread.priors.directory import load_directory
from overread.priors.state import ActivePrior, name_prior
from overread.service.case_records import Case
from overread.service.open_requests import Wanted, wanted
from overread.service.runtime import Service
from overread.store.exams import read_study
from overread.store.patients import read_patient

logger = logging.getLogger(__name__)

Shelf = Literal["ready", "on-the-way", "not-asked", "unobtainable", "undecided", "not-needed"]
SHELVES: tuple[Shelf, ...] = ("ready", "on-the-way", "not-asked", "unobtainable", "undecided", "not-needed")

_phrases = Phrases("summary")


class Shown(NamedTuple):
    prior: ActivePrior
    request: Wanted | None
    """What is still wanted of it: its images, or else its report."""
    why_not: str
    """A Collector's reason, where it cannot be had."""
    viewer: str | None


@dataclass(frozen=True)
class Summary:
    case: Case
    shelves: dict[Shelf, list[Shown]]
    stored: StoredVersion | None
    """None where the store would not take it."""

    @property
    def unread(self) -> list[Wording]:
        """What is open and about no listed prior. While there is any, a prior may be lacking."""
        listed = {one.prior.candidate.id for shelf in self.shelves.values() for one in shelf}
        items = self.case.active.standing.open if self.case.active.standing else ()
        return list(dict.fromkeys(item.text for item in items if item.subject not in listed))


def summarise(service: Service, case: Case) -> Summary:
    """Each summary that is shown is in the store: one that differs from the last is its next version."""
    priors = case.active.priors
    if priors is None:
        raise NotFound("only a reviewed exam or tumour board has a summary")
    asked = {} if case.active.cancelled else {one.item: one for one in wanted(case.chain, case.active)}
    if unasked := {item for item, one in asked.items() if not one.asked}:
        others = service.case_records.open_requests.elsewhere(case.id).items()
        asked |= {item: one.wanted for item, one in others if item in unasked and not one.received}
    notes = {entry.id: entry.record.note for entry in case.chain.entries}
    links = _viewer_links(service, case, priors.priors)
    shelves: dict[Shelf, list[Shown]] = {shelf: [] for shelf in SHELVES}
    for prior in priors.priors:
        name = prior.candidate.id
        request = asked.get(name) or asked.get(f"report:{prior.candidate.study}")
        shelf = _shelf(prior, asked.get(name))
        settled = [one for one, body in priors.settlements_of(name).items() if body.outcome == "unobtainable"]
        viewer = links.get(prior.candidate.study)
        shelves[shelf].append(Shown(prior, request, notes[settled[-1]] if settled else "", viewer))
    return Summary(case, shelves, _store(service, case, shelves))


def _shelf(prior: ActivePrior, request: Wanted | None) -> Shelf:
    if prior.label != "relevant":
        doubted = prior.label == "uncertain" or prior.contested or prior.dispute or prior.objected_to
        return "undecided" if doubted and prior.settled != "same-as" else "not-needed"
    if prior.in_pacs or prior.settled in ("received", "same-as"):
        return "ready"
    if prior.settled:
        return "unobtainable"
    return "on-the-way" if request and request.asked else "not-asked"


def _viewer_links(service: Service, case: Case, priors: Sequence[ActivePrior]) -> dict[str | None, str]:
    """By study. One that lacks something which the site's template needs has none."""
    settings, store = service.settings, service.store
    held = [one.candidate.study for one in priors if one.in_pacs and one.candidate.study]
    if not (settings.viewer_url and held):
        return {}
    patient = read_patient(store, case.row.patient or "")
    system = next((one.identifier_system for one in settings.archives if one.own), None)
    number = next((one.value for one in patient.identifiers if system in (None, one.system)), None)
    stored = store.search("ImagingStudy", {"patient": ",".join(patient.references)})
    studies = {one.reference: one for each in stored if (one := read_study(each, settings.timezone))}
    links: dict[str | None, str] = {}
    for reference in held:
        # Only our PACS lists one that is named by its UID.
        uid = reference.removeprefix("urn:oid:") if reference.startswith("urn:oid:") else None
        study = studies.get(reference) or Study(reference=reference, uid=uid)
        known = {"study_uid": study.uid, "accession": study.accession, "patient_id": number}
        with suppress(KeyError):
            blanks = {name: quote(value, safe="") for name, value in known.items() if value}
            links[reference] = settings.viewer_url.format_map(blanks)
    return links


def _store(service: Service, case: Case, shelves: dict[Shelf, list[Shown]]) -> StoredVersion | None:
    language, row, directory = service.settings.language, case.row, load_directory(service.settings)
    assert case.active.standing is not None

    def line(shown: Shown) -> Line:
        candidate = shown.prior.candidate
        facility = directory.get(candidate.facility or "")
        kinds = dict.fromkeys(source.kind for source in candidate.sources)
        words = [
            name_prior(candidate)[language],
            facility.name if facility else candidate.facility or candidate.place or "",
            ", ".join(_phrases.say(language, f"from_{kind}") for kind in kinds),
            *candidate.sentences[:1],
            shown.why_not,
            _phrases.say(language, "disputed") if shown.prior.dispute else "",
        ]
        named = (candidate.study, *(source.reference for source in candidate.sources))
        return Line(
            " · ".join(filter(None, words)), [one for one in named if one and "/" in one], shown.viewer
        )

    state = "cancelled" if case.active.cancelled else case.active.standing.state
    heading = f"{row.title} {row.day or ''}: {_phrases.say(language, state)}"
    sections = [Section(heading, [Line(case.active.standing.reason[language], [], None)])]
    sections += [
        Section(_phrases.say(language, shelf), list(map(line, shown)))
        for shelf, shown in shelves.items()
        if shown
    ]
    now, title = datetime.now(service.settings.timezone), _phrases.say(language, "title")
    try:
        return store_version(service.store, case.id, row.patient or "", title, language, sections, now)
    except (StoreRefused, Unavailable) as error:
        logger.warning("the summary of case %s is not stored: %s", case.id, error)
        return None
