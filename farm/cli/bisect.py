"""Finding the first build or commit that is slow or wrong."""

import re
from pathlib import Path
from typing import Annotated

import typer

from farm.cli import options
from farm.cli.options import AsJson, Inventory, Variables, chosen_format, open_service
from farm.cli.output import paint, print_table, print_text, print_versioned, say, tell
from farm.cli.submit import Detach, Devices, follow
from farm.model.errors import UserError
from farm.model.ids import is_run_name
from farm.report.bisection import BisectionView
from farm.report.results import SIMULATED
from farm.report.table import printable
from farm.service.bisections import Candidates

_FORMATS = ("table", "markdown", "json")


def bisect(
    job: Annotated[
        Path | None,
        typer.Argument(metavar="[JOB|RUN]", help="The job file, or a bisection's run to show again."),
    ] = None,
    builds: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Ready builds, from good to bad. May be repeated."),
    ] = None,
    repo: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A git repository to build from.")
    ] = None,
    good: Annotated[
        str | None, typer.Option(metavar="NAME", help="A commit or build without the change.")
    ] = None,
    bad: Annotated[
        str | None, typer.Option(metavar="NAME", help="One with it. Default: HEAD, or the last.")
    ] = None,
    build: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Shell text that builds a commit.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--from", metavar="FOLDER", help="Where that leaves the programs.")
    ] = None,
    alert: Annotated[
        int | None,
        typer.Option(min=1, max=2**62, metavar="NUMBER", help="Take the task and both ends from it."),
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="Look only at this metric.")] = None,
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="Which of the job's `engines`.")] = None,
    variables: Variables = None,
    devices: Devices = None,
    inventory: Inventory = None,
    detach: Detach = False,
    form: Annotated[str | None, typer.Option("--format", metavar="|".join(_FORMATS))] = None,
    as_json: AsJson = False,
) -> None:
    """It exits with 0 if it names a build, and with 1 if it cannot."""
    form, service = chosen_format(form, as_json, _FORMATS), open_service(inventory)
    candidates = Candidates(builds or (), repo, good, bad, build, output)
    if job and alert is None and candidates == Candidates() and is_run_name(str(job)):
        if (view := service.bisections.view(str(job))) is None:
            raise UserError(f"run {job} is no bisection. `farm results {job}` shows it.")
        raise typer.Exit(print_bisection(view, form))
    given = options.assignments(variables)
    run = service.bisections.start(
        job, alert, candidates, variables=given, devices=devices or (), engine=engine, metric=metric
    )
    follow(service, run, frozenset(), form == "json", detach=detach, form=form)


def print_bisection(view: BisectionView, form: str) -> int:
    """Returns the exit status."""
    if form == "json":
        print_versioned(**view.as_json())
    elif form == "markdown":
        print_text([view.markdown])
    else:
        print_table(view.table)
        print(paint("heading", f"\n{printable(view.headline)}"))
        width = max((len(label) for label, _ in view.facts), default=0)
        for label, text in view.facts:
            say(f"  {label:{width}}  " + re.sub(r"\n\s*", "\n" + " " * (width + 4), text))
        if view.simulated:
            say(SIMULATED)
    if view.search.conclusion is None:
        tell(f"`farm results {view.run}` shows its tasks. To go on: farm resume {view.run}")
    return int(view.culprit is None)
