"""Runs a correctness task's prompts on the baseline's build first, so that it can be the reference."""

from dataclasses import replace

from farm.model.artifact import Inputs
from farm.model.evidence import StepResult
from farm.model.task import TaskSpec
from farm.sdk.engine import LOGITS, PASSAGE, Workspace, find_engine
from workers.attempt.host import Host
from workers.attempt.steps import StepRunner
from workers.attempt.survey import plan_steps

_LOGITS_FILE = "baseline.logits"


def run_baseline(
    task: TaskSpec, inputs: Inputs, workspace: Workspace, runner: StepRunner, host: Host
) -> tuple[tuple[StepResult, ...], dict[str, str]]:
    """Its steps, and the files that it left for the task. `inputs` and `workspace` are the baseline's."""
    task = task.on_baseline()
    logits = {LOGITS: _LOGITS_FILE} if PASSAGE in workspace.extras else {}
    workspace = replace(workspace, extras={**workspace.extras, **logits})
    steps = plan_steps(find_engine(task.engine_kind), task, inputs, workspace, runner, host.surveys)
    results = runner.run_all(task, steps)
    saved = any(_LOGITS_FILE in each.step.argv and each.exit_status == 0 for each in results)
    return results, logits if saved else {}
