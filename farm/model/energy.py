"""What an attempt records of a device's power. The readings are raw, so that they can be judged again."""

from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import GetPydanticSchema

from farm.model.values import Frozen, Param
from farm.model.verdict import Metric

if TYPE_CHECKING:
    from farm.model.evidence import StepResult
else:
    # That module imports this one, so the type is looked up only when a model is first used.
    StepResult = Annotated[
        Any,
        GetPydanticSchema(lambda _, schema_of: schema_of(import_module("farm.model.evidence").StepResult)),
    ]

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


class EnergyRecord(Frozen):
    """The device at rest from `idle_from` to `began`, and then the engine's second run until `ended`."""

    source: PowerSource | None = None
    wraps_at: tuple[float, ...] = ()
    """For each counter, where it is known."""
    samples: tuple[PowerSample, ...] = ()
    idle_from: float = 0
    began: float = 0
    ended: float = 0
    params: dict[str, Param] = {}
    """Those of the second run."""
    steps: tuple[StepResult, ...] = ()
    obstacle: Obstacle | None = None
    detail: str = ""


def power_source(metric: Metric | None) -> str | None:
    """Each kind of sensor sees another part of a device, so the figures of two kinds never meet."""
    return metric.source if metric and metric.source in POWER_SOURCES else None
