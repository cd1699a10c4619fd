"""The store that the settings name."""

from overread.settings import Settings
from overread.store.embedded import EmbeddedStore
from overread.store.port import FhirStore

STORE_FILE = "store.sqlite"


def open_store(settings: Settings) -> FhirStore:
    """The FHIR server if one is set; else the embedded store in the data folder, or in memory without one."""
    if settings.fhir_url:
        from overread.store.rest import RestStore  # httpx2 is slow to import

        return RestStore(settings, settings.data / "scans" if settings.data else None)
    return EmbeddedStore(settings.data / STORE_FILE if settings.data else None)
