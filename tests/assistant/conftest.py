import pytest

from tests.support.authority import authority
from tests.support.hospital import TODAY, settings_in
from tests.support.model_server import ModelServer
from tests.support.serving import InProcess


@pytest.fixture(scope="module")
def model():
    with ModelServer({}) as running:
        yield running


@pytest.fixture(scope="module")
def ehr():
    with authority() as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory, ehr):
    smart = {"smart_issuers": [ehr.url], "smart_patients": "id"}
    settings = settings_in(tmp_path_factory.mktemp("assistant"), poll=False, **smart)
    with InProcess(settings, today=TODAY) as running:
        running.service.library.guidelines.add_sample()
        yield running
