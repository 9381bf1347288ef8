"""Annotation-budget sweeps: which runs there are, how one is done, and what they show."""
