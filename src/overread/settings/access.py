"""Who may reach the HTTP edge, and how they sign in."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

Role = Literal["collector", "reader", "auditor", "system", "admin"]
ViewRole = Literal["collector", "reader"]

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# These end up in a Content-Security-Policy header, where a space or a semicolon would add a rule.
_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w.~%/:@+-]*)?", re.ASCII)
_ORIGIN = re.compile(r"https?://(\*\.)?[\w.:\[\]-]+", re.ASCII)


def is_private_channel(url: str) -> bool:
    """Whether a secret may be sent to it: HTTPS, or plain HTTP that stays on this machine."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return bool(parts.hostname) and (
        parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)
    )


def _url(url: str) -> str:
    if not _URL.fullmatch(url):
        raise ValueError("not a URL of the form https://host/path")
    return url


def _issuer(url: str) -> str:
    if not is_private_channel(_url(url)):
        raise ValueError("an issuer must use https, unless it is on this machine")
    return url


def _origin(origin: str) -> str:
    if not _ORIGIN.fullmatch(origin := origin.removesuffix("/")):
        raise ValueError("not an origin of the form https://host or https://host:port")
    return origin


Issuer = Annotated[str, AfterValidator(_issuer)]


class AccessSettings(BaseModel):
    public_url: Annotated[str, AfterValidator(_url)] | None = Field(
        None, description="The address at which people open Overread, if a proxy stands in front of it."
    )
    session_hours: float = Field(10, gt=0, le=24 * 30, description="How long a sign-in or a launch lasts.")
    requests_per_minute: int = Field(60_000, ge=1, description="The most HTTP requests of one caller.")
    signin_ca: Path | None = Field(
        None, description="A private CA (PEM) that has signed the OIDC provider's or the EHR's certificate."
    )
    oidc_issuer: Issuer | None = Field(None, description="The hospital's OIDC provider, as in its `iss`.")
    oidc_audience: str | None = Field(
        None, description="The `aud` of its JWTs for the API. Without it, no JWT is a bearer token."
    )
    oidc_client_id: str | None = Field(None, description="Overread's client id, for signing in by browser.")
    oidc_client_secret: SecretStr | None = Field(None, description="Its secret, for a confidential client.")
    oidc_scope: str = Field("openid profile", description="The scopes that a sign-in asks for.")
    oidc_groups_claim: str = Field(
        "groups", description="The claim that lists a person's groups, such as `realm_access.roles`."
    )
    oidc_roles: dict[str, Role] = Field({}, description="The role for each group.")
    sealing_secret: SecretStr | None = Field(
        None,
        min_length=32,
        description="Encrypts the models' keys that are entered in the view. With `database_url`, give every "
        "machine the same one. Otherwise one is made in the data folder's `keys`.",
    )
    smart_issuers: tuple[Issuer, ...] = Field(
        (), description="The FHIR base URLs of the EHRs that may launch the view."
    )
    smart_client_id: str = Field("overread", description="Overread's client id at those EHRs.")
    smart_client_secret: SecretStr | None = Field(None, description="Its secret, for a confidential client.")
    smart_role: ViewRole | Literal["none"] = Field(
        "reader", description="The role of whoever comes by a launch: `collector`, `reader` or `none`."
    )
    smart_roles: dict[str, ViewRole] = Field(
        {}, description="Another role for a `fhirUser` (`Practitioner/12`) or a group in the id_token."
    )
    smart_patients: Literal["id", "identifier"] | None = Field(
        None,
        description="How an EHR's patient is found in the store: by the same `id`, or, if the EHR is "
        "another FHIR server, by the `identifier`s that the EHR gives. Unless `iss` is `fhir_url`, a launch "
        "is refused until this is set.",
    )
    smart_frame_ancestors: tuple[Annotated[str, AfterValidator(_origin)], ...] = Field(
        (), description="The origins that may show the view in a frame. Those of `smart_issuers` otherwise."
    )

    @model_validator(mode="after")
    def _oidc_is_complete(self) -> Self:
        used = self.oidc_audience or self.oidc_client_id
        if used and not self.oidc_issuer:
            raise ValueError("oidc_audience and oidc_client_id need oidc_issuer")
        if self.oidc_issuer and not used:
            raise ValueError("oidc_issuer needs oidc_audience (for the API) or oidc_client_id (for browsers)")
        return self
