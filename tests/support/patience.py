"""How long a test waits for what must come."""

PATIENCE = 240
"""Seconds. Only a failing test pays them, and on a crowded machine a first import has taken over a minute."""
