"""Readers and writers for the label formats that people have."""
