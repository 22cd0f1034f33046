"""The memory that the engine took: its processes' own, and that of a GPU or NPU."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from farm.checks.placement import ran_on
from farm.model.verdict import DEVICE_MEMORY, PEAK_MEMORY, Finding, Metric
from farm.sdk.case import Case

_SECONDS_FOR_TWO_SAMPLES = 1
_NEAR_THE_PEAK = 0.99
# The readings that hold two samples. One answer of npu-smi stands for six readings.
_READINGS_TO_SETTLE = {PEAK_MEMORY: 2, DEVICE_MEMORY: 7}


def memory_metrics(case: Case) -> dict[str, Metric]:
    sizes = {PEAK_MEMORY: 0, DEVICE_MEMORY: case.observation.placement.accelerator_bytes}
    sizes |= {name: max(samples) for name, samples in _sampled(case).items()}
    return {name: Metric(mean=round(size / 2**20, 1), n=1) for name, size in sizes.items() if size}


def check_memory(case: Case) -> Iterator[Finding]:
    known = memory_metrics(case)
    if case.task.measured:  # No other task's memory is compared.
        yield from _undersampled(case)
    if any(each.engine_peak_bytes and not each.covers_tree for each in case.evidence.trace):
        yield Finding(
            code="memory-one-process",
            message="The peak memory is that of the first process alone, without those that it started.",
            metrics=(PEAK_MEMORY,),
        )
    if PEAK_MEMORY in known and DEVICE_MEMORY not in known and ran_on(case) != {"cpu"}:
        yield Finding(
            code="device-memory-unknown",
            message="The peak memory leaves out what is in the accelerator's own buffers, "
            "and nothing here tells their size.",
        )


def _sampled(case: Case) -> dict[str, list[int]]:
    """Reading by reading, for each figure that is taken from the trace."""
    trace = case.evidence.trace
    if not trace:
        return {}
    sizes = {PEAK_MEMORY: [reading.engine_peak_bytes or 0 for reading in trace]}
    # The driver also counts the cache and working memory. The load log's figure is the weights alone.
    if "npu" in ran_on(case) or not case.observation.placement.accelerator_bytes:
        sizes[DEVICE_MEMORY] = [reading.engine_device_bytes or 0 for reading in trace]
    return {name: samples for name, samples in sizes.items() if any(samples)}


def _undersampled(case: Case) -> Iterator[Finding]:
    """Growth after the last sample is missed alike in every round, so no interval would show it."""
    sampled, evidence = _sampled(case), case.evidence
    is_brief = all((step.seconds or 0) < _SECONDS_FOR_TWO_SAMPLES for step in evidence.steps)
    unsettled = tuple(
        name
        for name, samples in sampled.items()
        if is_brief or _readings_at_peak(samples) < _READINGS_TO_SETTLE[name]
    )
    if unsettled:
        message = f"No two samples in a row showed that {' and '.join(unsettled)} had stopped growing"
        message = "The engine ran for under a second at a time" if is_brief else message
        yield Finding(
            code="memory-undersampled", message=f"{message}, so its memory may be higher.", metrics=unsettled
        )
    elif PEAK_MEMORY not in sampled and not evidence.imported and any(s.started for s in evidence.steps):
        yield Finding(
            code="memory-undersampled", message="No sample caught the engine, so its peak memory is unknown."
        )


def _readings_at_peak(samples: Sequence[int]) -> int:
    """The most in a row."""
    level = max(samples) * _NEAR_THE_PEAK
    return max(len(list(row)) for is_near, row in groupby(samples, lambda size: size >= level) if is_near)
