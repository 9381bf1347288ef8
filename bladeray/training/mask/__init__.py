"""Fitting the blade mask."""
