"""SMART App Launch 1 and 2, launched from an EHR.

A browser may block every cookie in the EHR's frame, and two charts may be open at once. So the session
goes to the page that the callback answers with, and lives in that frame alone.
"""

import re
import secrets
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from overread.domain.errors import BadInput, NotFound, Unavailable
from overread.service.caller import Caller
from overread.service.ehrs import shares_ids, user_reference
from overread.service.queries import Queries
from overread.service.sessions import Session
from overread.settings.access import AccessSettings, Role
from overread.store import fields
from overread.web.access import Access, TheAccess, TheQueries, account
from overread.web.oauth import Claims, NotVerified, Provider, groups, text_claim
from overread.web.pages.rendering import render
from overread.web.signin import begin_attempt, browser_secret, take_attempt, to_authorisation

router = APIRouter(prefix="/smart", include_in_schema=False)

MAX_LAUNCH = 4000
_CALLBACK = "/smart/callback"
_OAUTH_URIS = "http://fhir-registry.smarthealthit.org/StructureDefinition/oauth-uris"
# A Patient or a RelatedPerson is who launches from a patient portal, and the view is not for them.
_STAFF = re.compile(rf"(https?://\S{{1,500}}/)?(Practitioner|PractitionerRole|Person)/{fields.ID}")


@router.get("/launch")
def launch(request: Request, access: TheAccess, iss: str, launch: str) -> Response:
    """The launch URL to register with the EHR."""
    settings = access.settings
    issuer = _allowed(settings, iss)
    if settings.smart_patients is None and not shares_ids(settings, issuer):
        raise HTTPException(403, "this EHR is not the FHIR store: set smart_patients to id or identifier")
    if not launch or len(launch) > MAX_LAUNCH:
        raise BadInput("launch is empty or too long")
    provider, framed, scope = _provider(access, issuer), _in_frame(request), "launch openid fhirUser"
    if settings.smart_patients == "identifier":
        v2 = "permission-v2" in fields.strings(provider.described, "capabilities")
        scope += " patient/Patient.r" if v2 else " patient/Patient.read"
    browser = secrets.token_urlsafe(32) if framed else browser_secret(request)
    attempt, state = begin_attempt(request, access, issuer, _CALLBACK, browser)
    url = provider.authorization_url(attempt, state, scope=scope, aud=iss, launch=launch)
    if framed:  # the frame keeps the secret, and goes on by itself
        return render(request, "relay", destination=url, secret=browser)
    return to_authorisation(request, url, browser)


@router.get("/callback")
def callback(request: Request, access: TheAccess, queries: TheQueries, frame: str | None = None) -> Response:
    """The redirect URI to register with the EHR. A frame comes a second time, with its secret."""
    if frame is None and _in_frame(request) and request.query_params:
        return render(request, "relay", destination="", secret="")
    settings = access.settings
    attempt = take_attempt(request, access, _CALLBACK, frame or browser_secret(request))
    issuer = _allowed(settings, attempt.issuer)
    granted, claims = _provider(access, issuer).redeem(attempt, request.query_params)
    # SMART 1 began with `profile`.
    user = text_claim(claims, "fhirUser", "profile").removeprefix(f"{issuer}/")
    if not _STAFF.fullmatch(user):
        raise NotVerified("the id_token names no member of staff as its fhirUser")
    roles, patients = _roles(settings, issuer, user, claims), _patients(access, queries, issuer, granted)
    name = text_claim(claims, "name") or user
    author = account(name, claims, reference=user_reference(settings, issuer, user))
    path = "/patient"
    with suppress(NotFound):  # a CDS Hooks card names its case in appContext, which the EHR hands on
        path = f"/cases/{queries.row(Caller(author, patients), text_claim(granted, 'appContext')).id}"
    token = access.sessions.start(Session(author=author, roles=roles, patients=patients))
    return render(request, "boot", token=token, path=path)


def _allowed(settings: AccessSettings, iss: str) -> str:
    """Nothing is fetched from an ``iss`` that has not passed here."""
    issuer = iss.removesuffix("/")
    if issuer not in (known.removesuffix("/") for known in settings.smart_issuers):
        raise HTTPException(403, "this EHR is not among smart_issuers")
    return issuer


def _in_frame(request: Request) -> bool:
    return request.headers.get("Sec-Fetch-Dest") in ("iframe", "frame")


def _provider(access: Access, issuer: str) -> Provider:
    try:
        described = access.documents.cached(f"{issuer}/.well-known/smart-configuration")
    except Unavailable:  # SMART 1 names the endpoints in the CapabilityStatement
        security = fields.objects(access.documents.cached(f"{issuer}/metadata"), "rest.security.extension")
        uris = {
            fields.string(uri, "url"): fields.string(uri, "valueUri", "valueUrl")
            for extension in security
            if extension.get("url") == _OAUTH_URIS
            for uri in fields.objects(extension, "extension")
        }
        described = {"authorization_endpoint": uris.get("authorize"), "token_endpoint": uris.get("token")}
    settings = access.settings
    return Provider(access.documents, described, settings.smart_client_id, settings.smart_client_secret)


def _roles(settings: AccessSettings, issuer: str, user: str, claims: Claims) -> frozenset[Role]:
    names = (user, f"{issuer}/{user}", *groups(claims, settings.oidc_groups_claim))
    if roles := frozenset(settings.smart_roles[name] for name in names if name in settings.smart_roles):
        return roles
    if settings.smart_role == "none":
        raise HTTPException(403, "you have no role in Overread: see smart_roles")
    return frozenset({settings.smart_role})


def _patients(access: Access, queries: Queries, issuer: str, granted: Claims) -> tuple[str, ...]:
    named = text_claim(granted, "patient").removeprefix("Patient/")
    if not re.fullmatch(fields.ID, named) or not named.strip("."):
        raise BadInput("the EHR launched Overread without a patient; open a patient's chart first")
    reference = f"Patient/{named}"
    if access.settings.smart_patients != "identifier":
        try:
            patient = queries.patient(reference)
        except NotFound:
            return (reference,)  # not in the store yet, so the view says that there is no case
    else:
        bearer = f"Bearer {text_claim(granted, 'access_token')}"
        theirs = access.documents.fetch(f"{issuer}/{reference}", Authorization=bearer)
        if fields.reference_to(theirs) != reference:
            raise NotVerified("the EHR answered with another patient than the launch's")
        found = queries.patient_numbered(fields.identifiers(theirs))
        if found is None:
            raise NotFound("none of this patient's identifiers is in the store")
        patient = found
    return patient.references
