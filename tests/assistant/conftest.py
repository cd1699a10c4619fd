import pytest

from tests.support.hospital import TODAY, settings_in
from tests.support.model_server import ModelServer
from tests.support.serving import InProcess


@pytest.fixture(scope="module")
def model():
    with ModelServer({}) as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with InProcess(settings_in(tmp_path_factory.mktemp("assistant"), poll=False), today=TODAY) as running:
        running.service.library.guidelines.add_sample()
        yield running
