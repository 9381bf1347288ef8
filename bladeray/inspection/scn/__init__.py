"""The scn pipeline: one label for each blade in a photo."""
