import pytest

from tests.support.hospital import patient, report
from tests.support.intake import Feed


@pytest.fixture
def feed(service):
    """With the patients p1 and p2 in the store, each with a report that names no prior."""
    service.store.load([patient("p1"), patient("p2")])
    service.store.load([report(f"quiet-{who}", "Bez obtíží.", subject=who) for who in ("p1", "p2")])
    return Feed(service)
