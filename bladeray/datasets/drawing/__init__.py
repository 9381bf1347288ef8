"""The damage simulator: pictures of blades, with damage and its look-alikes labelled by pixel."""
