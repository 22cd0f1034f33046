"""What changed over the runs, and the alerts that it raised."""

from typing import Annotated

import typer

from farm.cli.options import AsJson, WithLabels, listed, open_service
from farm.cli.output import print_list, print_table, print_versioned, say, tell
from farm.model.errors import UserError
from farm.report.history import tables
from farm.report.wording import counted

alerts = typer.Typer(invoke_without_command=True, rich_markup_mode=None)


def history(
    name: Annotated[str | None, typer.Argument(metavar="JOB", help="A job's name. Default: all.")] = None,
    series: Annotated[str | None, typer.Option(metavar="KEY", help="List each run of this series.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=2000, help="Runs of each job.")] = 90,
    labels: WithLabels = None,
    as_json: AsJson = False,
) -> None:
    found = open_service().history.series(name, limit, labels or ())
    if series:
        found = [each for each in found if each.key.startswith(series.strip().lower())]
        if len(found) != 1:
            raise UserError(f"--series {series} fits {len(found)} series. `farm history` lists their keys.")
    if as_json:
        print_versioned(series=[each.as_json() for each in found])
    elif found:
        print_table(tables.points_table(found[0]) if series else tables.series_table(found))
        if events := list(tables.events(found)):
            say("\n" + "\n".join(events))
    elif labels:
        tell("No run that has ended has these labels.")
    else:
        tell("No history yet: it is made of runs that have ended, and that were not imported.")


@alerts.callback()
def list_alerts(
    context: typer.Context,
    every: Annotated[bool, typer.Option("--all", help="Also those that were acknowledged.")] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=10_000, help="How many.")] = 100,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        return
    found = open_service().history.newest_alerts(limit=limit, acknowledged=every)
    print_list("alerts", found, tables.alerts_table, as_json, "No alerts." if every else "No open alerts.")


@alerts.command()
def ack(
    numbers: Annotated[list[str], typer.Argument(metavar="ALERT...", help="Their numbers, or `all`.")],
    note: Annotated[str | None, typer.Option(help="Kept with the alert.")] = None,
) -> None:
    """Acknowledge alerts, so that they leave the list."""
    count = open_service().history.acknowledge([word.lower() for word in listed(numbers)], note)
    tell(f"{counted(count, 'open alert')} acknowledged.")
