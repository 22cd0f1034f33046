"""What an attempt records of a device's power. The readings are raw, so that they can be judged again."""

from typing import Literal, get_args

from farm.model.values import Frozen
from farm.model.verdict import Metric

PowerSource = Literal["battery", "rails", "npu-smi", "rapl", "meter"]
Obstacle = Literal["no-source", "charging", "frozen", "shared", "meter-failed", "refused", "interrupted"]

POWER_SOURCES: tuple[str, ...] = get_args(PowerSource)


class PowerSample(Frozen):
    at: float
    """On the worker's clock."""
    values: tuple[float, ...] = ()
    """A battery's current in its gauge's own unit, counters of µJ for `rails` and `rapl`, or else watts."""
    volts: float | None = None
    charge: float | None = None
    """A battery's charge counter, nominally in µAh."""
    obstacle: Obstacle | None = None
    detail: str = ""


def power_source(metric: Metric | None) -> str | None:
    """Each kind of sensor sees another part of a device, so the figures of two kinds never meet."""
    return metric.source if metric and metric.source in POWER_SOURCES else None
