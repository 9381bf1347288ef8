"""Bytes to upright pixels, camera metadata, sharpness and exposure."""
