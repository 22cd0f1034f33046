"""Where a chart's parts lie, in percent of its area, so that it fits any screen with its text unscaled."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeGuard

Sample = tuple[float, float | None]
"""A missing value breaks the line."""

_MOST_POINTS = 600
_TICKS = 4


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def share(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2) if self.high > self.low else 50

    @property
    def step(self) -> float:
        rough = (self.high - self.low) / _TICKS or 1
        power: float = 10 ** math.floor(math.log10(rough))
        return next(power * each for each in (1, 2, 5, 10) if power * each >= rough * 0.8)

    def round_values(self) -> list[float]:
        step = self.step
        first, last = math.ceil(self.low / step - 1e-6), math.floor(self.high / step + 1e-6)
        return [index * step for index in range(first, last + 1)]

    @classmethod
    def around(cls, values: Sequence[float], *, least_share: float) -> "Scale":
        """Ends on round values, and spans at least a share of the largest, so that noise looks small."""
        low, high = min(values), max(values)
        spare = max(max(abs(low), abs(high)) * least_share - (high - low), (high - low) * 0.1) / 2 or 1
        wide = cls(max(low - spare, 0) if low >= 0 else low - spare, high + spare)
        step = wide.step
        return cls(math.floor(wide.low / step) * step, math.ceil(wide.high / step) * step)


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Line:
    name: str
    path: str
    style: str


@dataclass(frozen=True)
class Band:
    start: float
    width: float


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    label: str
    task: str
    trusted: bool


@dataclass(frozen=True)
class Point:
    """A dot with a number in it, by which a table names it."""

    x: float
    y: float
    number: str
    label: str
    task: str
    is_marked: bool


@dataclass(frozen=True)
class Chart:
    title: str
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    lines: Sequence[Line]
    bands: Sequence[Band] = ()
    band_label: str = ""
    dots: Sequence[Dot] = ()
    marks: Sequence[Tick] = ()
    """Upright lines, each with its label."""
    points: Sequence[Point] = ()


@dataclass(frozen=True)
class Axes:
    x: Scale
    y: Scale

    def height(self, value: float) -> float:
        return round(100 - self.y.share(value), 2)

    def x_ticks(self, label: Callable[[float], str]) -> list[Tick]:
        return [Tick(self.x.share(value), label(value)) for value in self.x.round_values()]

    def y_ticks(self) -> list[Tick]:
        return [Tick(self.height(value), f"{value:,.6g}") for value in self.y.round_values()]

    def band(self, start: float, end: float) -> Band:
        width = max(round(self.x.share(end) - self.x.share(start), 2), 0.5)
        return Band(min(self.x.share(start), 100 - width), width)

    def line(self, name: str, samples: Sequence[Sample], style: str) -> Line:
        places = [(self.x.share(x), self.height(y)) if is_number(y) else None for x, y in _thinned(samples)]
        strokes = (
            " ".join(f"{x},{y}" for x, y in filter(None, stroke))
            for is_drawn, stroke in groupby(places, key=bool)
            if is_drawn
        )
        # `h0` makes a lone point show.
        return Line(name, " ".join(f"M{stroke}h0" for stroke in strokes), style)


def across(ratio: float, reach: float) -> float:
    """Where a ratio lies on a line that has 1 in its middle."""
    return min(max(Scale(1 - reach, 1 + reach).share(ratio), 0), 100)


def is_number(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def _thinned(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Keeps each stretch's lowest and highest, so that a short dip survives."""
    stride = math.ceil(2 * len(samples) / _MOST_POINTS) if len(samples) > _MOST_POINTS else 1
    for start in range(0, len(samples), stride):
        known = [(y, x) for x, y in samples[start : start + stride] if is_number(y)]
        yield from sorted({(x, y) for y, x in (min(known), max(known))}) if known else [samples[start]]
