"""A comparison for a page: each row's answer first, and what all rows share stated once."""

from collections.abc import Sequence
from dataclasses import dataclass

from farm.model.comparison import Comparison, Row
from farm.report import wording
from farm.report.comparison.tables import (
    difference_texts,
    metric_label,
    outcome_cell,
    sample_text,
    side_headings,
    side_labels,
    side_text,
)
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
    old, new = side_labels(rows)
    laid_out = [
        ComparedRow(
            row,
            outcome_cell(row),
            *difference_texts(row.difference),
            metric_label(row),
            _joined([text for name, text in own.items() if name not in shared]),
            side_text(row.baseline, named=old is None),
            side_text(row.candidate, named=new is None),
        )
        for row, own in zip(rows, traits, strict=True)
    ]
    return ComparisonLayout(laid_out, _joined(list(shared.values())), *side_headings(rows))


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
    return traits | ({"from": sample} if (sample := sample_text(row)) else {})
