"""Where diagnoses and codes are looked up, beyond the terminology that ships with Overread."""

from pydantic import BaseModel, Field, SecretStr


class TerminologySettings(BaseModel):
    terminology_url: str | None = Field(
        None, description="The base URL of a FHIR terminology server, for SNOMED CT and other code systems."
    )
    terminology_token: SecretStr | None = Field(None, description="A bearer token for that server.")
