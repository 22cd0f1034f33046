"""`farm schema`."""

from typing import Annotated, Literal

import typer

from farm.cli.output import (
    print_json,
)


def schema(
    file: Annotated[Literal["job", "inventory"], typer.Argument(help="Which kind of file.")] = "job",
) -> None:
    """Print a JSON Schema for editors."""
    from farm.planning.schema import inventory_schema, job_schema

    print_json(job_schema() if file == "job" else inventory_schema())
