"""The keys of a job's `benchmark` section that are no parameters of the engine."""

from typing import Annotated

from pydantic import Field

from farm.config.job import Section
from farm.model.task import TaskSpec
from farm.model.values import Duration


class BenchmarkSection(Section):
    energy: bool = False
    """Also measures joules per token and watts, in a second run of the engine."""
    energy_window: Annotated[Duration, Field(ge=1, le=3600)] = 60
    """How long the power of decoding is read for."""


def energy_window(task: TaskSpec) -> float | None:
    """In seconds, if the task asks for energy."""
    seconds = task.section.get("energy_window")
    return seconds if task.section.get("energy") and isinstance(seconds, int | float) else None
