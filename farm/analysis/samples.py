"""Which figures of two sides are compared. The scheduler stops on these, and reports estimate from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from farm.model.comparison import Change, Difference
from farm.model.energy import power_source
from farm.model.ids import read_id
from farm.model.metric import SMALLEST_MEMORY_MIB, MetricType, main_metrics, metric_type, metric_types
from farm.model.result import Result
from farm.model.verdict import ENERGY

_LARGEST_EXPONENT = 100
_FEW_LEVELS = 4


@dataclass(frozen=True)
class Samples:
    """One metric of one cell. Where the sides are paired, their invocations stand round by round."""

    metric: MetricType
    is_main: bool
    baseline: Sequence[Result]
    candidate: Sequence[Result]
    paired: bool

    @cached_property
    def values(self) -> tuple[list[float], list[float]]:
        return values_of(self.baseline, self.metric.name), values_of(self.candidate, self.metric.name)

    @property
    def scores(self) -> tuple[list[float], list[float]]:
        """Positive, and higher where the engine is better, as the statistics need them."""
        old, new = self.values
        return list(map(self._score, old)), list(map(self._score, new))

    @property
    def baseline_first(self) -> list[bool] | None:
        if not self.paired:
            return None
        pairs = zip(self.baseline, self.candidate, strict=True)
        return [read_id("task", old.task) < read_id("task", new.task) for old, new in pairs]

    @property
    def has_outliers(self) -> bool:
        """A busy neighbour makes a speed wild. Sizes, counts and coarse times hop between a few levels."""
        old, new = map(set, self.values)
        is_coarse = bool(old & new) and len(old | new) <= _FEW_LEVELS
        return self.metric.is_speed and (self.is_main or not is_coarse)

    @property
    def has_ratio(self) -> bool:
        return all(value > 0 for side in self.values for value in side)

    def difference(self, change: Change) -> Difference | None:
        """A change of the scores, as one of the metric's own values."""
        if change.ratio is None:
            return None
        bounds = sorted(self._amount(each) for each in (change.low, change.high) if each is not None)
        amount = self._amount(change.ratio)
        if bounds and all(len(set(side)) == 1 for side in self.values):
            bounds = [amount, amount]  # The estimate's floor on noise is no scatter of these figures.
        low, high = bounds or (None, None)
        return Difference(amount, low, high, self.has_ratio)

    @cached_property
    def _size(self) -> float | None:
        """Figures of zero or less have no ratio. So their difference is judged, as a share of this."""
        if self.has_ratio:
            return None
        sizes = [[abs(value) for value in side] for side in self.values if side]
        size = max(map(median, sizes)) or max(map(fmean, sizes)) or 1
        return -size if self.metric.better == "lower" else size

    def _score(self, value: float) -> float:
        if self._size is None:
            return self.metric.score(value)
        return math.exp(min(max(value / self._size, -_LARGEST_EXPONENT), _LARGEST_EXPONENT))

    def _amount(self, ratio: float) -> float:
        return self.metric.score(ratio) - 1 if self._size is None else math.log(ratio) * self._size


def take_samples(
    baseline: Sequence[Result], candidate: Sequence[Result], *, paired: bool
) -> tuple[list[Samples], dict[str, str]]:
    """The samples of each metric that can be compared, and for each other metric why it cannot."""
    types = metric_types(each.metrics for each in (*baseline, *candidate))
    main, compared, left_out = main_metrics(types), [], {}
    for metric in types:
        old, new = usable(baseline, metric.name), usable(candidate, metric.name)
        if paired:
            partners = {(each.round, each.device): each for each in old}
            new = [each for each in new if (each.round, each.device) in partners]
            old = [partners[each.round, each.device] for each in new]
        samples = Samples(metric, metric in main, old, new, paired)
        if why := _why_not_compared(samples, [*baseline, *candidate]):
            left_out[metric.name] = why
        else:
            compared.append(samples)
    return compared, left_out


def _why_not_compared(samples: Samples, results: Sequence[Result]) -> str | None:
    metric, (old, new) = samples.metric, samples.values
    sources = power_sources([*samples.baseline, *samples.candidate], metric.name)
    if len(sources) > 1:
        return f"it comes from different kinds of source ({', '.join(each or 'engine' for each in sources)})"
    if metric.better is None and any(sources):
        return f"a faster engine may draw more and spend less, so only {ENERGY} is judged"
    if metric.better is None:
        stated = (each.metrics[metric.name] for each in results if metric.name in each.metrics)
        if any(metric_type(metric.name, each.unit, each.better).better for each in stated):
            return "its unit or its direction is not the same in all results"
        return "the job does not say `better: lower` or `better: higher` for it"
    if (metric.is_memory or metric.name == ENERGY) and not (old and new):
        return "it was not measured on both sides"
    if metric.is_negligible([*old, *new]):
        return f"under {SMALLEST_MEMORY_MIB} MiB, it says nothing about an engine"
    # Leaving out only these would keep just the rounds in which the sampler missed the growth altogether.
    doubts = (each.why_not_comparable(metric.name) for each in (*samples.baseline, *samples.candidate))
    return next(filter(None, doubts), None)


def power_sources(results: Sequence[Result], metric: str) -> list[str | None]:
    """None stands for figures that are from no sensor."""
    found = {power_source(each.metrics[metric]) for each in results if metric in each.metrics}
    return sorted(found, key=str)


def usable(results: Sequence[Result], metric: str) -> list[Result]:
    """Degraded invocations are never mixed with others: they count only where there is no other."""
    valid = [each for each in results if each.value(metric) is not None]
    return [each for each in valid if not each.is_degraded] or valid


def values_of(results: Sequence[Result], metric: str) -> list[float]:
    return [value for each in results if (value := each.value(metric)) is not None]


_MAIN_SHARE = 0.95
"""Nearly all, so that prefill and decode are judged as sharply beside many other metrics as alone."""
LARGEST_HOP = 0.1
"""A size or a count may stand still by chance, and look exact. A change below this may be one of its hops."""


def as_one_of(is_main: bool, tested: Sequence[bool]) -> float:
    """Bonferroni's divisor for one test. `tested` says of each test whether its metric is a main one."""
    alike = tested.count(is_main)
    if alike == len(tested):
        return max(alike, 1)
    return max(alike, 1) / (_MAIN_SHARE if is_main else 1 - _MAIN_SHARE)
