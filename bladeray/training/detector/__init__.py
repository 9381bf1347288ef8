"""The training loop that all detectors share."""
