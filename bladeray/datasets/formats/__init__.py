"""Readers for the label formats that people have."""
