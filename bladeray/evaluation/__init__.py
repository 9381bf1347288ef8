"""Metrics, and scoring each kind of model on labelled photos."""
