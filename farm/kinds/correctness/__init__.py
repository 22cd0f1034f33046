"""Correctness: whether an engine's output is right, and if not, at which stage it went wrong.

`section` is its part of a job, `planning` works out what it should find, `attempt` runs the baseline and
triage beside it, and `checks` judges it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from farm.config.matrix import Axes
from farm.kinds.correctness.attempt import run_baseline, run_control
from farm.kinds.correctness.checks import check_correctness
from farm.kinds.correctness.section import CorrectnessSection
from farm.model.task import AFFECTS_OUTPUT
from farm.model.verdict import Finding
from farm.sdk.case import Case
from farm.sdk.kind import Planning, RunningAttempt, TaskDraft, TaskKind


class Correctness(TaskKind):
    section = CorrectnessSection
    measured = False  # Heat changes no answer.

    def default_axes(self, given: Axes, waiting: Sequence[Axes]) -> Axes:
        """It checks each setting that could change the output of a task that waits for it."""
        inherited = {
            name: tuple(dict.fromkeys(value for axes in waiting for value in axes.get(name, ())))
            for name in (*AFFECTS_OUTPUT, "threads")
        }
        inherited["threads"] = inherited["threads"][:1]
        return {name: axis for name, axis in inherited.items() if axis}

    def planner(self, planning: Planning) -> Callable[[TaskDraft], TaskDraft]:
        # It brings tokenizers and jinja2, which judging does not need.
        from farm.kinds.correctness.planning import CorrectnessPlanner

        return CorrectnessPlanner(planning).complete

    def before_steps(self, attempt: RunningAttempt) -> Mapping[str, str] | None:
        return run_baseline(attempt) if attempt.evidence.task.baseline else None

    def after_steps(self, attempt: RunningAttempt) -> None:
        run_control(attempt)

    def check(self, case: Case) -> Iterable[Finding]:
        return check_correctness(case)
