"""What `farm submit --dry-run` prints."""

from collections.abc import Mapping

from farm.cli.output import print_versioned, say, tell
from farm.model.device import DeviceFacts
from farm.model.plan import Plan, PlannedTask
from farm.report import wording
from farm.report.task import command_line
from farm.sdk.steps import preview_steps


def print_plan(plan: Plan, facts: Mapping[str, DeviceFacts], *, as_json: bool) -> None:
    def members(task: PlannedTask) -> list[str]:
        return list(plan.pools[task.pool].members)

    def commands(task: PlannedTask) -> list[str]:
        return [command_line(step) for step in preview_steps(task.spec, facts[members(task)[0]])]

    if as_json:
        shown = {"kind", "engine", "model", "quantization"}
        tasks = [
            task.spec.model_dump(mode="json", include=shown)
            | {"params": task.spec.point, "devices": members(task), "commands": commands(task)}
            for task in plan.tasks
        ]
        print_versioned(run=None, tasks=tasks)
        return
    for number, task in enumerate(plan.tasks, 1):
        after = f", after {', '.join(str(index + 1) for index in task.waits_for)}" if task.waits_for else ""
        devices_named = " or ".join(members(task))
        say(f"{number}. {task.spec.engine} {wording.subject(task.spec)}  on {devices_named}{after}")
        for command in commands(task):
            say(f"    {command}")
    rounds = f" Comparisons go on for up to {plan.pairing.rounds} rounds." if plan.pairing else ""
    tell(f"{wording.counted(len(plan.tasks), 'task')}, of which none was run.{rounds}")
    tell("Paths stand for the staged copies. Flags may differ once a build has been asked what it offers.")
