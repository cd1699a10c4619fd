"""The sample hospital's settings and records."""

from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from overread.assets import asset
from overread.domain.chart import Chart, Trigger
from overread.extract.json_values import parse_json
from overread.priors.directory import read_directory_file, save_directory
from overread.search.library import Library
from overread.settings import Settings
from overread.settings.model import ModelSettings
from overread.store.bundles import resources_of
from overread.store.charts import read_chart
from overread.store.opening import open_store
from overread.store.port import Resource
from overread.store.triggers import read_triggers

TODAY = date(2026, 3, 2)
OWN_FACILITY = "DEMO_VZOROV"

# A list of what is taken over, so that a setting added later cannot lead the demo to a real system.
_TAKEN_OVER = {*ModelSettings.model_fields, "embeddings", "embedding_model"}
_TAKEN_OVER |= {"language", "log_level", "local_judge", "local_judge_model", "local_judge_english_model"}
_ORDERED = ("ServiceRequest", "Appointment")


class Visit(NamedTuple):
    chart: Chart
    trigger: Trigger


class Sample(NamedTuple):
    visits: list[Visit]
    documents: list[Resource]
    """The AI-written documents, and their sources."""


def demo_settings(site: Settings, data: Path, **own: Any) -> Settings:
    """Of the site's settings, only the model, the embeddings, the language and the log level."""
    taken = {name: getattr(site, name) for name in _TAKEN_OVER & site.model_fields_set}
    usual = {"language": "en", "log_level": "warning"}
    return Settings.model_validate(usual | taken | {"data": data, "own_facility": OWN_FACILITY} | own)


def install_sample(settings: Settings) -> None:
    """Fill the data folder. The orders and bookings stay out of the store, since they come by HL7."""
    assert settings.data is not None
    with closing(open_store(settings)) as store:
        store.load([one for one in _patients() if one["resourceType"] not in _ORDERED] + _documents())
    save_directory(read_directory_file(asset("fhir", "sample", "facilities.csv")), settings.data)
    with closing(Library(settings)) as library:
        library.guidelines.add_sample()


def read_sample(settings: Settings) -> Sample:
    with closing(open_store(settings)) as store:
        visits = [
            Visit(read_chart(store, order.patient, settings.timezone), order.trigger)
            for one in _patients()
            for order in read_triggers(one, store, settings.timezone)
        ]
    return Sample(visits, _documents())


def _patients() -> list[Resource]:
    return [one for path in sorted(asset("fhir", "sample", "patients").glob("*.json")) for one in _read(path)]


def _documents() -> list[Resource]:
    return _read(asset("fhir", "sample", "documents.json"))


def _read(path: Path) -> list[Resource]:
    return resources_of(parse_json(path.read_bytes(), path.name), path.name)
