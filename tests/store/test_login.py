import base64
import ssl
import time
from contextlib import closing

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from overread.domain.errors import BadInput, StoreRefused, Unavailable
from overread.settings import load_settings
from overread.store.checkup import check_store
from overread.store.rest import RestStore
from tests.support import fhir
from tests.support.certificates import self_signed
from tests.support.iris_standin import IrisStandIn
from tests.support.scripted_http import scripted


@pytest.fixture
def iris():
    with IrisStandIn(bad_login=401) as server:
        server.put(fhir.patient())
        yield server


def opened(**settings):
    return closing(RestStore(load_settings(fhir_retries=0, **settings)))


def issuer(iris, accepts=lambda request: True, lifetime=300):
    def answer(request):
        if not accepts(request):
            return 401, {"error": "invalid_client"}
        iris.tokens.add(token := f"token-{time.monotonic_ns()}")
        return 200, {"access_token": token, "token_type": "bearer", "expires_in": lifetime}

    return scripted(answer)


def client(iris, tokens, **more):
    return opened(fhir_url=iris.url, fhir_token_url=tokens.url, fhir_client_id="overread", **more)


def pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def test_a_fixed_token(iris):
    iris.tokens.add("fixed")
    with opened(fhir_url=iris.url, fhir_token="fixed\n") as store:
        assert store.read("Patient/p1")


def test_a_token_is_kept_until_the_server_refuses_it(iris):
    with issuer(iris) as tokens, client(iris, tokens, fhir_client_secret="s:1", fhir_scope="a b") as store:
        assert store.read("Patient/p1") and store.read("Patient/p1")
        [request] = tokens.requests
        assert request.form == {"grant_type": "client_credentials", "scope": "a b"}
        assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"overread:s%3A1"
        iris.tokens.clear()
        assert store.read("Patient/p1")
        assert len(tokens.requests) == 2


def test_a_token_is_renewed_when_it_runs_out(iris):
    with issuer(iris, lifetime=0) as tokens, client(iris, tokens, fhir_client_secret="s") as store:
        assert store.read("Patient/p1") and store.read("Patient/p1")
    assert len(tokens.requests) == len(iris.requests) == 2


def test_a_secret_goes_in_the_form_where_the_header_is_refused(iris):
    with issuer(iris, lambda request: request.form.get("client_secret") == "right") as tokens:
        with client(iris, tokens, fhir_client_secret="right") as store:
            assert store.read("Patient/p1")
        with (
            client(iris, tokens, fhir_client_secret="wrong") as store,
            pytest.raises(StoreRefused, match="invalid_client"),
        ):
            store.read("Patient/p1")


@pytest.mark.parametrize("algorithm", ["RS384", "ES384"])
def test_smart_backend_services(iris, tmp_path, algorithm):
    is_rsa = algorithm == "RS384"
    key = rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP384R1())
    (path := tmp_path / "key.pem").write_bytes(pem(key))
    with issuer(iris) as tokens, client(iris, tokens, fhir_private_key=path, fhir_key_id="k1") as store:
        assert store.read("Patient/p1")
    form = tokens.requests[0].form
    claims = jwt.decode(form["client_assertion"], key.public_key(), [algorithm], audience=tokens.url)
    assert claims["iss"] == claims["sub"] == "overread"
    assert claims["jti"] and claims["exp"] <= time.time() + 300
    assert jwt.get_unverified_header(form["client_assertion"])["kid"] == "k1"
    written = ("Basic", "Provenance", "AuditEvent", "Task", "Composition")
    assert {f"system/{kind}.write" for kind in written} <= set(form["scope"].split())


def test_a_private_ca_and_a_client_certificate(tmp_path):
    theirs, ours = self_signed(tmp_path / "server.pem"), self_signed(tmp_path / "client.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours)
    context.load_cert_chain(theirs)
    context.verify_mode = ssl.CERT_REQUIRED
    with IrisStandIn(tls=context) as iris:
        iris.put(fhir.patient())
        with opened(**iris.settings) as store, pytest.raises(Unavailable, match="fhir_ca_file"):
            store.read("Patient/p1")
        with opened(**iris.settings, fhir_ca_file=theirs) as store, pytest.raises(Unavailable):
            store.read("Patient/p1")
        whole = iris.settings | {"fhir_ca_file": theirs, "fhir_client_cert": ours}
        with opened(**whole) as store:
            assert store.read("Patient/p1")
        assert all(check.ok for check in check_store(load_settings(**whole)))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"fhir_url": "iris:52773/fhir"}, "http://"),
        ({"fhir_url": "http://me:hunter2@127.0.0.1/fhir"}, "must not hold a login"),
        ({"fhir_user": "me"}, "go together"),
        ({"fhir_user": "me", "fhir_password": "hunter2", "fhir_token": "hunter2"}, "only one"),
        ({"fhir_client_secret": "hunter2"}, "OAuth 2 needs"),
        ({"fhir_token": "hunter2\r\nX: y"}, "no spaces"),
        ({"fhir_ca_file": "absent.pem"}, "absent.pem: No such file"),
        ({"fhir_ca_file": __file__}, "not a usable PEM"),
    ],
)
def test_wrong_settings_are_named_without_the_secret(iris, settings, cause):
    with pytest.raises(BadInput, match=cause) as error:
        opened(**{"fhir_url": iris.url} | settings)
    assert "hunter2" not in str(error.value)
