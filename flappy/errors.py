"""The errors that users see as one line."""


class BadInput(Exception):
    """A setting, file or request that can't be used. The message names the cause."""


class Unsupported(BadInput):
    """Something optional that this game doesn't offer, or not for these rules or this model."""
