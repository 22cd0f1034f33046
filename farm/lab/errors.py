"""What can go wrong with the lab itself."""

from farm.model.errors import FarmError


class LabError(FarmError):
    """A part of the lab failed."""


class LabUnavailable(LabError):  # noqa: N818
    """This machine cannot host the lab; the message says why."""
