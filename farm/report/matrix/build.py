"""Lays results out on two axes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from farm.model.errors import UserError
from farm.model.result import Result
from farm.report.axes import NONE, axis_named, check_axis, order_on, value_on
from farm.report.builds import with_build_labels
from farm.report.matrix.cells import causes_of, cell_of, culprits_of, current, state_of
from farm.report.matrix.fallbacks import ranked_fallbacks
from farm.report.matrix.figures import metric_named, with_figures
from farm.report.matrix.models import model_labels
from farm.report.matrix.view import Cause, CellChange, Matrix, MatrixCell, State
from farm.report.operators.build import build_operator_matrix
from farm.report.operators.counts import tests_operators

_MOST_CELLS = 250_000
_KNOWN_ONCE_RUN = ("device", "soc", "build")


def build_matrix(
    results: Iterable[Result],
    *,
    rows: str = "model",
    columns: str = "quantization",
    aliases: Mapping[str, str] | None = None,
    against: Iterable[Result] | None = None,
    value: str | None = None,
) -> Matrix:
    """`aliases` lead from a model's spelling to the name to show. `against` are earlier results.

    `value` is the metric whose figures the cells show.
    """
    rows, columns = axis_named(rows), axis_named(columns)
    if rows == columns:
        raise UserError(f"rows and columns are both '{rows}'. Choose two different axes.")
    now, earlier = list(_lightened(results, value)), list(_lightened(against or ()))
    for axis in (rows, columns):
        check_axis(axis, {name for result in now for name in result.params})
    labels = model_labels([*now, *earlier], aliases or {})
    now, earlier = _relabelled(now, labels), _relabelled(earlier, labels)
    if "build" in (rows, columns):
        now, earlier = with_build_labels(now, earlier)
    matrix = replace(_laid_out(now, rows, columns), fallbacks=ranked_fallbacks(now))
    if against is not None:
        matrix = replace(matrix, changes=tuple(_changes(_laid_out(earlier, rows, columns), matrix)))
    if value is not None:
        matrix = with_figures(matrix, metric_named(value, now), now)
    if tests := list(filter(tests_operators, now)):
        before = None if against is None else list(filter(tests_operators, earlier))
        matrix = replace(
            matrix,
            operators=build_operator_matrix(tests, before, by_device="device" in (rows, columns)),
            simulated=matrix.simulated or any(each.simulated for each in tests),
        )
    return replace(matrix, spellings=_spellings(labels)) if "model" in (rows, columns) else matrix


def _lightened(results: Iterable[Result], kept: str | None = None) -> Iterator[Result]:
    """Until one has the metric `kept`, they keep all, from which to suggest another."""
    is_known = kept is None
    for result in results:
        is_known = is_known or kept in result.metrics
        metrics = {name: each for name, each in result.metrics.items() if name == kept or not is_known}
        yield result if len(metrics) == len(result.metrics) else replace(result, metrics=metrics)


def _relabelled(results: Sequence[Result], labels: Mapping[str, str]) -> list[Result]:
    """Copying a result is slow, and few need it."""
    labelled = ((result, labels.get(result.model or "")) for result in results)
    return [result if label == result.model else replace(result, model=label) for result, label in labelled]


def _spellings(labels: Mapping[str, str]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    others: dict[str, list[str]] = defaultdict(list)
    for spelling, label in sorted(labels.items(), key=lambda pair: order_on("model", pair[1])):
        if spelling != label:
            others[label].append(spelling)
    return tuple((label, tuple(spellings)) for label, spellings in others.items())


def _laid_out(results: Sequence[Result], row_axis: str, column_axis: str) -> Matrix:
    results = [each for each in results if not tests_operators(each)]
    rows, columns = _labels(row_axis, results), _labels(column_axis, results)
    if len(rows) * len(columns) > _MOST_CELLS:
        raise UserError(
            f"{len(rows):,} rows by {len(columns):,} columns is past the limit of {_MOST_CELLS:,} cells. "
            "Choose other axes, or fewer runs."
        )
    placed: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        placed[value_on(row_axis, result), value_on(column_axis, result)].append(result)
    counted = {(row, column): current(placed.get((row, column), ())) for row in rows for column in columns}
    cells = tuple(tuple(cell_of(row, column, counted[row, column]) for column in columns) for row in rows)
    causes = _causes([(cell, counted[cell.row, cell.column]) for row in cells for cell in row])
    simulated = any(result.simulated for found in counted.values() for result in found)
    return Matrix(row_axis, column_axis, rows, columns, cells, causes, simulated=simulated)


def _labels(axis: str, results: Sequence[Result]) -> tuple[str, ...]:
    """A task that reached no device opens no column of its own beside the devices."""
    values = {value_on(axis, each) for each in results if each.attempts or axis not in _KNOWN_ONCE_RUN}
    return tuple(sorted(values or ([NONE] if results else []), key=lambda value: order_on(axis, value)))


def _causes(cells: Sequence[tuple[MatrixCell, Sequence[Result]]]) -> tuple[Cause, ...]:
    blocked: dict[str, list[MatrixCell]] = defaultdict(list)
    examples: dict[str, Result] = {}
    for cell, results in cells:
        for signature in cell.causes:
            blocked[signature].append(cell)
            examples.setdefault(signature, next(each for each in results if signature in causes_of(each)))
    causes = [_cause(signature, example, blocked[signature]) for signature, example in examples.items()]
    return tuple(sorted(causes, key=lambda each: (not each.state.blocks, -len(each.cells), each.signature)))


def _cause(signature: str, example: Result, cells: Sequence[MatrixCell]) -> Cause:
    found = causes_of(example)[signature]
    # Where triage has named an operator, that is what to work on.
    telling = next(iter(culprits_of(example)), found)
    next_step = telling.next_step or found.next_step
    return Cause(
        signature, found.code, state_of(example), tuple(cells), example.task, telling.message, next_step
    )


def _changes(before: Matrix, after: Matrix) -> Iterator[CellChange]:
    old, new = ({(cell.row, cell.column): cell for cell in each.every_cell()} for each in (before, after))
    for place in new | old:
        absent = MatrixCell(*place, State.UNTESTED)
        was, now = old.get(place, absent), new.get(place, absent)
        if was.state is not now.state or (now.state.blocks and set(was.causes) != set(now.causes)):
            yield CellChange(was, now)
