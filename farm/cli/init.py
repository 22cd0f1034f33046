"""Files to start from: an inventory, example jobs, and their schemas."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from farm.cli.output import print_json, say, tell
from farm.examples import example_files


def init(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path()) -> None:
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


def schema(
    file: Annotated[Literal["job", "inventory"], typer.Argument(help="Which kind of file.")] = "job",
) -> None:
    from farm.planning.schema import inventory_schema, job_schema

    print_json(job_schema() if file == "job" else inventory_schema())
