"""Requests to other facilities, the doctor's summary, and the figures."""

from pathlib import Path
from string import Formatter
from typing import Literal, Self

from pydantic import BaseModel, Field, NonNegativeFloat, SecretStr, field_validator, model_validator

VIEWER_BLANKS = ("study_uid", "accession", "patient_id")


class RequestSettings(BaseModel):
    request_working_days: int = Field(
        2, ge=1, le=60, description="A request that is not delivered within this many working days is late."
    )
    holidays: str = Field("CZ", description="The country whose public holidays are no working days.")
    birth_number_system: str | None = Field(
        None,
        description="The identifier system of the birth number. Otherwise it is the Czech national one, "
        "or the number that begins with the patient's date of birth.",
    )
    smtp_host: str | None = Field(None, description="The mail server. Without it Overread sends no e-mail.")
    smtp_port: int = Field(587, ge=1, le=65535, description="Its port.")
    smtp_security: Literal["starttls", "tls", "none"] = Field(
        "starttls", description="`starttls`, `tls`, or `none` for a relay that you trust the way to."
    )
    smtp_ca_file: Path | None = Field(None, description="The authority that signed the server's certificate.")
    smtp_user: str | None = Field(None, description="The account, if the server wants one.")
    smtp_password: SecretStr | None = Field(None, description="Its password.")
    mail_from: str | None = Field(None, description="The address that requests come from, and replies go to.")
    viewer_url: str | None = Field(
        None,
        description="A study's address in the site's image viewer, with `{study_uid}`, `{accession}` or "
        "`{patient_id}`.",
    )
    model_prices: dict[str, tuple[NonNegativeFloat, NonNegativeFloat]] = Field(
        {},
        description="US dollars for a million tokens in and out, by model, in place of its list price.",
    )

    @field_validator("holidays")
    @classmethod
    def _is_a_country(cls, code: str) -> str:
        from holidays import list_supported_countries  # only a site that changes it pays for this

        if code not in list_supported_countries():
            raise ValueError("not the ISO code of a country whose holidays are known, such as CZ or SK")
        return code

    @field_validator("viewer_url")
    @classmethod
    def _is_a_template(cls, url: str | None) -> str | None:
        if not url:
            return None
        blanks = [parts[1:] for parts in Formatter().parse(url) if parts[1] is not None]
        if not blanks or any(name not in VIEWER_BLANKS or spec or cast for name, spec, cast in blanks):
            raise ValueError("its blanks must be one or more of {study_uid}, {accession} and {patient_id}")
        if not url.partition("://")[0].replace("-", "").isalnum() or "://" not in url:
            raise ValueError("it must start with a scheme, such as https://")
        return url

    @model_validator(mode="after")
    def _can_send(self) -> Self:
        if self.smtp_host and "@" not in (self.mail_from or ""):
            raise ValueError("smtp_host needs mail_from, an e-mail address")
        if self.smtp_user and self.smtp_security == "none":
            raise ValueError("smtp_user needs smtp_security, or its password would be sent in the clear")
        password = self.smtp_password.get_secret_value() if self.smtp_password else ""
        if not f"{self.smtp_user}{password}".isascii():
            raise ValueError("smtp_user and smtp_password can hold only ASCII characters")
        return self
