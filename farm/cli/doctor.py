"""`farm doctor`."""

from collections.abc import Sequence

import typer

from farm.cli.options import Inventory, open_service
from farm.cli.output import print_table
from farm.report.table import Cell, Table, Toned
from farm.service.doctor import Diagnosis

_TONES = {"ok": "ok", "note": "degraded", "problem": "failed"}


def doctor(inventory: Inventory = None) -> None:
    print_diagnoses(list(open_service(inventory).doctor.examine()), "what", exit_code=2)


def print_diagnoses(found: Sequence[Diagnosis], heading: str, *, exit_code: int) -> None:
    """Exits with that code if one of them is a problem."""
    rows: list[list[Cell]] = [[Toned(each.state, _TONES[each.state]), each.what, each.text] for each in found]
    print_table(Table(("", heading, "found"), rows))
    if any(each.state == "problem" for each in found):
        raise typer.Exit(exit_code)
