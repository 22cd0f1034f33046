"""What a check is given: the evidence, and what the engine's parser read from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from farm.model.evidence import Evidence, StepResult
from farm.model.metric import is_token_rate
from farm.model.observation import Measurement, Observation
from farm.model.operators import OperatorReport
from farm.model.task import TaskSpec
from farm.model.verdict import DECODE, PREFILL


@dataclass(frozen=True)
class Lap:
    """One pass over the task's steps. Only a sustained benchmark has several."""

    steps: Sequence[StepResult]
    observation: Observation


@dataclass(frozen=True)
class Case:
    evidence: Evidence
    laps: Sequence[Lap]
    observation: Observation
    """The only lap's, or that of a sustained benchmark's steady state."""
    control: Observation | None = None
    baseline: Observation | None = None
    """That of the baseline's build, where it is the reference."""
    operators: OperatorReport | None = None
    """From the task's own steps, or from those that followed it up."""

    @property
    def task(self) -> TaskSpec:
        return self.evidence.task

    @property
    def speeds(self) -> dict[str, Measurement]:
        return {name: value for name, value in self.observation.measurements.items() if is_token_rate(name)}

    @property
    def real_speeds(self) -> dict[str, Measurement]:
        return {name: speed for name, speed in self.speeds.items() if speed.is_real}

    def tokens_asked(self, metric: str) -> int | None:
        return self.task.count({PREFILL: "prompt_tokens", DECODE: "decode_tokens"}.get(metric, ""))


def phase(metric: str) -> str:
    """`decode` for `decode_tps`."""
    return metric.removesuffix("_tps")


def figure(value: float) -> str:
    """A number for a message: 1,684, 295 or 32.1."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"
