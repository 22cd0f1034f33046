"""A matrix as tables and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from farm.model.result import SCHEMA
from farm.report.axes import NONE
from farm.report.exports import CODE, csv_table, markdown_table, markdown_text
from farm.report.matrix.view import Cause, CellChange, Matrix, MatrixCell
from farm.report.operators import layout as operator_layout
from farm.report.results import SIMULATED
from farm.report.table import Cell, Table, Toned

FALLBACKS = "Operators on the CPU, by the models that they hold back"

_MOST_ROWS_NAMED = 40
_MOST_NAMED_IN_A_CELL = 6


def grid_table(matrix: Matrix, *, symbols: bool = True) -> Table:
    rows: list[list[Cell]] = [
        [label, *(Toned(cell.with_figure(plain=not symbols), cell.state.tone) for cell in cells)]
        for label, cells in zip(matrix.rows, matrix.cells, strict=True)
    ]
    return Table((matrix.row_axis, *matrix.columns), rows)


def notes(matrix: Matrix) -> Iterator[str]:
    counts = (f"{state.symbol} {count:,} {state.word}" for state, count in matrix.counts.items() if count)
    if matrix.shows_models:
        yield f"Cells: {', '.join(counts)}."
    yield from figure_notes(matrix)
    if matrix.spellings:
        merged = (" = ".join((label, *others)) for label, others in matrix.spellings)
        yield f"Taken as one model: {'; '.join(merged)}."
    if matrix.simulated:
        yield SIMULATED.replace("speeds", "results")


def figure_notes(matrix: Matrix) -> Iterator[str]:
    if metric := matrix.metric:
        unit, better = (
            metric.unit and f" in {metric.unit}",
            metric.better and f", where {metric.better} is better",
        )
        yield f"Figures: {metric.name}{unit or ''}{better or ''}. Only valid ones count."
        if axes := matrix.figures_differ_in:
            yield (
                f"A cell with several figures shows the {'best' if metric.better else 'highest'}. "
                f"They differ in {', '.join(axes)}, which --rows or --columns can set apart."
            )


def cause_sections(matrix: Matrix) -> Iterator[tuple[str, list[Cause]]]:
    for blocks, causes in groupby(matrix.causes, key=lambda cause: cause.state.blocks):
        yield "Causes, by the cells that they block" if blocks else "Other causes", list(causes)


def causes_table(causes: Sequence[Cause]) -> Table:
    rows: list[list[Cell]] = [
        [str(len(c.cells)), c.state.word, Toned(c.signature, CODE), cells_named(c.cells), c.next_step or ""]
        for c in causes
    ]
    return Table(("cells", "state", "cause", "where", "next"), rows).without_empty_columns()


def changes_table(matrix: Matrix) -> Table:
    rows: list[list[Cell]] = [
        [each.after.row, each.after.column, each.direction, each.before.text, each.after.text, _why(each)]
        for each in matrix.changes or ()
    ]
    return Table((matrix.row_axis, matrix.column_axis, "change", "before", "now", "cause"), rows)


def fallbacks_table(matrix: Matrix, most: int | None = _MOST_NAMED_IN_A_CELL) -> Table:
    rows: list[list[Cell]] = [
        [f.operator, str(len(f.models)), str(f.nodes), f.task, _some(f.devices, most), _some(f.models, most)]
        for f in matrix.fallbacks
    ]
    return Table(("operator", "models", "most nodes", "task", "devices", "holds back"), rows)


def later_sections(matrix: Matrix, against: Sequence[str]) -> Iterator[tuple[str, Table]]:
    """What follows the causes, under headings. A table may have no rows, and its heading then says all."""
    since, operators = f"against {', '.join(against)}", matrix.operators
    if matrix.fallbacks:
        yield FALLBACKS, fallbacks_table(matrix)
    if against and (matrix.shows_models or matrix.changes):
        what = "Changes" if matrix.changes else "No changes of models" if operators else "No changes"
        yield f"{what} {since}", changes_table(matrix).without_empty_columns()
    if operators is None:
        return
    yield f"Operators. {operator_layout.totals(operators)}", operator_layout.grid_table(operators)
    if operators.failures:
        yield "Failing operators", operator_layout.failures_table(operators)
    if operators.gaps:
        yield "Incomplete tasks", operator_layout.gaps_table(operators)
    if against:
        what = "Changes" if operators.changes else "No changes"
        yield f"{what} of operators {since}", operator_layout.changes_table(operators)


def matrix_markdown(matrix: Matrix, against: Sequence[str]) -> str:
    parts = [markdown_table(grid_table(matrix))] if matrix.shows_models else []
    parts += [f"{markdown_text(line)}\n" for line in notes(matrix)]
    for heading, causes in cause_sections(matrix):
        parts += [f"**{heading}**\n", markdown_table(causes_table(causes))]
    for heading, table in later_sections(matrix, against):
        parts += [f"**{heading}**\n", *([markdown_table(table)] if table.rows else [])]
    return "\n".join(parts)


def matrix_csv(matrix: Matrix) -> str:
    """An empty line parts the tables. Against earlier results, they hold only the changes."""
    is_whole, tables = matrix.changes is None, []
    if matrix.shows_models or matrix.changes:
        tables.append(grid_table(matrix, symbols=False) if is_whole else changes_table(matrix))
    if matrix.operators:
        tables.append(
            (operator_layout.cells_csv if is_whole else operator_layout.changes_csv)(matrix.operators)
        )
    if matrix.fallbacks and is_whole:
        tables.append(fallbacks_table(matrix, most=None))
    return "\r\n".join(map(csv_table, tables))


def matrix_json(matrix: Matrix, runs: Sequence[str], against: Sequence[str]) -> dict[str, Any]:
    causes = [
        {
            name: getattr(cause, name)
            for name in ("signature", "code", "state", "task", "message", "next_step")
        }
        | {"count": len(cause.cells), "cells": [_place(cell) for cell in cause.cells]}
        for cause in matrix.causes
    ]
    changes = [
        _place(each.after)
        | {"change": each.direction, "before": _content(each.before), "after": _content(each.after)}
        for each in matrix.changes or ()
    ]
    return {
        "schema": SCHEMA,
        "runs": list(runs),
        "simulated": matrix.simulated,
        "axes": {"rows": matrix.row_axis, "columns": matrix.column_axis},
        **({"metric": matrix.metric.name, "unit": matrix.metric.unit} if matrix.metric else {}),
        "rows": matrix.rows,
        "columns": matrix.columns,
        "cells": [_place(cell) | _content(cell) | _figure(cell) for cell in matrix.every_cell()],
        "counts": matrix.counts,
        "causes": causes,
        "spellings": dict(matrix.spellings),
        "against": list(against),
        "changes": None if matrix.changes is None else changes,
        **({"operators": operator_layout.operators_json(matrix.operators)} if matrix.operators else {}),
        **({"fallbacks": [asdict(each) for each in matrix.fallbacks]} if matrix.fallbacks else {}),
    }


def cells_named(cells: Sequence[MatrixCell]) -> str:
    """`phi2 (f16, q8_0)`"""
    columns: dict[str, list[str]] = {}
    for cell in cells:
        columns.setdefault(cell.row, []).append(cell.column)
    rows = [row if own == [NONE] else f"{row} ({', '.join(own)})" for row, own in columns.items()]
    return _some(rows, _MOST_ROWS_NAMED)


def _some(names: Sequence[str], most: int | None) -> str:
    more = len(names) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {more:,} more" if more else "")


def _why(change: CellChange) -> str:
    now, before = "; ".join(change.after.causes), "; ".join(change.before.causes)
    return ", ".join(filter(None, (now, before and f"was {before}")))


def _place(cell: MatrixCell) -> dict[str, Any]:
    return {"row": cell.row, "column": cell.column}


def _figure(cell: MatrixCell) -> dict[str, Any]:
    if (figure := cell.figure) is None:
        return {}
    remarks = list(filter(None, (figure.among, *figure.caveats)))
    return {"value": figure.value, "value_tasks": figure.tasks, "value_remarks": remarks}


def _content(cell: MatrixCell) -> dict[str, Any]:
    return {"state": cell.state, "remark": cell.remark or None, "tasks": cell.tasks, "causes": cell.causes}
