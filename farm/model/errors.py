"""Errors, split by who must act. The type decides the retry and the exit code."""

from collections.abc import Iterable
from difflib import get_close_matches


class FarmError(Exception):
    """The root of every error whose message is meant for a person."""


class UserError(FarmError):
    """Bad input or set-up: trying again changes nothing until someone fixes it."""


class ForbiddenError(UserError):
    """The caller's token does not allow it."""


class DeviceError(FarmError):
    """The device, its cable or its network failed: the attempt is lost, and is tried again."""


class DeviceBusyError(DeviceError):
    """Someone else is using the device. Waiting for them costs the task no attempt."""


class DeviceFaultError(DeviceError):
    """The device still answers, and says that its accelerator is broken."""


class DamagedRecordError(FarmError):
    """Something in the store cannot be read. Only what needs that record is affected."""


class ServiceError(FarmError):
    """The store, the broker or the shared artifact store cannot be reached just now."""


_MOST_LISTED = 30


def did_you_mean(name: str, known: Iterable[str]) -> str:
    by_lower = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), by_lower, n=1):
        return f" Did you mean '{by_lower[close[0]]}'?"
    if 0 < len(by_lower) <= _MOST_LISTED:
        return f" Choose from: {', '.join(sorted(by_lower.values()))}."
    return ""
