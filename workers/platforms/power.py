"""What a platform provides if it can tell a device's power. A plug-in's platform need not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from farm.model.energy import PowerSample, PowerSource
from workers.platforms.probe import Sections


@dataclass(frozen=True)
class PowerSensor:
    source: PowerSource
    commands: Mapping[str, str]
    """Run on the device for each sample."""
    sample: Callable[[Sections, float], PowerSample]
    setup: str = ""
    wraps_at: tuple[float, ...] = ()


@runtime_checkable
class TellsPower(Protocol):
    def power_sensor(self, slots: Sequence[str]) -> PowerSensor | None:
        """The best that the device has."""

    def beside_a_meter(self, slots: Sequence[str]) -> PowerSensor | None:
        """Samples with no values, which tell what would spoil a meter's readings."""
