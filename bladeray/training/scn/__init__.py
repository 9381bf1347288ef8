"""Fitting stochastic configuration networks, to whole blades or to reviewed spots."""
