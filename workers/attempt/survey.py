"""Asks a build what it offers, once per hash and kind of device."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from farm.model.artifact import Inputs
from farm.model.evidence import Step, StepResult
from farm.model.task import TaskSpec
from farm.sdk.engine import Workspace, find_engine
from farm.sdk.steps import engine_steps, with_environment
from workers.attempt.steps import StepRunner

_TIMEOUT = 60
_EXITS_OF_HELP = (1, 2, 255)


def plan_steps(
    task: TaskSpec, inputs: Inputs, workspace: Workspace, runner: StepRunner, memory: Path
) -> list[Step]:
    return engine_steps(task, workspace, survey_of(task, inputs, workspace, runner, memory))


def survey_of(
    task: TaskSpec, inputs: Inputs, workspace: Workspace, runner: StepRunner, memory: Path
) -> Mapping[str, StepResult]:
    runner.load_secrets(task)

    def ask(step: Step) -> StepResult:
        complete = with_environment(step, task, workspace)
        if step.varies:
            return runner.run(complete, _TIMEOUT, record=lambda _: None)
        return _remembered(complete, runner, memory / _key(complete, inputs, workspace, runner))

    return _Survey(find_engine(task.engine_kind).survey(task, workspace), ask)


class _Survey(Mapping[str, StepResult]):
    """Runs a step when its answer is first wanted: to list devices, a driver may take seconds to start."""

    def __init__(self, steps: Sequence[Step], ask: Callable[[Step], StepResult]) -> None:
        self._steps = {step.name: step for step in steps}
        self._ask = ask
        self._answers: dict[str, StepResult] = {}

    def __getitem__(self, name: str) -> StepResult:
        if name not in self._answers:
            self._answers[name] = self._ask(self._steps[name])
        return self._answers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)


def _key(step: Step, inputs: Inputs, workspace: Workspace, runner: StepRunner) -> str:
    text = step.model_dump_json()
    model = inputs.model if workspace.model and any(workspace.model in word for word in step.argv) else None
    parts = (text, runner.preamble, workspace.device, [each.digest for each in (inputs.build, model) if each])
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _remembered(step: Step, runner: StepRunner, file: Path) -> StepResult:
    try:
        return StepResult.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        result = runner.run(step, _TIMEOUT, record=lambda _: None)
    if _is_lasting(result):
        with suppress(OSError):  # On a full disk it is only asked again.
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(result.model_dump_json())
    return result


def _is_lasting(result: StepResult) -> bool:
    """A failure, such as a missing library, may be mended by the next attempt."""
    shows_usage = b"usage" in (result.stdout + result.stderr).lower()
    return result.exit_status == 0 or (result.exit_status in _EXITS_OF_HELP and shows_usage)
