"""The endpoint's HTTP front."""
