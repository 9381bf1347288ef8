"""The selective scan: one operator, with a kernel for each device."""

CHUNK_STEPS = 32
"""Kernels keep one state in this many, and the backward pass recomputes the rest."""
