"""A sustained benchmark runs lap after lap, and its result is the hot steady state."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from farm.model.observation import Measurement, Observation
from farm.model.verdict import Finding
from farm.sdk.case import Case, figure, phase


def steady_state(laps: Sequence[Observation]) -> Observation:
    """The last third of the laps, pooled."""
    steady = laps[-math.ceil(len(laps) / 3) :]
    if len(steady) == 1:
        return steady[0]
    pooled = {
        name: _pooled([lap.measurements[name] for lap in steady if name in lap.measurements])
        for name in steady[-1].measurements
    }
    return replace(steady[-1], measurements=pooled)


def _pooled(parts: Sequence[Measurement]) -> Measurement:
    samples = [sample for part in parts for sample in part.samples or (part.mean,)]
    if len(samples) < 2 or not all(abs(sample) < 1e100 for sample in samples):
        return replace(parts[-1], mean=sum(samples) / len(samples))
    counts = [part.tokens_done for part in parts if part.tokens_done is not None]
    return replace(
        parts[-1],
        mean=statistics.fmean(samples),
        stdev=statistics.stdev(samples),
        n=len(samples),
        samples=tuple(samples),
        tokens_done=min(counts, default=None),
    )


def describe(case: Case) -> Finding:
    first = case.laps[0].observation.measurements
    start, end = case.evidence.steps[0], case.evidence.steps[-1]
    seconds = (end.started or 0) + (end.seconds or 0) - (start.started or 0)
    sample = f" ({len(case.laps)} kept, evenly spread)" if len(case.laps) <= end.lap else ""
    changes = [
        f"{phase(name)} went from {figure(first[name].mean)} to {figure(steady.mean)} tok/s"
        for name, steady in case.speeds.items()
        if name in first
    ]
    return Finding(
        code="sustained",
        message=f"The steady state after {end.lap + 1} laps{sample} in {seconds:.0f} s, heat included: "
        f"{'; '.join(changes) or 'no speed was measured'}.",
    )
