"""Nightly runs."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli import options
from farm.cli.options import AsJson, FailOn, Inventory, JobPath, Variables, open_farm
from farm.cli.submitting import Detach, Refresh, follow
from farm.model.errors import FarmError, UserError

if TYPE_CHECKING:
    from farm.api import Farm
    from farm.model.plan import Plan
    from farm.store.schedules import Schedule

schedule = typer.Typer(no_args_is_help=True, help="Run a job every night, or on any cron line.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The schedule's name.")]


def plan_schedule(farm: "Farm", due: "Schedule") -> "Plan":
    from farm.planning.schedules import scheduled_job

    return farm.plan(scheduled_job(due), refresh=due.newest, purpose="schedule", within=due.deadline)


@schedule.command()
def add(
    job: JobPath,
    cron: Annotated[str, typer.Option(help="Minute, hour, day, month and weekday.")] = "0 2 * * *",
    time_zone: Annotated[
        str | None,
        typer.Option("--time-zone", "--tz", help="Such as Asia/Shanghai. Default: this computer's."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="Default: the job's.")] = None,
    variables: Variables = None,
    deadline: Annotated[
        str | None, typer.Option(help="When a run stops waiting for devices. Default: the job's, or 12h.")
    ] = None,
    refresh: Refresh = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a schedule of this name.")] = False,
) -> None:
    """Add a schedule. `farm scheduler` fires it."""
    from farm.cli.output import say, tell
    from farm.planning.schedules import ScheduleOptions, new_schedule
    from farm.report.schedules import next_time
    from farm.store import schedules, workers

    farm, given = open_farm(), options.assignments(variables)
    file = farm.read(job, given)
    with farm.database.write() as tx:
        added = new_schedule(
            file, name, given, ScheduleOptions(cron, time_zone, deadline), newest=refresh, now=tx.now
        )
        if not replace and any(each.name == added.name for each in schedules.every(tx)):
            raise UserError(f"there is already a schedule '{added.name}'. Pass --replace, or another --name.")
        schedules.save(tx, added)
        is_watched = any(each.alive and each.role == "scheduler" for each in workers.every(tx))
    say(f"{added.name} will first run at {next_time(added)}")
    try:
        farm.plan(file, purpose="dry-run")
    except FarmError as error:
        tell(f"warning: it could not run now. {error}")
    secrets = file.document.secret_values
    for variable in sorted(file.document.from_environment):
        other_way = "" if os.environ[variable] in secrets else ", or use --set"
        tell(f"warning: {variable} came from your environment. Give it to the scheduler too{other_way}.")
    for variable in sorted(name for name, value in given.items() if value in secrets):
        tell(
            f"warning: --set {variable} may be a secret, and the schedule stores it. If it is one, export it "
            "here and for the scheduler, and add the schedule again with --replace and without that --set."
        )
    if not is_watched:
        tell("No scheduler is running. Start `farm scheduler`, and keep it running.")


@schedule.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the schedules, with their next slot and how the last one went."""
    from farm.cli.output import print_json, print_table, tell
    from farm.model.result import SCHEMA
    from farm.report.schedules import schedule_states, schedules_table

    with open_farm().database.read() as tx:
        states = schedule_states(tx)
    if as_json:
        print_json({"schema": SCHEMA, "schedules": [each.as_json() for each in states]})
    elif states:
        print_table(schedules_table(states))
    else:
        tell("No schedules yet. Add one with `farm schedule add JOB`.")


@schedule.command()
def remove(name: Name) -> None:
    """Remove a schedule. Its runs are kept."""
    from farm.cli.output import tell
    from farm.store import schedules

    with open_farm().database.write() as tx:
        schedules.remove(tx, schedules.get(tx, name).name)
    tell(f"Removed {name}.")


@schedule.command()
def run_now(
    name: Name,
    inventory: Inventory = None,
    detach: Detach = False,
    fail_on: FailOn = None,
    as_json: AsJson = False,
) -> None:
    """Run a schedule's job now, besides its slots."""
    from farm.scheduler.schedules import as_scheduled, why_not_now
    from farm.store import schedules

    farm, failing = open_farm(inventory), options.failing_verdicts(fail_on)
    with farm.database.read() as tx:
        due, obstacle = schedules.get(tx, name), why_not_now(tx, name)
    if obstacle:
        raise UserError(f"{name} cannot run now: {obstacle}. Wait for it, or use `farm cancel`.")
    run = farm.enqueue(as_scheduled(plan_schedule(farm, due), due), schedule=name)
    follow(farm, run, failing, as_json, detach=detach)
