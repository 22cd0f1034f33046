"""Listing runs."""

from typing import Annotated

import typer

from farm.cli.options import AsJson, open_service
from farm.cli.output import print_list
from farm.report.results import runs_table


def runs(
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=10_000, help="How many, newest first.")
    ] = 20,
    name: Annotated[str | None, typer.Option(help="Only runs of the job with this name.")] = None,
    as_json: AsJson = False,
) -> None:
    found = open_service().runs.newest(limit=limit, name=name)
    print_list("runs", found, runs_table, as_json, "No runs yet. Start one with `farm submit JOB`.")
