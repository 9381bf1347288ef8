"""The survey job and its worker, apart from where that worker runs."""
