"""Keeps an even sample of a sustained benchmark's laps, so that its memory does not grow with them."""

from collections.abc import Sequence

from farm.checks.judge import judge_safely
from farm.model.evidence import Evidence, StepResult
from farm.model.task import TaskSpec
from farm.model.verdict import Verdict

_MOST_LAPS = 48


class Laps:
    def __init__(self, task: TaskSpec) -> None:
        self._task = task
        self._stride = 1
        self._odd_lap: int | None = None
        """The first that would not pass. One is enough to decide the verdict."""

    def thinned(self, steps: Sequence[StepResult]) -> tuple[StepResult, ...]:
        """To be called after each lap but the last."""
        newest = steps[-1].lap
        if self._odd_lap is None and self._fails([step for step in steps if step.lap == newest]):
            self._odd_lap = newest
        if newest >= _MOST_LAPS * self._stride:
            self._stride *= 2
        return tuple(step for step in steps if step.lap % self._stride == 0 or step.lap == self._odd_lap)

    def _fails(self, lap: Sequence[StepResult]) -> bool:
        return judge_safely(Evidence(task=self._task, steps=tuple(lap))).verdict in (
            Verdict.FAILED,
            Verdict.LOST,
        )
