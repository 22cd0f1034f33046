"""What changed over the runs, and the alerts that it raised."""

from typing import Annotated

import typer

from farm.cli.options import AsJson, listed, open_farm
from farm.model.errors import UserError

alerts = typer.Typer(invoke_without_command=True, rich_markup_mode=None)


def history(
    name: Annotated[str | None, typer.Argument(metavar="JOB", help="A job's name. Default: all.")] = None,
    series: Annotated[str | None, typer.Option(metavar="KEY", help="List each run of this series.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=2000, help="Runs of each job.")] = 90,
    as_json: AsJson = False,
) -> None:
    """Show metrics over time, with their steps, changes of verdict and flaky cells."""
    from farm.cli.output import print_json, print_table, say, tell
    from farm.model.errors import did_you_mean
    from farm.model.result import SCHEMA
    from farm.report.history import tables, trends
    from farm.store.results import run_names

    farm = open_farm()
    with farm.database.read() as tx:
        known = set(run_names(tx).values())
    if name and name not in known:
        raise UserError(f"no run is of a job named '{name}'.{did_you_mean(name, known)}")
    found = trends(farm.database, name=name, limit=limit)
    if series:
        found = [each for each in found if each.key.startswith(series.strip().lower())]
        if len(found) != 1:
            raise UserError(f"--series {series} fits {len(found)} series. `farm history` lists their keys.")
    if as_json:
        print_json({"schema": SCHEMA, "series": [each.as_json() for each in found]})
    elif found:
        print_table(tables.points_table(found[0]) if series else tables.series_table(found))
        if events := list(tables.events(found)):
            say("\n" + "\n".join(events))
    else:
        tell("No history yet: it is made of runs that have ended, and that were not imported.")


@alerts.callback()
def list_alerts(
    context: typer.Context,
    every: Annotated[bool, typer.Option("--all", help="Also those that were acknowledged.")] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=10_000, help="How many.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List the alerts that scheduled runs raised, newest first."""
    if context.invoked_subcommand:
        return
    from farm.cli.output import print_json, print_table, tell
    from farm.model.result import SCHEMA
    from farm.report.history.tables import alerts_table
    from farm.store.alerts import newest

    with open_farm().database.read() as tx:
        found = newest(tx, limit=limit, acknowledged=every)
    if as_json:
        print_json({"schema": SCHEMA, "alerts": [each.as_json() for each in found]})
    elif found:
        print_table(alerts_table(found))
    else:
        tell("No alerts." if every else "No open alerts.")


@alerts.command()
def ack(
    numbers: Annotated[list[str], typer.Argument(metavar="ALERT...", help="Their numbers, or `all`.")],
    note: Annotated[str | None, typer.Option(help="Kept with the alert.")] = None,
) -> None:
    """Acknowledge alerts, so that they leave the list."""
    from farm.cli.output import tell
    from farm.report.wording import counted
    from farm.store.alerts import acknowledge, existing

    words = [word.lower() for word in listed(numbers)]
    ids = {word: int(word) if word.isdecimal() and len(word) < 19 else 0 for word in words if word != "all"}
    with open_farm().database.write() as tx:
        known = existing(tx, list(ids.values()))
        if missing := [word for word, number in ids.items() if number not in known]:
            raise UserError(f"there is no alert {missing[0]}. `farm alerts` lists their numbers.")
        count = acknowledge(tx, None if "all" in words else known, note)
    tell(f"{counted(count, 'open alert')} acknowledged.")
