"""From a photo to its findings."""
