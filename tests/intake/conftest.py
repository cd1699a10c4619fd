import pytest

from tests.support.hospital import patient
from tests.support.intake import Feed


@pytest.fixture
def feed(service):
    """With the patients p1 and p2 in the store."""
    service.store.load([patient("p1"), patient("p2")])
    return Feed(service)
