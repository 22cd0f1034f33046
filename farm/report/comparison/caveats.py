"""What a reader must know before trusting a comparison."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from farm.model.comparison import NO_METRIC, Row
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.builds import BuildLabels
from farm.report.cells import circumstances
from farm.report.comparison.figures import FigureRow
from farm.report.comparison.matching import Match
from farm.report.results import SIMULATED

SETTING = "setting"
"""Among what the sides are meant to differ in, where they are two settings."""


def differences(matches: Sequence[Match], intended: Collection[str]) -> Iterator[str]:
    """One warning for each thing that differs, however many cells it touches."""
    contrasts: dict[str, list[str]] = {}
    for found in matches:
        builds = BuildLabels([*found.baseline, *found.candidate])
        yield from builds.ambiguities()
        old, new = _traits(found.baseline, builds), _traits(found.candidate, builds)
        # What a side has no value for, because it never ran or was imported, cannot be said to differ.
        for what in (each for each in old if each in new):
            before, after = old[what], new[what]
            mixed = max(len(before), len(after)) > 1 and not found.paired
            if what == "build" and _is_one_build([*found.baseline, *found.candidate]):
                continue
            if mixed or (set(before) != set(after) and what not in intended):
                contrasts.setdefault(what, []).append(
                    f"{wording.some(before, '+')} against {wording.some(after, '+')}"
                )
    for what, found_in in contrasts.items():
        yield f"The results differ in {what}, which may explain a change: {wording.some(found_in, '; ')}."


def _is_one_build(results: Sequence[Result]) -> bool:
    """Two commits may give the same files."""
    return len({each.build for each in results if each.build}) == 1


def _traits(results: Sequence[Result], builds: BuildLabels) -> Mapping[str, list[str]]:
    traits: dict[str, dict[str, None]] = {}
    for result in results:
        own = {"engine": result.engine, **circumstances(result), "build": builds.of(result)}
        for what, value in own.items():
            if value:
                traits.setdefault(what, {})[value] = None
    return {what: list(values) for what, values in traits.items()}


def left_out(matches: Sequence[Match], unmatched: Sequence[Result], rows: Sequence[Row]) -> Iterator[str]:
    if unmatched:
        subjects = wording.some(map(_unmatched, sorted(unmatched, key=lambda each: not each.fails())), "; ")
        yield f"No counterpart on the other side for {wording.counted(len(unmatched), 'task')}: {subjects}."
    used = {task for row in rows for s in (row.baseline, row.candidate) if s.has_result for task in s.tasks}
    benchmarks = [found for found in matches if not found.by_verdict]
    every = {each.task: each for found in benchmarks for each in (*found.baseline, *found.candidate)}
    reasons = Counter(_why_unused(each) for task, each in every.items() if task not in used)
    if reasons:
        yield f"Invocations left out: {', '.join(f'{count} {why}' for why, count in reasons.items())}."


def _unmatched(result: Result) -> str:
    verdict = f" ({result.verdict or 'not yet ended'})" if result.fails() else ""
    return f"{result.engine} {wording.subject(result)}{verdict}"


def metrics_left_out(reasons: Mapping[str, str], rows: Sequence[Row]) -> Iterator[str]:
    names: dict[str, list[str]] = defaultdict(list)
    compared = {row.metric for row in rows}
    for name, why in reasons.items():
        names[why].append(f"{name} in some cells" if name in compared else name)
    for why, alike in names.items():
        yield f"Not compared: {', '.join(alike)} ({why})."
    if any(
        row.metric == NO_METRIC and not row.better and row.candidate.verdict == Verdict.OK for row in rows
    ):
        yield "No metric is known to be a speed, or to have a direction, so only verdicts were compared."


def _why_unused(result: Result) -> str:
    if result.verdict == Verdict.OK:
        return "without a partner or a number to compare"
    return Verdict.DEGRADED if result.is_degraded else result.verdict or "not yet ended"


def weaknesses(rows: Sequence[Row], intended: Collection[str]) -> Iterator[str]:
    measured = [row.change for row in rows if row.difference and not isinstance(row, FigureRow)]
    unpaired = [change for change in measured if not change.paired]
    if any(min(change.n) < 2 for change in unpaired):
        fix = (
            "Run the job several times, and name all its runs: --run r1,r2,r3"
            if SETTING in intended
            else "Put both builds in one job, under `engines:` with a `baseline:`, or run each side "
            "several times and name them all: farm compare r1,r3,r5 r2,r4,r6"
        )
        yield (
            "One invocation gives a ratio but no interval, as its repeats share one temperature and one "
            f"process. {fix}"
        )
    if any(min(change.n) > 1 for change in unpaired):
        yield "The sides were not interleaved, so a drift in heat or load between them counts as a change."
    unsure = (row for row in rows if row.difference and row.change.paired and row.is_unsure)
    if any(not row.is_addition for row in unsure):
        yield "For tighter intervals, allow more rounds in the job: `paired: {rounds: 24}`."
    if any(row.baseline.degraded or row.candidate.degraded for row in rows):
        yield "A side marked degraded did not run as asked: it ran wholly or partly on the CPU."
    if any(row.simulated for row in rows):
        yield SIMULATED
