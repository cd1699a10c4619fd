"""Reviewing the triggers of FHIR bundles, outside the queue."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from overread.domain.chart import Patient
from overread.domain.errors import BadInput, NotFound, StoreRefused
from overread.domain.priors import PriorsReview
from overread.domain.standing import Standing
from overread.domain.values import Language
from overread.judges.model import Models
from overread.pacs.archives import Archives
from overread.pacs.charts import with_holdings
from overread.priors.directory import load_directory
from overread.priors.reading import Reusable
from overread.priors.result import priors_result
from overread.priors.review import PriorsReviewer
from overread.priors.state import ActivePrior, as_judged, priors_standing
from overread.search.library import Library
from overread.settings import Settings
from overread.store.bundles import resources_of
from overread.store.charts import read_chart
from overread.store.embedded import EmbeddedStore
from overread.store.overwriting import refuse_taking_from_others
from overread.store.patients import read_patient
from overread.store.port import FhirStore, Resource
from overread.store.triggers import Order, read_triggers

if TYPE_CHECKING:
    from overread.service.runtime import Service


@dataclass(frozen=True)
class BundleReview:
    """One trigger's review."""

    patient: Patient
    review: PriorsReview
    priors: Sequence[ActivePrior]
    standing: Standing
    cached: bool = False
    case: str | None = None
    """Its id, where it was kept."""

    def result(self, language: Language) -> dict[str, Any]:
        """As ``overread review priors --json`` prints it."""
        shown = priors_result(
            self.patient.reference,
            self.review,
            self.priors,
            self.standing,
            language=language,
            cached=self.cached,
        )
        return shown | {"case": self.case}


ReviewBundle = Callable[[Any, str], Iterator[BundleReview | BadInput]]
"""Takes a bundle and its name. A trigger that cannot be reviewed gives its error; the others still run."""


@contextmanager
def reviewing_bundles(settings: Settings) -> Iterator[ReviewBundle]:
    """With a data folder, bundles go into its store and results into the ledger. Without, nothing is kept."""
    directory = load_directory(settings)  # a bad file is the run's fault, not each trigger's
    if settings.data is not None:
        from overread.service.runtime import Service  # the ledger's libraries are slow to import

        with Service(settings) as service:
            yield partial(_kept, service)
    else:
        with closing(Library(settings)) as library, closing(Models(settings)) as models:
            reviewer = PriorsReviewer.of(settings, library, models.default())
            yield partial(_unkept, replace(reviewer, directory=directory), Archives(settings))


def review_apart(service: "Service", bundle: Any, name: str) -> list[BundleReview | BadInput]:
    """With the service's judges and guidelines, and nothing of its patients: no store, ledger or archive."""
    no_archives = Archives(service.settings.model_copy(update={"archives": ()}))
    outcomes = list(_unkept(service.priors.reviewer, no_archives, bundle, name))
    for patient in {one.patient.reference for one in outcomes if isinstance(one, BundleReview)}:
        service.library.forget_reports(patient)
    return outcomes


def _unkept(
    reviewer: PriorsReviewer, archives: Archives, bundle: Any, name: str
) -> Iterator[BundleReview | BadInput]:
    known: dict[str, Reusable] = {}

    def review(order: Order) -> BundleReview:
        chart = read_chart(store, order.patient, reviewer.settings.timezone)
        chart = with_holdings(chart, archives.holdings(chart.patient))
        outcome = reviewer.review(order.trigger, chart, cache=lambda _keys: known)
        known.update((item.key, item.result) for item in outcome.fresh if not item.fallback)
        priors = as_judged(outcome.review)
        return BundleReview(
            chart.patient, outcome.review, priors, priors_standing(outcome.review, priors), outcome.cached
        )

    # A store for each bundle: two of them may well call different people Patient/1.
    with closing(EmbeddedStore(None)) as store:
        yield from _each_trigger(bundle, name, store, store.load, reviewer, review)


def _kept(service: "Service", bundle: Any, name: str) -> Iterator[BundleReview | BadInput]:
    def review(order: Order) -> BundleReview:
        patient = read_patient(service.store, order.patient)
        row = service.priors.open(patient, order.trigger)
        assert row is not None
        reviewed = service.review(row.id)
        active = reviewed.case.active.priors
        if active is None:
            raise BadInput("it was cancelled during its review")
        return BundleReview(patient, active.review, active.priors, active.standing, reviewed.cached, row.id)

    def load(resources: Sequence[Resource]) -> None:
        # A hospital's own server is never written to by a review: there the bundle only names the triggers.
        if not service.settings.fhir_url:
            refuse_taking_from_others(service.store, resources)
            service.store.load(resources)

    service.backup_recovery.ensure()
    yield from _each_trigger(bundle, name, service.store, load, service.priors.reviewer, review)


def _each_trigger(
    bundle: Any,
    name: str,
    store: FhirStore,
    load: Callable[[Sequence[Resource]], None],
    reviewer: PriorsReviewer,
    review: Callable[[Order], BundleReview],
) -> Iterator[BundleReview | BadInput]:
    settings = reviewer.settings
    try:
        resources = resources_of(bundle, name)
        load(resources)
    except (BadInput, StoreRefused) as error:
        yield _named(error, name)
        return
    for resource in resources:
        try:
            orders = read_triggers(resource, store, settings.timezone, settings.mdt_types)
        except (BadInput, NotFound) as error:
            yield _named(error, name)
            continue
        for order in (order for order in orders if not order.trigger.cancelled):
            try:
                yield _named(order.problem, name) if order.problem else review(order)
            except (BadInput, NotFound, StoreRefused) as error:
                yield _named(error, f"{name}: {order.trigger.reference}")


def _named(error: Exception, name: str) -> BadInput:
    return BadInput(str(error) if str(error).startswith(name) else f"{name}: {error}")
