"""Getting started."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from farm.cli.options import Inventory, open_farm


def init(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path()) -> None:
    """Write an inventory and example jobs."""
    from farm.cli.output import say, tell
    from farm.examples import example_files

    for name, content in example_files().items():
        target = folder / name
        if target.exists():
            tell(f"kept {target}, which was already there")
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        say(f"wrote {target}")
    where = "" if folder == Path() else f", in {folder}"
    tell(f"Next{where}: `farm submit jobs/smollm.yaml`, or `farm inventory discover --add` for phones.")


def doctor(inventory: Inventory = None) -> None:
    """Say what is missing, and how to get it."""
    from farm.cli.doctor import examine
    from farm.cli.output import print_table
    from farm.report.table import Table, Toned

    found = list(examine(open_farm(inventory)))
    tones = {"ok": "ok", "note": "degraded", "problem": "failed"}
    print_table(
        Table(("", "what", "found"), [[Toned(f.state, tones[f.state]), f.what, f.text] for f in found])
    )
    if any(each.state == "problem" for each in found):
        raise typer.Exit(2)


def schema(
    file: Annotated[Literal["job", "inventory"], typer.Argument(help="Which kind of file.")] = "job",
) -> None:
    """Print a JSON Schema for editors."""
    from farm.cli.output import print_json
    from farm.planning.schema import inventory_schema, job_schema

    print_json(job_schema() if file == "job" else inventory_schema())
