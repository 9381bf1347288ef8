"""The recipe of the `cascade` starter."""
