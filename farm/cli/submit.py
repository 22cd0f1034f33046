"""Starting, following and stopping runs."""

from collections.abc import Mapping
from typing import Annotated

import typer

from farm.cli import INTERRUPTED, options
from farm.cli.options import (
    AsJson,
    FailOn,
    Inventory,
    JobPath,
    NewLabels,
    Note,
    RunName,
    Variables,
    open_service,
)
from farm.cli.output import print_results, print_results_json, print_table, print_versioned, say, tell
from farm.cli.progress import showing_progress
from farm.model.device import DeviceFacts
from farm.model.plan import Plan, PlannedTask
from farm.model.values import format_size
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.table import Table
from farm.report.wording import counted, ending, span, tally
from farm.sdk.steps import preview_steps
from farm.service import Service

Devices = Annotated[list[str] | None, typer.Option("--device", metavar="NAME", help="Use only this device.")]
Refresh = Annotated[bool, typer.Option("--refresh", help="Look for newer versions of sources that can move.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the run's id, and do not wait.")]


def submit(
    job: JobPath,
    variables: Variables = None,
    devices: Devices = None,
    inventory: Inventory = None,
    priority: Annotated[int | None, typer.Option(min=-1000, max=1000, help="Higher runs first.")] = None,
    labels: NewLabels = None,
    note: Note = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the tasks and run nothing.")] = False,
    detach: Detach = False,
    refresh: Refresh = False,
    fail_on: FailOn = None,
    as_json: AsJson = False,
) -> None:
    service, failing = open_service(inventory), options.failing_verdicts(fail_on)
    file, given = (
        service.jobs.read(job, options.assignments(variables)),
        options.assignments(labels, "--label"),
    )
    if dry_run:
        from farm.planning.provenance import check_remarks

        check_remarks(file.job.labels | given, note)
        plan = service.jobs.plan(file, devices=devices or (), purpose="dry-run")
        print_plan(plan, service.devices.facts(), as_json=as_json)
        return
    run = service.jobs.submit(
        file, devices=devices or (), priority=priority, refresh=refresh, labels=given, note=note
    )
    follow(service, run, failing, as_json, detach=detach)


def rerun(
    run: RunName,
    verdict: Annotated[
        list[str] | None, typer.Option(metavar="VERDICTS", help="Only the tasks that ended so. Default: all.")
    ] = None,
    inventory: Inventory = None,
    labels: NewLabels = None,
    note: Note = None,
    detach: Detach = False,
    fail_on: FailOn = None,
    as_json: AsJson = False,
) -> None:
    from farm.report.selection import read_verdicts

    service, failing = open_service(inventory), options.failing_verdicts(fail_on)
    again = service.jobs.rerun(
        run, read_verdicts(verdict or ()), options.assignments(labels, "--label"), note
    )
    follow(service, again, failing, as_json, detach=detach)


def fetch(
    job: JobPath,
    variables: Variables = None,
    devices: Devices = None,
    inventory: Inventory = None,
    refresh: Refresh = False,
) -> None:
    service = open_service(inventory)
    file = service.jobs.read(job, options.assignments(variables))
    plan = service.jobs.plan(file, devices=devices or (), refresh=refresh, purpose="fetch")
    rows = [[each.name, format_size(each.size or 0), each.digest[:12], each.origin] for each in plan.files]
    print_table(Table(("cached", "size", "hash", "from"), rows))


def watch(
    run: RunName = "last",
    fail_on: FailOn = None,
    as_json: AsJson = False,
    # For the processes that farm itself starts.
    on_store: Annotated[bool, typer.Option("--on-store", hidden=True)] = False,
) -> None:
    follow(open_service(on_store=on_store), run, options.failing_verdicts(fail_on), as_json)


def cancel(run: RunName) -> None:
    service = open_service()
    found = service.runs.get(run)
    if found.ended_at is not None:
        tell(f"{found.id} has already ended: {tally(found)}.")
        return
    service.runs.cancel(found.id)
    if service.runs.runs_here:
        tell(f"{found.id} is cancelled: {tally(service.runs.wait(found.id))}.")
    elif service.client and not service.tokens.about().has_scheduler:
        tell(f"{found.id} is cancelled. It may not end until `farm scheduler` runs on the server.")
    else:
        tell(f"{found.id} is cancelled, and its engines are being stopped.")


def resume(
    run: RunName = "last",
    inventory: Inventory = None,
    detach: Detach = False,
    fail_on: FailOn = None,
    as_json: AsJson = False,
) -> None:
    service, failing = open_service(inventory), options.failing_verdicts(fail_on)
    run = service.runs.id_of(run)
    service.runs.resume(run)
    follow(service, run, failing, as_json, detach=detach)


def follow(
    service: Service,
    run: str,
    failing: frozenset[Verdict],
    as_json: bool,
    *,
    detach: bool = False,
    form: str = "table",
) -> None:
    if detach:
        service.runs.detach(run)
        if as_json:
            print_results_json(run, ())
        else:
            say(run)
        link = service.runs.link(run)
        tell(f"Follow it with: farm watch {run}" + (f", or at {link}" if link else ""))
        return
    found = service.runs.get(run)
    is_bisection = service.runs.is_bisection(found.id)
    tell(f"run {found.id}: {found.name}" + ("" if is_bisection else f", {counted(found.tasks, 'task')}"))
    if link := service.runs.link(found.id):
        tell(link)
    try:
        with showing_progress(service, found.id) as update:
            found = service.runs.wait(found.id, on_step=update)
    except KeyboardInterrupt:
        # A server's run does not depend on its client, and the server may be away.
        if not service.client and service.runs.get(found.id).state == "interrupted":
            tell(f"Stopped. To go on: farm resume {found.id}")
        else:
            tell(
                f"{found.id} goes on. Follow it with `farm watch {found.id}`, or stop it with `farm cancel`."
            )
        raise typer.Exit(INTERRUPTED) from None
    if is_bisection and (view := service.bisections.view(found.id)):
        from farm.cli.bisect import print_bisection

        raise typer.Exit(print_bisection(view, "json" if as_json else form))
    outcome, results = found.outcome, service.runs.results(found.id)
    if as_json:
        print_results_json(found.id, results, {"outcome": outcome and outcome.as_json()})
    elif outcome and outcome.comparison:
        from farm.cli.compare import print_paired_run

        print_paired_run(list(results), outcome.comparison)
    else:
        print_results(list(results))
    tell(f"run {found.id}: {ending(found, span((found.ended_at or 0) - found.created_at))}")
    raise typer.Exit(options.exit_code([found], failing))


def print_plan(plan: Plan, facts: Mapping[str, DeviceFacts], *, as_json: bool) -> None:
    from farm.report.task import command_line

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
