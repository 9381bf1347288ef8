"""Dates in the names of folders."""

from datetime import timedelta

LONGEST_SURVEY = timedelta(days=60)
"""A reflight follows within weeks. Photos further apart than this are of two surveys."""
