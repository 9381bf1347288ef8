"""Failures that a user can act on. Their message names the file or setting, and the cause."""


class BladerayError(Exception):
    """The work failed. The command line prints the message and exits with status 1."""


class UsageError(BladerayError):
    """A setting is wrong. The command line exits with status 2."""


class UnreadablePhotoError(BladerayError):
    """One file is not a photo that can be inspected. It never stops a survey."""
