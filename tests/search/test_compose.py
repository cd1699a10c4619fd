"""docker-compose.iris.yml as Compose itself reads it. No container is started."""

import json
import os
import subprocess

import pytest

from overread.search.iris import CONNECTIONS
from overread.settings import Settings, load_settings
from tests.support import needs

PASSWORDS = {"IRIS_ADMIN_PASSWORD": "first-secret", "IRIS_CLIENT_PASSWORD": "second-secret"}


def config(variables):
    command = [needs.program("docker-compose"), "--env-file", os.devnull, "-f", "docker-compose.iris.yml"]
    return subprocess.run(
        [*command, "config", "--format", "json"],
        cwd=needs.ROOT,
        env={"PATH": os.environ["PATH"]} | variables,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(scope="module")
def services():
    result = config(PASSWORDS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("name", PASSWORDS)
def test_there_is_no_default_password(name):
    result = config(PASSWORDS | {name: ""})
    assert result.returncode != 0
    assert name in result.stderr


def test_ports_are_on_loopback_and_iris_sees_few_cores(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }
    assert services["iris"]["cpuset"] == "0-1"


def test_overread_is_given_real_settings_and_not_the_administrators_password(services, monkeypatch):
    environment = services["overread"]["environment"]
    for name, value in environment.items():
        assert name.removeprefix("OVERREAD_").lower() in Settings.model_fields
        monkeypatch.setenv(name, value)
    settings = load_settings()
    assert settings.fhir_connections + CONNECTIONS < 8
    assert settings.fhir_password.get_secret_value() == "second-secret"
    assert "first-secret" not in environment.values()


@pytest.mark.parametrize(("said", "ready"), [("OVERREAD-SET-UP-DONE", True), ("Set-up failed: no", False)])
def test_iris_is_healthy_only_after_its_set_up_succeeded(tmp_path, said, ready):
    for name, line in ("iris", f"cat; echo '{said}'"), ("touch", "echo marked ready"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    result = subprocess.run(
        [needs.program("bash"), needs.ROOT / "fhir/iris/set-up.sh"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode == 0, "marked ready" in result.stdout) == (ready, ready)
