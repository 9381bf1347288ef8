"""Stochastic configuration networks, and how model folders hold them."""
