"""Which clocks were held back while the engine ran, and how far."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from farm.model.evidence import Evidence
from farm.model.heat import Clock, Processor, Reading

CAP_MARGIN = 0.10
"""A cap must fall by this share to count: governors move it a step or so for other reasons."""

_NPU_MARGIN = 0.05
_NPU_BUSY = 0.3
_LEAST_SHARE_OF_RUN = 0.05


@dataclass(frozen=True)
class HeldClock:
    name: str
    processor: Processor
    normal_mhz: float
    floor_mhz: float
    share: float
    """Of the samples that could tell."""


def held_clocks(evidence: Evidence, processors: Collection[Processor]) -> list[HeldClock]:
    samples: dict[str, list[Clock]] = defaultdict(list)
    for reading in evidence.trace:
        for clock in reading.clocks:
            samples[clock.name].append(clock)
    working = working_clocks([series[0] for series in samples.values()], processors, evidence)
    held = (_held(samples[clock.name], evidence) for clock in working)
    return [clock for clock in held if clock]


def cap_depth(reading: Reading, evidence: Evidence) -> float | None:
    """The share that the deepest cap of the task's CPU clusters takes in this sample."""
    clocks = working_clocks(reading.clocks, ["cpu"], evidence)
    caps = ((clock.cap_mhz, _normal_cap(clock, evidence)) for clock in clocks)
    return max((1 - cap / normal for cap, normal in caps if cap and normal), default=None)


def working_clocks(
    clocks: Sequence[Clock], processors: Collection[Processor], evidence: Evidence
) -> Iterator[Clock]:
    """The CPU's share is the fastest clusters that hold the task's threads, as the kernel would place them.

    A leased NPU counts whatever the task asked for: only its own load can convict it.
    """
    threads = evidence.task.count("threads") or float("inf")
    for clock in sorted(clocks, key=lambda clock: -(clock.top_mhz or clock.cap_mhz or 0)):
        if clock.processor == "cpu":
            if "cpu" in processors and threads > 0:
                threads -= clock.cores or 0
                yield clock
        elif clock.processor == "npu" or clock.processor in processors:
            yield clock


def _held(series: Sequence[Clock], evidence: Evidence) -> HeldClock | None:
    first = series[0]
    if first.processor == "npu":
        # An idle NPU lowers its clock by itself.
        values = [
            clock.current_mhz for clock in series if clock.current_mhz and (clock.load or 0) >= _NPU_BUSY
        ]
        normal, margin = first.top_mhz, _NPU_MARGIN
    else:
        values = [clock.cap_mhz for clock in series if clock.cap_mhz]
        normal, margin = _normal_cap(first, evidence), CAP_MARGIN
    if not normal or not values:
        return None
    low = [value for value in values if value < normal * (1 - margin)]
    share = len(low) / len(values)
    # One sample of many is a blip, or a clock on its way up.
    if share < _LEAST_SHARE_OF_RUN or (len(low) == 1 and share < 1 / 3):
        return None
    return HeldClock(first.name, first.processor, normal, min(low), share)


def _normal_cap(clock: Clock, evidence: Evidence) -> float | None:
    """The cap at rest, which on some phones lies below the hardware's top."""
    gate = evidence.gate
    if gate is None:
        return clock.cap_mhz
    if gate.idle and clock.name in gate.idle.caps:
        return gate.idle.caps[clock.name]
    return clock.top_mhz if gate.unmet else gate.reading.caps.get(clock.name, clock.cap_mhz)
