"""Labelled photos: formats, grouped splits and the drawn sample farm."""
