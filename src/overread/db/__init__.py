"""Overread's own tables, transactions and migrations."""
