"""Inspection on a GPU. All but `device` also runs on PyTorch's CPU device, and is tested there."""
