"""Dividing labelled photos into splits and budgets, by whole groups."""
