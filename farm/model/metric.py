"""What any metric is: its label, its unit, and which direction is better."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from farm.model.verdict import (
    DECODE,
    DEVICE_MEMORY,
    ENERGY,
    FAILED_REQUESTS,
    IDLE_POWER,
    KL_DIVERGENCE,
    LOAD_TIME,
    OUTPUT_RATE,
    PEAK_MEMORY,
    POWER,
    PREFILL,
    TOP_AGREEMENT,
    TPOT,
    TTFT,
    Better,
    Metric,
)

RATE_ENDINGS = ("tps", "speed", "_per_s", "_per_ms", "_per_second")
TIME_ENDINGS = ("_ms", "_us", "seconds", "latency")
SMALLEST_MEMORY_MIB = 32
"""Below this, a sampled peak is that of a shell, or of a program that had only just started."""
PERCENTILES = (50, 90, 99)

Direction = Literal["faster", "slower", "better", "worse"]

_TIME = r"(?:[mμµun]?s|m?sec|seconds?|min)"
_SPEED_UNITS = {"higher": re.compile(rf".*/{_TIME}|[tfq]ps"), "lower": re.compile(rf"{_TIME}(?:/.*)?")}


@dataclass(frozen=True)
class MetricType:
    name: str
    label: str
    unit: str | None = None
    better: Better | None = None
    """Without it, the metric is shown but never compared."""
    is_speed: bool = False
    """A rate or a time."""
    is_addition: bool = False
    """farm adds it to what a task is run for. No round is added for it, and a task may lack it."""
    is_detail: bool = False
    """Tables leave it to `farm show` and the exports."""

    @property
    def is_memory(self) -> bool:
        """farm measures these itself where it can, so a task may lack them through no fault of its engine."""
        return self.name in (PEAK_MEMORY, DEVICE_MEMORY)

    def is_negligible(self, values: Iterable[float]) -> bool:
        return self.is_memory and all(value < SMALLEST_MEMORY_MIB for value in values)

    def direction(self, *, is_better: bool) -> Direction:
        if self.is_speed:
            return "faster" if is_better else "slower"
        return "better" if is_better else "worse"

    def score(self, value: float) -> float:
        """Of a positive value: a figure that rises as the engine gets better. It is its own inverse."""
        return 1 / value if self.better == "lower" else value


def percentile_of(name: str, percent: int) -> str:
    """`ttft_p99_ms` for `ttft_ms`."""
    return name.replace("_ms", f"_p{percent}_ms")


def _latency(name: str, label: str) -> list[MetricType]:
    return [
        MetricType(name, f"{label} ms", "ms", "lower", is_speed=True, is_addition=name == TTFT),
        *(
            MetricType(
                percentile_of(name, each), f"{label} p{each} ms", "ms", "lower", True, True, each != 99
            )
            for each in PERCENTILES
        ),
    ]


BUILT_IN_METRICS = {
    each.name: each
    for each in (
        MetricType(PREFILL, "prefill tok/s", "tok/s", "higher", is_speed=True),
        MetricType(DECODE, "decode tok/s", "tok/s", "higher", is_speed=True),
        MetricType(OUTPUT_RATE, "output tok/s", "tok/s", "higher", is_speed=True),
        *_latency(TTFT, "TTFT"),
        *_latency(TPOT, "TPOT"),
        MetricType(FAILED_REQUESTS, "failed requests", None, "lower", is_addition=True),
        MetricType(LOAD_TIME, "load s", "s", "lower", is_speed=True, is_addition=True),
        MetricType(KL_DIVERGENCE, "KL", None, "lower", is_addition=True),
        MetricType(TOP_AGREEMENT, "top token", None, "higher", is_addition=True),
        MetricType(ENERGY, "J/token", "J/token", "lower", is_addition=True),
        # A faster build may draw more and still spend less, so only its energy makes it worse.
        MetricType(POWER, "W", "W", is_addition=True),
        MetricType(IDLE_POWER, "idle W", "W", is_addition=True),
        MetricType(PEAK_MEMORY, "peak MiB", "MiB", "lower", is_addition=True),
        MetricType(DEVICE_MEMORY, "device MiB", "MiB", "lower", is_addition=True),
    )
}
_PLACES = {name: place for place, name in enumerate(BUILT_IN_METRICS)}


@lru_cache(1024)
def metric_type(name: str, unit: str | None = None, better: Better | None = None) -> MetricType:
    """`unit` and `better` are what the job or the engine states. Without `better`, the name may tell."""
    if known := BUILT_IN_METRICS.get(name):
        return known if known.better else replace(known, better=better)
    lowered = name.lower()
    by_name: Better | None = (
        "higher" if lowered.endswith(RATE_ENDINGS) else "lower" if lowered.endswith(TIME_ENDINGS) else None
    )
    better = better or by_name
    is_speed = better is not None and (better == by_name or bool(_SPEED_UNITS[better].fullmatch(unit or "")))
    label = f"{name} {unit}" if unit and not lowered.endswith(f"_{unit.lower()}") else name
    return MetricType(name, label, unit, better, is_speed)


def metric_types(measured: Iterable[Mapping[str, Metric]]) -> list[MetricType]:
    """Of all the metrics of several tasks, in the order of `metric_order`.

    A metric that the tasks state differently has no direction, since its figures mean different things.
    """
    units: dict[str, set[str | None]] = defaultdict(set)
    directions: dict[str, set[Better | None]] = defaultdict(set)
    for metrics in measured:
        for name, metric in metrics.items():
            units[name].add(metric.unit)
            directions[name].add(metric.better)
    return [
        _agreed(name, units[name] - {None}, directions[name] - {None})
        for name in sorted(units, key=metric_order)
    ]


def _agreed(name: str, units: set[str | None], directions: set[Better | None]) -> MetricType:
    if name not in BUILT_IN_METRICS and max(len(units), len(directions)) > 1:
        return MetricType(name, name)
    return metric_type(name, next(iter(units), None), next(iter(directions), None))


def is_token_rate(name: str) -> bool:
    return name.endswith("_tps")


def metric_order(name: str) -> tuple[float, str]:
    """Speeds first, and memory last. An engine's own come just before that."""
    return _PLACES.get(name, _PLACES[PEAK_MEMORY] - 0.5), name


def main_metrics(types: Sequence[MetricType]) -> list[MetricType]:
    """What a task is run for: prefill and decode, or else those with a direction that farm has not added."""
    own = [each for each in types if each.better and not each.is_memory]
    speeds = [each for each in own if each.name in (PREFILL, DECODE)]
    return speeds or [each for each in own if not each.is_addition or each.name == TTFT] or own
