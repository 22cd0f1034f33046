"""A fast chip node above a slow body node. Load heats both, and a hot chip has its clock capped."""

import math
from dataclasses import dataclass

CAP_STEPS = 5


@dataclass(frozen=True)
class Physics:
    """Degrees Celsius and seconds. A real phone's time constants are nearer 10 s and 300 s."""

    ambient: float = 28.0
    chip_rise: float = 12.0  # above the body, at full load
    body_rise: float = 2.0  # above ambient, at full load
    chip_seconds: float = 1.0
    body_seconds: float = 12.0
    body_cooling_seconds: float = 2.0
    caps_from: float = 78.0
    caps_fully_at: float = 84.0
    deepest_cap: float = 0.5
    background_load: float = 0.0


class Thermal:
    def __init__(self, physics: Physics) -> None:
        self.physics = physics
        self.body = physics.ambient + physics.background_load * physics.body_rise
        self.chip = self.body + physics.background_load * physics.chip_rise
        self._held = False
        self._surge_after: float | None = None
        self._surging = False
        self._engine_seconds = 0.0

    @property
    def cap(self) -> float:
        """The share of its clock that the chip may use."""
        physics = self.physics
        depth = (self.chip - physics.caps_from) / (physics.caps_fully_at - physics.caps_from)
        steps = min(max(math.ceil(depth * CAP_STEPS), 0), CAP_STEPS)
        return 1 - (1 - physics.deepest_cap) * steps / CAP_STEPS

    def set(self, chip: float, body: float, hold: bool) -> None:
        self.chip, self.body, self._held = chip, body, hold

    def surge_in_next_load(self, after: float) -> None:
        self._surge_after = after

    def advance(self, seconds: float, load: float, engine_running: bool) -> None:
        physics = self.physics
        self._follow_engine(seconds, engine_running)
        if self._surging:
            self.chip, self.body = physics.caps_fully_at + 12, physics.ambient + 15.5
        elif not self._held:
            load = max(load, physics.background_load)
            target = physics.ambient + load * physics.body_rise
            constant = physics.body_seconds if target > self.body else physics.body_cooling_seconds
            self.body = _approach(self.body, target, seconds / constant)
            target = self.body + load * physics.chip_rise
            self.chip = _approach(self.chip, target, seconds / physics.chip_seconds)

    def _follow_engine(self, seconds: float, running: bool) -> None:
        if not running:
            self._engine_seconds, self._surging = 0.0, False
            return
        if self._surge_after is not None and self._engine_seconds >= self._surge_after:
            self._surge_after, self._surging = None, True
        self._engine_seconds += seconds


def _approach(value: float, target: float, time_constants: float) -> float:
    return target + (value - target) * math.exp(-time_constants)
