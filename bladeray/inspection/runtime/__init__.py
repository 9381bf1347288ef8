"""Compiling networks for the device that runs them."""
