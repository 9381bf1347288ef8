"""The detector pipeline: boxes from the whole frame and its tiles, and unusual spots."""
