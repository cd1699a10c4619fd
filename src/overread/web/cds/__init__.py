"""CDS Hooks 2.0: cards from stored results, for an EHR to show."""
