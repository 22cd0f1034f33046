"""A comparison laid out for people, and for spreadsheets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from farm.model.comparison import Comparison, Difference, Row, Side
from farm.model.metric import metric_type
from farm.model.result import Result
from farm.model.values import Param
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.builds import build_change
from farm.report.cells import between_invocations
from farm.report.comparison.context import builds_line, correctness_line
from farm.report.exports import markdown_table, markdown_text
from farm.report.table import Cell, Table, Toned

_DATA_COLUMNS = (
    *("device", "simulated", "engine", "model", "quantization", "params", "metric"),
    *("baseline", "baseline_value", "baseline_degraded", "baseline_n"),
    *("candidate", "candidate_value", "candidate_degraded", "candidate_n"),
    *("ratio", "low", "high", "paired", "outcome", "regression"),
    *("unit", "better", "baseline_median", "candidate_median"),
    *("baseline_build", "baseline_build_name", "candidate_build", "candidate_build_name"),
)
_ANSWER = ("outcome", "change", "metric")


def shown_rows(comparison: Comparison) -> list[Row]:
    return [row for row in comparison.rows if row.is_regression or not metric_type(row.metric).is_detail]


def footnotes(comparison: Comparison) -> Iterator[str]:
    if hidden := len(comparison.rows) - len(shown_rows(comparison)):
        yield f"Left to JSON and CSV: {wording.counted(hidden, 'row')} of percentiles, with no regression."


def comparison_table(comparison: Comparison) -> Table:
    rows = shown_rows(comparison)
    old, new = side_labels(rows)
    several_engines = len({row.engine for row in rows}) > 1
    cells: list[list[Cell]] = [
        [
            row.device + "*" * row.simulated,
            (row.engine or "") if several_engines else "",
            row.model or "",
            row.quantization or "",
            wording.parameters(row.params),
            metric_label(row),
            side_text(row.baseline, named=old is None),
            side_text(row.candidate, named=new is None),
            *difference_texts(row.difference),
            sample_text(row),
            outcome_cell(row),
        ]
        for row in rows
    ]
    columns = ["device", "engine", "model", "quant", "parameters", "metric", *side_headings(rows)]
    columns += ["change", f"{comparison.confidence * 100:g}% interval", "from", "outcome"]
    return Table(columns, cells).without_empty_columns()


def side_labels(rows: Sequence[Row]) -> tuple[str | None, str | None]:
    """None for a side that has several, so that each row must name its own."""
    old, new = {row.baseline.label for row in rows}, {row.candidate.label for row in rows}
    return old.pop() if len(old) == 1 else None, new.pop() if len(new) == 1 else None


def side_headings(rows: Sequence[Row]) -> tuple[str, str]:
    old, new = side_labels(rows)
    old, new = old or "baseline", new or "candidate"
    is_estimated = any(row.difference and max(row.change.n) > 1 for row in rows)
    return (f"{old} (median)", f"{new} (estimate)") if is_estimated else (old, new)


def answer_table(comparison: Comparison) -> Table:
    """For lines of text, where a long name must not push the answer out of sight. `notes` completes it."""
    shared = _shared_params(shown_rows(comparison))
    rows = [
        replace(row, params={name: value for name, value in row.params.items() if name not in shared})
        for row in comparison.rows
    ]
    table = comparison_table(replace(comparison, rows=rows))
    first = [table.columns.index(name) for name in _ANSWER if name in table.columns]
    order = [*first, *(index for index in range(len(table.columns)) if index not in first)]
    return Table([table.columns[i] for i in order], [[row[i] for i in order] for row in table.rows])


def notes(comparison: Comparison) -> Iterator[str]:
    """The lines below `answer_table`."""
    yield from _common_ground(comparison)
    yield from builds_line(comparison)
    yield from footnotes(comparison)


def _common_ground(comparison: Comparison) -> Iterator[str]:
    if shared := _shared_params(shown_rows(comparison)):
        yield f"All rows: {wording.parameters(shared)}"


def _shared_params(rows: Sequence[Row]) -> dict[str, Param]:
    """A check of the answers has no lengths, and does not keep those from being shared."""
    measured = [row for row in rows if not row.by_verdict] or rows
    return {
        name: value
        for name, value in (measured[0].params.items() if len(rows) > 1 else ())
        if all(name in row.params for row in measured)
        and all(row.params.get(name, value) == value for row in rows)
    }


def metric_label(row: Row) -> str:
    return metric_type(row.metric, row.unit).label


def describe_row(row: Row) -> str:
    """`slower than main: decode tok/s 50.0 → 40.0, -20.0% (-21.1% to -18.9%)`"""
    old, new = (side_text(side, named=False) for side in _sides(row))
    amount, interval = difference_texts(row.difference)
    link = "than" if row.outcome in ("slower", "faster", "worse", "better") else "against"
    change = (f", {amount}" if amount else "") + (f" ({interval})" if interval else "")
    if any(side.build_name for side in _sides(row)) and (builds := build_change(*_sides(row))):
        change += f", {builds}"
    return f"{row.outcome} {link} {row.baseline.label}: {metric_label(row)} {old} → {new}{change}"


def markdown(comparison: Comparison) -> str:
    """For a pull request."""
    above = (*builds_line(comparison), correctness_line(comparison))
    below = (*_common_ground(comparison), *footnotes(comparison), *comparison.warnings)
    parts = (
        f"**{comparison.summary}**\n",
        *(f"{markdown_text(line)}\n" for line in above),
        markdown_table(answer_table(comparison)),
        "".join(f"- {markdown_text(line)}\n" for line in below),
    )
    return "\n".join(filter(None, parts))


def data_table(comparison: Comparison) -> Table:
    """Plain numbers, one to a column."""
    return Table(_DATA_COLUMNS, [_data(row) for row in comparison.rows])


def _data(row: Row) -> list[Cell]:
    change = row.change
    figures: list[str | float | None] = [row.device, row.simulated, row.engine, row.model, row.quantization]
    figures += [wording.parameters(row.params), row.metric]
    for side, count in zip(_sides(row), change.n, strict=True):
        figures += [side.label, side.value, side.degraded, count]
    figures += [change.ratio, change.low, change.high, change.paired, row.outcome, row.is_regression]
    figures += [row.unit, row.better, row.baseline.median, row.candidate.median]
    figures += [each for side in _sides(row) for each in (side.build, side.build_name)]
    return ["" if each is None else wording.param_value(each) for each in figures]


def _sides(row: Row) -> tuple[Side, Side]:
    return row.baseline, row.candidate


def side_text(side: Side, *, named: bool) -> str:
    if side.value is not None:
        value = wording.number(side.value)
    elif not side.tasks:
        value = "no task"
    elif side.has_result:
        value = side.broken or "passed"
    elif side.verdict in (Verdict.OK, Verdict.DEGRADED):
        value = "not yet ended" if side.fails else "no number"
    else:
        value = (side.verdict or "not yet ended") + " (expected)" * (not side.fails)
    return f"{side.label}: " * named + value + " (degraded)" * side.degraded


def difference_texts(difference: Difference | None) -> tuple[str, str]:
    """The amount, and its interval."""
    if difference is None:
        return "", ""
    amount, low, high = (
        "" if each is None else wording.signed(each, relative=difference.relative)
        for each in (difference.amount, difference.low, difference.high)
    )
    return amount, low and f"{low} to {high}"


def sample_text(row: Row) -> str:
    old, new = row.change.n
    if row.better is None or row.by_verdict:
        return ""
    return wording.counted(old, "round") if row.change.paired else f"{old} + {new} invocations"


def outcome_cell(row: Row) -> Toned:
    """Its tone is the verdict, where the outcome names one."""
    return Toned(row.outcome, row.outcome.removeprefix("newly ").removeprefix("still "))


def fold_rounds(results: Sequence[Result]) -> list[Result]:
    """Rounds with one verdict become one result, with the mean and scatter between their invocations."""
    alike: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        causes = tuple(finding.code for finding in result.findings if finding.verdict)
        invalid = frozenset(name for name, metric in result.metrics.items() if not metric.valid)
        key = (result.group, result.engine, result.device, result.verdict, causes, invalid)
        alike[result.task if result.group is None else key].append(result)
    return [_folded(rounds) for rounds in alike.values()]


def _folded(rounds: Sequence[Result]) -> Result:
    first = replace(rounds[0], round=None)
    if len(rounds) == 1:
        return first
    # One note of each kind: its figures differ from round to round.
    findings = {finding.code: finding for each in reversed(rounds) for finding in each.findings}
    names = {name for each in rounds for name in each.metrics}
    return replace(
        first,
        task=f"{first.task}+{len(rounds) - 1}",
        attempts=max(each.attempts for each in rounds),
        metrics={
            name: between_invocations([r.metrics[name] for r in rounds if name in r.metrics])
            for name in names
        },
        findings=tuple(findings.values()),
    )
