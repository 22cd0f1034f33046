"""A comparison for a page: each row's answer first, and what all rows share stated once."""

from collections.abc import Sequence
from dataclasses import dataclass

from farm.model.comparison import Comparison, Row, Side
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.comparison.tables import metric_label, outcome_cell
from farm.report.table import Toned


@dataclass(frozen=True)
class ComparedRow:
    row: Row
    outcome: Toned
    change: str
    interval: str
    metric: str
    subject: str
    """What sets it apart from the other rows."""
    baseline: str
    candidate: str


@dataclass(frozen=True)
class ComparisonLayout:
    rows: Sequence[ComparedRow]
    shared: str
    baseline: str
    candidate: str


def lay_out(comparison: Comparison) -> ComparisonLayout:
    rows = comparison.rows
    traits = [_traits(row) for row in rows]
    # A correctness row has no parameters and no rounds, which must not put them into every other row.
    measured = [each for row, each in zip(rows, traits, strict=True) if not row.by_verdict] or traits
    shared = {
        name: text
        for name, text in (measured[0] if measured else {}).items()
        if all(name in each for each in measured) and all(each.get(name, text) == text for each in traits)
    }
    old, new = (
        next(iter(labels)) if len(labels) == 1 else None
        for labels in ({row.baseline.label for row in rows}, {row.candidate.label for row in rows})
    )
    laid_out = [
        ComparedRow(
            row,
            outcome_cell(row),
            *_difference(row),
            metric_label(row),
            _joined([text for name, text in own.items() if name not in shared]),
            _figure(row.baseline, named=old is None),
            _figure(row.candidate, named=new is None),
        )
        for row, own in zip(rows, traits, strict=True)
    ]
    old, new = old or "baseline", new or "candidate"
    if any(row.difference and max(row.change.n) > 1 for row in rows):
        old, new = f"{old} (median)", f"{new} (estimate)"
    return ComparisonLayout(laid_out, _joined(list(shared.values())), old, new)


def _joined(texts: Sequence[str]) -> str:
    return ", ".join(filter(None, texts))


def _traits(row: Row) -> dict[str, str]:
    traits = {
        "model": row.model or "",
        "quantization": row.quantization or "",
        "engine": row.engine or "",
        **{f"parameter {name}": wording.parameters({name: value}) for name, value in row.params.items()},
        "device": row.device + " (simulated)" * row.simulated,
    }
    if row.better is not None and not row.by_verdict:
        old, new = row.change.n
        traits["from"] = wording.counted(old, "round") if row.change.paired else f"{old} + {new} invocations"
    return traits


def _difference(row: Row) -> tuple[str, str]:
    if (found := row.difference) is None:
        return "", ""
    amount, low, high = (
        "" if each is None else wording.signed(each, relative=found.relative)
        for each in (found.amount, found.low, found.high)
    )
    return amount, low and f"{low} to {high}"


def _figure(side: Side, *, named: bool) -> str:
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
