"""A comparison, as the command line, the dashboard and the JSON output give it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from farm.model.metric import Direction, metric_type
from farm.model.values import Param
from farm.model.verdict import Better, Verdict

DEFAULT_CONFIDENCE = 0.95
DEFAULT_MARGIN = 0.05

NO_METRIC = "speed"
"""Stands in for the metric in the row of measured tasks that have none to compare."""

ChangeOutcome = Direction | Literal["no change", "not enough data"]


@dataclass(frozen=True)
class Change:
    ratio: float | None
    """Above 1 where the candidate is better: its rate over the baseline's, or their times the other way."""
    low: float | None
    high: float | None
    outcome: ChangeOutcome
    n: tuple[int, int]
    """The invocations used, of the baseline and of the candidate."""
    paired: bool


@dataclass(frozen=True)
class Difference:
    """From the baseline's value to the candidate's, with its interval."""

    amount: float
    low: float | None
    high: float | None
    relative: bool
    """As a share of the baseline's value. Where a figure is zero or less, it is in the metric's unit."""


@dataclass(frozen=True)
class Side:
    label: str
    value: float | None
    """The baseline's median. For the candidate, that median moved by the row's difference."""
    tasks: Sequence[str]
    """The invocations used; where there is none, those that gave no result."""
    degraded: bool = False
    broken: Verdict | None = None
    """`failed` or `wrong`, if an invocation ended so and its job did not expect it."""
    median: float | None = None
    has_result: bool = True
    """A number that can be trusted, or a correctness task that passed."""
    verdict: Verdict | None = None
    """The gravest of its invocations'. None if none has ended."""
    fails: bool = False
    """An invocation has not ended, or ended in a way that fails a submit."""
    fell_back: bool = False
    """An invocation was degraded, and its job did not expect it."""
    build: str | None = None
    """The hash, if its invocations have one build."""
    build_name: str | None = None
    """The commit or version, where known. Those of several builds are listed."""


@dataclass(frozen=True)
class Row:
    device: str
    simulated: bool
    engine: str | None
    """Set where both sides have the same one."""
    model: str | None
    quantization: str | None
    params: Mapping[str, Param]
    """Those that both sides share."""
    metric: str
    baseline: Side
    candidate: Side
    change: Change
    difference: Difference | None = None
    unit: str | None = None
    better: Better | None = None
    device_model: str | None = None
    by_verdict: bool = False
    """Its tasks are not measured, and `metric` holds their kind."""
    is_addition: bool = False
    """farm added its metric to what the tasks were run for."""

    @property
    def newly(self) -> Verdict | None:
        """How the candidate broke or fell back to the CPU, where the baseline did not."""
        old, new = self.baseline, self.candidate
        if new.broken and new.broken not in (old.broken, old.verdict):
            return new.broken
        # A baseline that fell back now and then does not excuse a candidate that always does.
        did_too = old.degraded or (not new.degraded and (old.fell_back or old.verdict == Verdict.DEGRADED))
        return Verdict.DEGRADED if new.fell_back and old.has_result and not did_too else None

    @property
    def is_memory(self) -> bool:
        return metric_type(self.metric).is_memory

    @property
    def is_regression(self) -> bool:
        return bool(self.newly) or self.change.outcome in ("slower", "worse")

    @property
    def is_unsure(self) -> bool:
        return self.change.outcome == "not enough data"

    @property
    def outcome(self) -> str:
        """The verdicts speak before the numbers do."""
        old, new = self.baseline, self.candidate
        if self.is_regression:
            return f"newly {self.newly}" if self.newly else self.change.outcome
        if new.broken:
            return f"still {new.broken}"
        if not new.has_result:
            return "not measured"
        if not old.has_result and old.verdict in (Verdict.FAILED, Verdict.WRONG):
            return "mended"
        return self.change.outcome

    @property
    def is_unchecked(self) -> bool:
        """The candidate was lost, say, or its number is false. A regression could hide behind that."""
        return self.outcome == "not measured" and self.candidate.fails

    def as_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if name != "is_addition"}
        return fields | {"outcome": self.outcome, "regression": self.is_regression}


@dataclass(frozen=True)
class Comparison:
    rows: Sequence[Row]
    warnings: Sequence[str]
    confidence: float = DEFAULT_CONFIDENCE
    margin: float = DEFAULT_MARGIN
    not_compared: Mapping[str, str] = field(default_factory=dict)
    """Why, by metric. The warnings tell it too."""
    has_measured: bool = False
    """On either side, with a counterpart or without."""
    correctness: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """For each side's label, its correctness tasks, counted by how they ended. Empty if none has any."""

    @property
    def regressions(self) -> list[Row]:
        return [row for row in self.rows if row.is_regression]

    @property
    def is_unsure(self) -> bool:
        """No round is added for what farm adds to a benchmark, such as memory."""
        return not self.rows or any(row.is_unsure and not row.is_addition for row in self.rows)

    @property
    def why_no_pass(self) -> str | None:
        """Why a gate cannot pass even without a regression: a missing check is never a pass."""
        if not any(row.candidate.has_result for row in self.rows):
            return "the candidate has no speed that can be trusted and passed no correctness task"
        own = (row for row in self.rows if not row.by_verdict and not row.is_memory)
        if self.has_measured and not any(row.candidate.has_result for row in own):
            return "none of the benchmark's own metrics was compared"
        if unchecked := [row.candidate for row in self.rows if row.is_unchecked]:
            first = unchecked[0]
            return (
                f"the candidate has no result in {len(unchecked):,} of the {len(self.rows):,} rows "
                f"(see `farm show {first.tasks[0]}`)"
            )
        return None

    @property
    def counts(self) -> Mapping[str, int]:
        """The rows of each outcome, regressions first."""
        return Counter(row.outcome for row in sorted(self.rows, key=lambda row: not row.is_regression))

    @property
    def summary(self) -> str:
        """`1 slower, 3 no change`"""
        return ", ".join(f"{n:,} {outcome}" for outcome, n in self.counts.items()) or "nothing to compare"

    def row_of(self, tasks: Iterable[str], metric: str) -> Row | None:
        """The one in which any of these tasks is the candidate."""
        return next(filter(None, (self._by_candidate.get((task, metric)) for task in tasks)), None)

    @cached_property
    def _by_candidate(self) -> Mapping[tuple[str, str], Row]:
        return {
            (task, NO_METRIC if row.by_verdict else row.metric): row
            for row in self.rows
            for task in row.candidate.tasks
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "confidence": self.confidence,
            "margin": self.margin,
            "rows": [row.as_json() for row in self.rows],
            "not_compared": [{"metric": name, "reason": why} for name, why in self.not_compared.items()],
            "warnings": list(self.warnings),
            "correctness": {label: dict(counts) for label, counts in self.correctness.items()},
        }
