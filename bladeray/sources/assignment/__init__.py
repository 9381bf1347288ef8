"""Which turbine, blade and side a file belongs to."""
