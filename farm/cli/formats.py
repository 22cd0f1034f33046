"""What the commands that export several runs share."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from farm.model.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from farm.api import Farm

RunNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="[RUN]...", help="Runs' ids, such as r12 or r1..r5. Default: the last."),
]


def run_ids(farm: "Farm", names: Sequence[str]) -> list[str]:
    from farm.model.ids import show_id
    from farm.store import runs

    with farm.database.read() as tx:
        return list(dict.fromkeys(show_id("run", run) for name in names for run in runs.listed(tx, name)))


def chosen_format(given: str | None, as_json: bool, known: Sequence[str]) -> str:
    form = given.strip().lower() if given is not None else "json" if as_json else known[0]
    if form not in known:
        raise UserError(f"--format {given}: there is no such format.{did_you_mean(form, known)}")
    if as_json and form != "json":
        raise UserError(f"--json and --format {given} contradict each other. Give one of them.")
    return form


def print_text(pieces: Iterable[str]) -> None:
    """Exports are files, and UTF-8 whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(piece.encode(errors="backslashreplace") for piece in pieces)
    sys.stdout.flush()
