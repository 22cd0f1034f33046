"""Nightly runs."""

import os
from typing import Annotated

import typer

from farm.cli import options
from farm.cli.options import AsJson, FailOn, Inventory, JobPath, Variables, open_service
from farm.cli.output import print_list, say, tell
from farm.cli.submit import Detach, Refresh, follow
from farm.model.errors import FarmError
from farm.planning.schedules import ScheduleOptions
from farm.report.schedules import next_time, schedules_table

schedule = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The schedule's name.")]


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
    service, given = open_service(), options.assignments(variables)
    file, timing = service.jobs.read(job, given), ScheduleOptions(cron, time_zone, deadline)
    added, is_watched = service.schedules.add(file, name, given, timing, newest=refresh, replace=replace)
    say(f"{added.name} will first run at {next_time(added)}")
    try:
        service.jobs.plan(file, purpose="dry-run")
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
    empty = "No schedules yet. Add one with `farm schedule add JOB`."
    print_list("schedules", open_service().schedules.states(), schedules_table, as_json, empty)


@schedule.command()
def remove(name: Name) -> None:
    """Remove a schedule. Its runs are kept."""
    open_service().schedules.remove(name)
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
    service, failing = open_service(inventory), options.failing_verdicts(fail_on)
    follow(service, service.schedules.run_now(name), failing, as_json, detach=detach)
