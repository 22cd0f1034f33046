"""What a comparison says beside its rows: which builds it is of, and how their answers were checked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from farm.model.comparison import Comparison
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.report import wording

_ENDINGS = {None: "not yet ended", Verdict.OK: "passed", Verdict.DEGRADED: "passed on the CPU (degraded)"}


def correctness_of(sides: Iterable[tuple[str, Result]]) -> dict[str, dict[str, int]]:
    """From each result with its side's label."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for label, result in sides:
        ending = _ENDINGS.get(result.verdict, str(result.verdict)) + " (expected)" * result.expected
        counts[label].update([ending] if result.kind == "correctness" else [])
    return {label: dict(each) for label, each in counts.items()} if any(counts.values()) else {}


def correctness_line(comparison: Comparison) -> str:
    if not comparison.correctness:
        return "Correctness: not checked. No correctness task is part of this comparison."
    sides = (f"{label}: {_endings(counts)}" for label, counts in comparison.correctness.items())
    return f"Correctness of {'; of '.join(sides)}."


def _endings(counts: Mapping[str, int]) -> str:
    told = (f"{wording.counted(count, 'task')} {ending}" for ending, count in counts.items())
    return ", ".join(told) or "not checked"


def builds_line(comparison: Comparison) -> Iterator[str]:
    """None where no build has a name, since hashes alone tell a reader nothing."""
    sides = [*(row.baseline for row in comparison.rows), *(row.candidate for row in comparison.rows)]
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for side in sides:
        if name := side.build_name or (side.build and side.build[:12]):
            names[side.label][name] = None
    if any(side.build_name and side.build_name != side.label for side in sides):
        told = (f"{label} is {wording.some(each, ', ')}" for label, each in names.items())
        yield f"Builds: {'; '.join(told)}."
