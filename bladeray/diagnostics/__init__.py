"""Checks that a machine, its GPU and the stores work, before a long job depends on them."""
