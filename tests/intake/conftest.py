import pytest

from tests.support.hospital import patient
from tests.support.intake import Feed, quiet
from tests.support.iris_standin import IrisStandIn


@pytest.fixture
def feed(service):
    """With the patients p1 and p2 in the store, each with a report that names no prior."""
    service.store.load([*quiet("p1"), *quiet("p2")])
    return Feed(service)


@pytest.fixture
def iris():
    with IrisStandIn() as standin:
        standin.put(patient())
        yield standin


@pytest.fixture
def beside_a_server(feed):
    """Orders then wait for a patient whom the store lacks, and announced reports are the store's to hold."""
    feed.service.store.remote = True
