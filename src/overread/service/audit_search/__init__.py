"""FHIR searches and reads over what Overread has written, for an auditor."""
