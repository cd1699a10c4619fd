import gc
import os
import socket

import certifi
import httpx2
import pytest
from hypothesis import HealthCheck, settings

from tests.support.certificates import self_signed
from tests.support.patience import PATIENCE

# A test process holds every library at once, and Python's usual thresholds would walk them all too often.
gc.set_threshold(50_000)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def no_site_settings():
    """A developer's own settings must never point a test at a real store or a paid model."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("OVERREAD_") and not name.startswith("OVERREAD_TEST_"):
                patch.delenv(name)
        patch.setenv("OVERREAD_CONFIG", os.devnull)
        # Loading a local model costs seconds; the tests that are about one switch it on.
        patch.setenv("OVERREAD_LOCAL_JUDGE", "false")
        patch.setenv("OVERREAD_EMBEDDINGS", "false")
        yield


@pytest.fixture(autouse=True, scope="session")
def public_authorities(tmp_path_factory):
    """Each HTTP client would spend 0.1 s on reading them. A test that needs them sets what this gives."""
    name, nobody = "SSL_CERT_FILE", str(self_signed(tmp_path_factory.mktemp("trust") / "nobody.pem"))
    real = {name: os.environ.get(name) or certifi.where()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(name, nobody)
        patch.setattr(certifi, "where", lambda: nobody)
        yield real


@pytest.fixture(autouse=True, scope="session")
def patient_deadlines():
    """A crowded machine must not pass for a server that is away. A test of a deadline sets its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(httpx2._config.DEFAULT_TIMEOUT_CONFIG, "read", PATIENCE)
        for deadline in (
            "documents.terminology_server.TIMEOUT_SECONDS",
            "intake.notifications.ANSWER_SECONDS",
            "service.queries._AWAIT_SECONDS",
            "web.cds.advice.GIVE_UP_SECONDS",
            "web.oauth.TIMEOUT_SECONDS",
        ):
            patch.setattr(f"overread.{deadline}", PATIENCE)
        yield


@pytest.fixture
def closed_port():
    """A loopback port that this test holds and nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def service(tmp_path):
    """A service over an empty data folder, with the built-in judge and a small facility directory."""
    from tests.support.hospital import service_in

    with service_in(tmp_path) as opened:
        yield opened


def pytest_collection_modifyitems(items):
    """The long files first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("trust", "server", "browser", "search"))
