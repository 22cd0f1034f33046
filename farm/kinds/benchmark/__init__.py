"""Benchmarks: how fast an engine is, and whether the speed that it prints can be true."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from farm.config.matrix import Axes
from farm.kinds.benchmark import bandwidth, latency, plausibility, sweep
from farm.kinds.operators.follow_up import follow_up
from farm.model.observation import Measurement
from farm.model.result import JudgedTask
from farm.model.values import Duration
from farm.model.verdict import Finding
from farm.sdk.case import Case
from farm.sdk.kind import RunningAttempt, TaskKind

_DEFAULT_LENGTHS = {"prompt_tokens": (128,), "decode_tokens": (32,)}


class Benchmark(TaskKind):
    parameters = {"sustained": Annotated[Duration, Field(gt=0)]}
    waits_for = ("correctness",)

    def default_axes(self, given: Axes, waiting: Sequence[Axes]) -> Axes:
        return {} if given.keys() & _DEFAULT_LENGTHS else _DEFAULT_LENGTHS

    def after_steps(self, attempt: RunningAttempt) -> None:
        follow_up(attempt, triage=False)

    def measure(self, case: Case) -> Mapping[str, Measurement]:
        return latency.first_token(case)

    def check(self, case: Case) -> Iterator[Finding]:
        yield from plausibility.impossible_figures(case)
        yield from plausibility.stopped_early(case)
        yield from plausibility.too_few_tokens(case)
        yield from bandwidth.decode_exceeds_bandwidth(case)
        yield from plausibility.contradicts_wall_time(case)
        yield from plausibility.decode_outruns_prefill(case)

    def check_sweep(self, tasks: Sequence[JudgedTask]) -> Iterable[tuple[int, Finding]]:
        return sweep.check_sweep(tasks)
