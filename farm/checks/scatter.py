"""Whether the repeats of a speed agree well enough for their mean to be trusted."""

import math
from collections.abc import Iterator, Sequence

from farm.checks.findings import disproof
from farm.model.metric import MetricType
from farm.model.verdict import DECODE, Finding
from farm.sdk.case import Case, figure, phase

_UNRETRIED_SCATTER_ALLOWANCE = 2


def scatter(case: Case, declared: Sequence[MetricType], *, clock_fell: bool) -> Iterator[Finding]:
    """A clock that falls between repeats explains their scatter, and has its own finding."""
    policy = case.task.scatter
    # A log cannot be tried again to tell a busy moment from a useless figure, so it gets more room.
    limit = policy.retry * (_UNRETRIED_SCATTER_ALLOWANCE if case.evidence.imported else 1)
    units = dict.fromkeys(case.speeds, "tok/s") | {
        each.name: each.unit or "" for each in declared if each.is_speed
    }
    for name, speed in case.observation.measurements.items():
        if name not in units or not speed.is_real or speed.stdev is None or not math.isfinite(speed.stdev):
            continue
        share = speed.stdev / speed.mean
        figures = f"{figure(speed.mean)} ± {figure(speed.stdev)} {units[name]}".strip()
        spread = f"{phase(name)} scatters by {share:.0%} ({figures})"
        early = name == DECODE and case.observation.may_stop_early
        if share > limit and (early or not clock_fell):
            cause = "generation ending early in some repeats" if early else "other work on the device"
            yield disproof(
                "scatter",
                name,
                f"{spread}, above the limit of {limit:.0%}. The likely cause is {cause}.",
                "Quieten the device, or measure more tokens.",
            ).model_copy(update={"retry": "scatter"})
        elif share > policy.note:
            yield Finding(code="noisy", message=f"{spread}{', as the clock fell' * clock_fell}.")
