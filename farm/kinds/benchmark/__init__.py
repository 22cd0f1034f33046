"""Benchmarks: how fast an engine is, and whether the speed that it prints can be true."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from farm.checks.judge import judge_safely
from farm.config.matrix import Axes
from farm.kinds.benchmark import bandwidth, energy, latency, plausibility, sweep
from farm.kinds.benchmark.section import BenchmarkSection, energy_window
from farm.kinds.operators.follow_up import follow_up
from farm.model.observation import Measurement
from farm.model.result import JudgedTask
from farm.model.values import Duration
from farm.model.verdict import DECODE, Finding
from farm.sdk.case import Case
from farm.sdk.kind import Planning, RunningAttempt, TaskDraft, TaskKind

_DEFAULT_LENGTHS = {"prompt_tokens": (128,), "decode_tokens": (32,)}


class Benchmark(TaskKind):
    section = BenchmarkSection
    parameters = {"sustained": Annotated[Duration, Field(gt=0)]}
    waits_for = ("correctness",)

    def default_axes(self, given: Axes, waiting: Sequence[Axes]) -> Axes:
        return {} if given.keys() & _DEFAULT_LENGTHS else _DEFAULT_LENGTHS

    def planner(self, planning: Planning) -> Callable[[TaskDraft], TaskDraft]:
        """A task that does not ask for energy is stored with no word of it."""
        return super().planner(planning) if planning.section.energy else lambda draft: draft

    def after_steps(self, attempt: RunningAttempt) -> None:
        follow_up(attempt, triage=False)
        if energy_window(attempt.evidence.task):
            decode = judge_safely(attempt.evidence).metrics.get(DECODE)
            if decode and decode.valid:
                attempt.measure_energy()

    def measure(self, case: Case) -> Mapping[str, Measurement]:
        return latency.first_token(case) | energy.measure(case)

    def check(self, case: Case) -> Iterator[Finding]:
        yield from plausibility.impossible_figures(case)
        yield from plausibility.stopped_early(case)
        yield from plausibility.too_few_tokens(case)
        yield from bandwidth.decode_exceeds_bandwidth(case)
        yield from plausibility.contradicts_wall_time(case)
        yield from plausibility.decode_outruns_prefill(case)
        yield from energy.check(case)

    def check_sweep(self, tasks: Sequence[JudgedTask]) -> Iterable[tuple[int, Finding]]:
        return sweep.check_sweep(tasks)
