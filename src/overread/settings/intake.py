"""HL7 v2 and FHIR events, and the sockets that they come through."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, IPvAnyNetwork, model_validator


class IntakeSettings(BaseModel):
    trigger_modalities: tuple[str, ...] = Field(
        ("CT", "MR", "PT"), description="An order in one of these modalities starts a review. PET is `PT`."
    )
    trigger_mdt: bool = Field(
        True, description="Whether a place on a tumour board starts a review. See also `mdt_types`."
    )
    hl7_authorities: dict[str, str] = Field(
        {},
        description="The FHIR identifier system for each assigning authority in PID-3.4 that is not an ISO "
        'OID or a URI. The key `""` is for identifiers that name no authority.',
    )
    keep_feed_days: float = Field(
        3653,
        gt=0,
        description="Our copy of what HL7 and DASTA said about a patient is erased this long after the last "
        "message that named them.",
    )
    feed_silence_minutes: float | None = Field(
        None,
        gt=0,
        description="The HL7 feed counts as silent after this long. By default, once it has missed two hours "
        "in which it usually sends, or four days (one in its first week).",
    )
    report_wait_seconds: float = Field(
        600,
        ge=0,
        description="How long open cases wait for a report that HL7 announced to reach the store.",
    )
    poll: bool = Field(True, description="Whether to ask the store for what has changed.")
    poll_seconds: float | None = Field(
        None, gt=0, description="Seconds between two polls: 5 for a FHIR server, 1 for the embedded store."
    )
    poll_overlap_seconds: float = Field(
        60, ge=2, description="The longest that a FHIR server takes to show a resource that it has stamped."
    )
    mllp_allow: tuple[IPvAnyNetwork, ...] = Field(
        (),
        description="The addresses or networks that may connect to the MLLP port. Beyond loopback, either "
        "this or `mllp_tls_client_ca` is needed.",
    )
    mllp_tls_cert: Path | None = Field(None, description="A certificate chain (PEM) turns on TLS for MLLP.")
    mllp_tls_key: Path | None = Field(None, description="Its private key, unless the same file holds it.")
    mllp_tls_client_ca: Path | None = Field(
        None, description="MLLP senders must show a certificate that this CA (PEM) has signed."
    )
    tls_cert: Path | None = Field(None, description="A certificate chain (PEM) turns on HTTPS.")
    tls_key: Path | None = Field(None, description="Its private key, unless the same file holds it.")

    @property
    def names_mllp_senders(self) -> bool:
        return bool(self.mllp_allow or self.mllp_tls_client_ca)

    @model_validator(mode="after")
    def _tls_has_its_certificate(self) -> Self:
        if (self.mllp_tls_key or self.mllp_tls_client_ca) and not self.mllp_tls_cert:
            raise ValueError("mllp_tls_key and mllp_tls_client_ca need mllp_tls_cert")
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        return self
