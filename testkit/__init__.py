"""Servers, clusters and stand-in models that the tests and the benchmarks share."""
