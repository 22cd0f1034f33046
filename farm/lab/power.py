"""What a virtual device draws, the lab's own total of it, and sensors that see it imperfectly."""

import random
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_RIPPLE = 0.06
_MOST_TICKS = 50_000


@dataclass(frozen=True)
class Power:
    """A phone's draw, and the sensors that it has."""

    idle_watts: float = 0.7
    load_watts: float = 4.5
    """Above idle, at full speed."""
    gauge: Literal["service", "kernel", "samsung", "oplus"] | None = "service"
    """Where the battery's current can be read."""
    per_ampere: float = 1e6
    discharging: Literal[-1, 1] = -1
    refresh_seconds: float = 0.2
    """Each reading is the mean since the one before. With `math.inf`, the sensors are frozen."""
    rails: Literal["dumpsys", "perfetto"] | None = None
    rapl: bool = False
    """For a phone that stands in for a computer, with `platform: linux` in its entry."""


class Supply:
    """Keeps the true total, and what a sensor that refreshes every so often last made of it."""

    def __init__(self, idle_watts: float, refresh_seconds: float = 0.2) -> None:
        self.refresh_seconds = refresh_seconds
        self.sensed_watts = idle_watts
        self.sensed_joules = 0.0
        self._sensed_at: float | None = None
        self._times: list[float] = []
        self._totals: list[float] = []
        self._random = random.Random(0)

    def draw(self, watts: float, now: float) -> None:
        """Since the last call. `now` is Unix time."""
        watts *= 1 + self._random.uniform(-_RIPPLE, _RIPPLE)
        total = self._totals[-1] + watts * (now - self._times[-1]) if self._times else 0
        if len(self._times) >= _MOST_TICKS:
            del self._times[: _MOST_TICKS // 2], self._totals[: _MOST_TICKS // 2]
        self._times.append(now)
        self._totals.append(total)
        if self._sensed_at is None:
            self._sensed_at = now
        elif now - self._sensed_at >= self.refresh_seconds:
            self.sensed_watts = (total - self.sensed_joules) / (now - self._sensed_at)
            self.sensed_joules, self._sensed_at = total, now

    def joules(self, start: float, end: float) -> float:
        return self._total_at(end) - self._total_at(start)

    def _total_at(self, moment: float) -> float:
        after = min(max(bisect_right(self._times, moment), 1), len(self._times) - 1)
        (began, ended), (low, high) = self._times[after - 1 : after + 1], self._totals[after - 1 : after + 1]
        return low + (high - low) * (moment - began) / (ended - began)


def effort(file: Path) -> float:
    """A stand-in engine may write how hard it works, as a multiple of the usual load."""
    try:
        return float(file.read_text())
    except (OSError, ValueError):
        return 1
