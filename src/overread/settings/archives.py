"""The PACSes that Overread may ask: our own, and partners'."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, StringConstraints, model_validator

# DICOM PS3.5 §6.2: at most 16 ASCII characters, and no backslash.
AeTitle = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -\[\]-~]{1,16}$")]


class Archive(BaseModel):
    """``docs/connecting.md`` describes each key."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    facility: str | None = None
    ae_title: AeTitle | None = None
    host: str | None = None
    port: int = Field(104, ge=1, le=65535)
    dicomweb: str | None = None
    csv: Path | None = None
    identifier_system: str | None = None
    issuer: str | None = None
    tls: bool = False
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    user: str | None = None
    password: SecretStr | None = None
    token: SecretStr | None = None
    timeout: float = Field(20, gt=0)
    result_limit: int | None = Field(None, ge=1)
    retrieve_automatically: bool = False

    @property
    def own(self) -> bool:
        return not self.facility

    @property
    def name(self) -> str:
        return self.facility or self.ae_title or "PACS"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        url = urlsplit(self.dicomweb or "https://unused")
        faults = {
            "give one of host, dicomweb and csv": sum(map(bool, (self.host, self.dicomweb, self.csv))) != 1,
            "host needs ae_title": self.host and not self.ae_title,
            "dicomweb must start with http:// or https://": url.scheme not in ("http", "https")
            or not url.hostname,
            "dicomweb must not hold a login; set user and password": url.username,
            "tls needs a dicomweb URL that starts with https://": self.tls and url.scheme == "http",
            "ca_file and client_cert need tls = true": self.host
            and (self.ca_file or self.client_cert)
            and not self.tls,
            "client_key needs client_cert": self.client_key and not self.client_cert,
            "password needs user": self.password and not self.user,
            "set only one of user and token": self.user and self.token,
            "retrieve_automatically is for a partner's archive": self.retrieve_automatically and self.own,
        }
        if fault := next((fault for fault, found in faults.items() if found), None):
            raise ValueError(f"{self.name}: {fault}")
        return self


class ArchiveSettings(BaseModel):
    archives: tuple[Archive, ...] = Field(
        (), description="The PACSes to ask, our own and partners'. See [PACS](connecting.md#pacs)."
    )
    calling_ae_title: AeTitle = Field(
        "OVERREAD", description="The AE title under which Overread calls archives."
    )
    archive_checks_per_minute: int = Field(
        60,
        ge=0,
        description="How many cases that await a prior are looked up in our PACS each minute, in turn.",
    )
