"""Inspection on a GPU. All but `device` also runs on PyTorch's CPU device, and is tested there."""

SHARE_VARIABLE = "BLADERAY_GPU_SHARE"
"""Set by a worker that has only a part of its GPU, before it loads a model."""
