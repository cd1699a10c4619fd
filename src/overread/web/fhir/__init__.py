"""The audit API: what Overread has written, as a read-only FHIR R4 server gives it."""
