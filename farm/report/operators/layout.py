"""An operator matrix as tables and as JSON."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from farm.report import wording
from farm.report.operators.counts import STATUSES, in_words, summed
from farm.report.operators.view import OperatorCell, OperatorChange, OperatorMatrix, Place, joined
from farm.report.results import verdict_cell
from farm.report.table import Cell, Table, Toned

_TYPES_IN_A_ROW = 6


class Row(NamedTuple):
    operator: str
    types: str
    cells: Sequence[OperatorCell]

    @property
    def rank(self) -> int:
        return min(cell.rank for cell in self.cells)


def grid_rows(matrix: OperatorMatrix) -> list[Row]:
    """Types whose cases end alike on every device share a row. An operator's worst rows come first."""
    alike: dict[tuple[str, Hashable], list[Row]] = defaultdict(list)
    for operator, type_ in dict.fromkeys(place[:2] for place in matrix.cells):
        cells = [matrix.cells.get(Place(operator, type_, each), OperatorCell()) for each in matrix.columns]
        alike[operator, tuple(tuple(cell.counts) for cell in cells)].append(Row(operator, type_, cells))
    rows = [row for own in alike.values() for row in _folded(own)]
    return sorted(rows, key=lambda row: (row.operator, row.rank))


def _folded(rows: Sequence[Row]) -> Iterator[Row]:
    for start in range(0, len(rows), _TYPES_IN_A_ROW):
        own = rows[start : start + _TYPES_IN_A_ROW]
        columns = zip(*(row.cells for row in own), strict=True)
        types = ", ".join(row.types or "untyped" for row in own) if own[1:] else own[0].types
        yield Row(own[0].operator, types, [joined(cells) for cells in columns])


def grid_table(matrix: OperatorMatrix) -> Table:
    return Table(("operator", "types", *matrix.columns), [_shown(row) for row in grid_rows(matrix)])


def _shown(row: Row) -> list[Cell]:
    return [row.operator, row.types, *(Toned(cell.text, cell.tone) for cell in row.cells)]


def totals(matrix: OperatorMatrix) -> str:
    return f"Cases: {in_words(summed(cell.counts for cell in matrix.cells.values())) or 'none'}."


def failures_table(matrix: OperatorMatrix) -> Table:
    rows: list[list[Cell]] = [
        [each.tasks[0], ", ".join(each.devices), each.summary] for each in matrix.failures
    ]
    return Table(("task", "device", "what fails"), rows).without_empty_columns()


def gaps_table(matrix: OperatorMatrix) -> Table:
    rows: list[list[Cell]] = [
        [
            gap.result.task,
            wording.place(gap.result.device, gap.result.slots),
            wording.subject(gap.result),
            verdict_cell(gap.result),
            gap.reason,
        ]
        for gap in matrix.gaps
    ]
    return Table(("task", "device", "tests", "verdict", "why"), rows).without_empty_columns()


def changes_table(matrix: OperatorMatrix) -> Table:
    """Types share a row, as in the grid."""
    alike: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for each in matrix.changes or ():
        operator, type_, column = each.place
        alike[each.direction, column, operator].append(Row(operator, type_, (each.before, each.after)))
    rows = [[*key[:2], *_shown(row)] for key, own in alike.items() for row in _folded(own)]
    return Table(("change", "device", "operator", "types", "before", "now"), rows)


def cells_csv(matrix: OperatorMatrix) -> Table:
    """A row for each cell, with a number to a column, and one for each gap."""
    rows: list[list[Cell]] = [
        [
            *place,
            cell.state,
            *(str(cell.counts.get(s, 0)) for s in STATUSES),
            " ".join(cell.tasks),
            cell.summary,
        ]
        for place, cell in matrix.cells.items()
    ]
    for gap in matrix.gaps:
        place = Place(str(gap.result.params.get("operator", "")), "", gap.column)
        rows.append([*place, "incomplete", *[""] * len(STATUSES), gap.result.task, gap.reason])
    return Table(("operator", "type", "device", "state", *STATUSES, "tasks", "summary"), rows)


def changes_csv(matrix: OperatorMatrix) -> Table:
    rows: list[list[Cell]] = [
        [
            *each.place,
            each.direction,
            in_words(each.before.counts),
            in_words(each.after.counts),
            each.after.summary,
        ]
        for each in matrix.changes or ()
    ]
    return Table(("operator", "type", "device", "change", "before", "now", "summary"), rows)


def operators_json(matrix: OperatorMatrix) -> dict[str, Any]:
    return {
        "columns": matrix.columns,
        "cells": [place._asdict() | _content(cell) for place, cell in matrix.cells.items()],
        "counts": summed(cell.counts for cell in matrix.cells.values()),
        "failures": [asdict(each) for each in matrix.failures],
        "incomplete": [
            {
                "task": gap.result.task,
                "column": gap.column,
                "verdict": gap.result.verdict,
                "reason": gap.reason,
            }
            for gap in matrix.gaps
        ],
        "changes": None if matrix.changes is None else [_change(each) for each in matrix.changes],
    }


def _change(change: OperatorChange) -> dict[str, Any]:
    sides = {"before": _content(change.before), "after": _content(change.after)}
    return change.place._asdict() | {"change": change.direction} | sides


def _content(cell: OperatorCell) -> dict[str, Any]:
    return {"state": cell.state, "counts": cell.counts, "tasks": cell.tasks, "summary": cell.summary or None}
