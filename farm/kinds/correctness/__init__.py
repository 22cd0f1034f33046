"""Correctness: whether an engine's output is right, and if not, at which stage it went wrong.

`section` is its part of a job, `planning` works out what it should find, `checks` judges it, and
`triage` runs it again if it is wrong.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from farm.config.matrix import Axes
from farm.kinds.correctness.checks import check_correctness
from farm.kinds.correctness.checks.reference import distance_from_reference
from farm.kinds.correctness.section import CorrectnessSection
from farm.kinds.correctness.triage import run_triage
from farm.kinds.operators.follow_up import follow_up, name_operators
from farm.model.observation import Measurement
from farm.model.task import AFFECTS_OUTPUT, BASELINE_BUILD, BASELINE_MODEL
from farm.model.verdict import Finding
from farm.sdk.case import Case
from farm.sdk.engine import LOGITS, PASSAGE
from farm.sdk.kind import Planning, RunningAttempt, TaskDraft, TaskKind

_LOGITS_FILE = "baseline.logits"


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
        """Asks the baseline's build the same prompts, and gives the files that it leaves for the task."""
        if attempt.evidence.task.baseline is None:
            return None
        attempt.report("running", "asking the baseline")
        task, extras = attempt.evidence.task.on_baseline(), attempt.evidence.inputs.extras
        logits = {LOGITS: _LOGITS_FILE} if PASSAGE in extras else {}
        model = BASELINE_MODEL if BASELINE_MODEL in extras else "model"
        results = attempt.run(task, attempt.plan(task, BASELINE_BUILD, model, logits))
        attempt.record(baseline_steps=results)
        saved = any(_LOGITS_FILE in each.step.argv and each.exit_status == 0 for each in results)
        return logits if saved else {}

    def after_steps(self, attempt: RunningAttempt) -> None:
        run_triage(attempt)
        follow_up(attempt, triage=True)

    def measure(self, case: Case) -> Mapping[str, Measurement]:
        return distance_from_reference(case)

    def check(self, case: Case) -> Iterable[Finding]:
        return [*check_correctness(case), *name_operators(case)]

    def explain_failure(self, case: Case) -> Iterable[Finding]:
        return name_operators(case)
