"""Which devices a job, or one of its sources, is meant for."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from pydantic import model_validator

from farm.model.device import Device, DeviceFacts
from farm.model.values import Frozen, Names

PROBED_FIELDS = ("model", "soc", "arch", "os", "driver", "simulated")


@dataclass(frozen=True)
class KnownDevice:
    """An inventory entry with what has been probed of it, if anything."""

    name: str
    device: Device
    facts: DeviceFacts | None = None

    def trait(self, field: str) -> str | None:
        if field == "name":
            return self.name
        if field == "platform":
            return self.device.platform_name
        value = getattr(self.facts if field in PROBED_FIELDS else self.device, field, None)
        return None if value is None else str(value)


def matches(value: str | None, patterns: tuple[str, ...]) -> bool:
    """Any letter case; `*` and `?` are wildcards."""
    text = (value or "").casefold()
    return value is not None and any(
        text == pattern.casefold() or fnmatchcase(text, pattern.casefold()) for pattern in patterns
    )


class Selector(Frozen):
    """A device must have every tag, and one of the values of each other field."""

    name: Names = ()
    tags: Names = ()
    transport: Names = ()
    platform: Names = ()
    worker: Names = ()
    serial: Names = ()
    host: Names = ()
    port: Names = ()
    user: Names = ()
    model: Names = ()
    soc: Names = ()
    arch: Names = ()
    os: Names = ()
    driver: Names = ()
    simulated: Names = ()

    @model_validator(mode="before")
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        if value is None:
            return {}
        return value if isinstance(value, Mapping | Selector) else {"name": value}

    def objection(self, known: KnownDevice, *, probed: bool = True) -> str | None:
        """Which field rules the device out, if any. With `probed` off, only the inventory's count."""
        for tag in self.tags:
            if not any(matches(own, (tag,)) for own in known.device.tags):
                return f"tags lacks '{tag}' (it has {', '.join(known.device.tags) or 'none'})"
        for field in Selector.model_fields:
            wanted = getattr(self, field)
            if field == "tags" or not wanted or (field in PROBED_FIELDS and not probed):
                continue
            if not matches(known.trait(field), wanted):
                return f"{field} is {known.trait(field) or 'unknown'}, not {' or '.join(wanted)}"
        return None


class When(Selector):
    engine: Names = ()
    """An engine's name in the job, or its kind."""

    def holds(self, known: KnownDevice, engine_names: tuple[str, ...]) -> bool:
        suits_engine = not self.engine or any(matches(name, self.engine) for name in engine_names)
        return suits_engine and self.objection(known) is None

    def covers(self, other: "When") -> bool:
        """Whether this holds wherever the other does."""
        fields = [(mine, getattr(other, name)) for name, mine in self if mine and name != "tags"]
        return all(any(matches(tag, (mine,)) for tag in other.tags) for mine in self.tags) and all(
            theirs and all(matches(value, mine) for value in theirs) for mine, theirs in fields
        )
