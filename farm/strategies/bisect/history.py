"""What a bisection has seen so far."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from farm.model.bisection import Purpose, Round, Symptom
from farm.model.metric import MetricType
from farm.model.result import Result
from farm.model.verdict import Verdict

FAULTS = (Verdict.FAILED, Verdict.WRONG, Verdict.IMPLAUSIBLE, Verdict.DEGRADED)
"""The gravest first."""


@dataclass(frozen=True)
class Invocation:
    """One run of one build."""

    values: Mapping[str, float] = field(default_factory=dict)
    """The metrics that can be trusted."""
    fault: Verdict | None = None
    """What the build is to blame for. Heat and scatter are the device's."""
    code: str | None = None
    is_degraded: bool = False
    place: object = None
    codes: Collection[str] = ()
    """Of all its findings. Among operator tests, a crash is only a note beside a wrong case."""

    @classmethod
    def of(cls, result: Result) -> Self:
        faults = (each for each in result.findings if each.verdict in FAULTS and not each.retry)
        fault = next(faults, None)
        values = {name: result.value(name) for name in result.metrics if not result.why_not_comparable(name)}
        return cls(
            {name: value for name, value in values.items() if value and value > 0},
            fault.verdict if fault else None,
            fault.code if fault else None,
            result.is_degraded,
            (result.device, tuple(result.slots)),
            {each.code for each in result.findings},
        )


@dataclass(frozen=True)
class History:
    builds: int
    is_measured: Sequence[bool]
    """For each cell, whether it is run for its metrics."""
    rounds: Sequence[tuple[Round, Sequence[Invocation]]]
    metrics: Mapping[str, MetricType]
    unbuilt: Collection[int] = ()
    metric: str | None = None
    seeks_improvement: bool = False

    @property
    def last(self) -> int:
        return self.builds - 1

    def by_build(self, cell: int) -> dict[int, list[Invocation]]:
        found: dict[int, list[Invocation]] = {}
        for round_, invocations in self.rounds:
            for build, invocation in (
                zip(round_.builds, invocations, strict=True) if round_.cell == cell else ()
            ):
                found.setdefault(build, []).append(invocation)
        return found

    def pairs(self, purpose: Purpose, cell: int, old: int, new: int) -> list[tuple[Invocation, Invocation]]:
        return [
            (invocations[round_.builds.index(old)], invocations[round_.builds.index(new)])
            for round_, invocations in self.rounds
            if (round_.purpose, round_.cell) == (purpose, cell) and sorted(round_.builds) == [old, new]
        ]

    def next_pair(self, purpose: Purpose, cell: int, old: int, new: int) -> Round:
        """Each round mirrors the one before it, which cancels steady drift."""
        is_mirror = len(self.pairs(purpose, cell, old, new)) % 2
        return Round(purpose=purpose, cell=cell, builds=(new, old) if is_mirror else (old, new))


@dataclass(frozen=True)
class NextRounds:
    rounds: Sequence[Round]
    between: tuple[int, int]
    """The builds between which it is looking."""
    symptom: Symptom | None = None


class TooFewResultsError(Exception):
    def __init__(self, next_rounds: NextRounds) -> None:
        super().__init__()
        self.next_rounds = next_rounds


def middle(low: int, high: int, unusable: Collection[int]) -> int | None:
    """The usable build nearest to the middle of those between the two."""
    between: Iterable[int] = (each for each in range(low + 1, high) if each not in unusable)
    return min(between, key=lambda each: abs(2 * each - low - high), default=None)


def doubt_about(low: int, high: int) -> str:
    skipped = high - low - 1
    which = "the build" if skipped == 1 else f"the {skipped} builds"
    return f"{which} between these could not be built or judged" if skipped else ""
