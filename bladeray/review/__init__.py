"""Reviewing a finished survey, and exporting its labels. Nothing here needs a model."""
