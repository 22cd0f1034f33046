"""The wait before a benchmark: until the device is cool, charged and uncapped, or will get no better."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from farm.model.heat import GateRecord, HeatHistory, IdleState, Reading, RestLimits
from farm.model.task import ThermalPolicy
from workers.attempt.forecast import Forecast

_NEAR_IDLE_C = 1.5
_FURTHER_C = 3.0
_STILL_FALLING_C = {"chip": 0.6, "skin": 0.25, "battery": 0.25}
_CAP_TOLERANCE = 0.05
# It takes this many settling times to give a device up, or to believe that its idle state has got worse.
_PATIENCE = 3
_POLL_SECONDS, _QUICK_POLLS = 0.2, 25


@dataclass(frozen=True)
class Gate:
    policy: ThermalPolicy
    limits: RestLimits
    history: HeatHistory
    pinned: Mapping[str, float] = field(default_factory=dict)
    """The caps that the set-up has lowered, which are no sign of heat."""
    forecast: Forecast | None = None

    def decide(self, readings: Sequence[Reading]) -> GateRecord | None:
        """Given every reading of this wait: how it ends, or None to go on waiting."""
        now, waited = readings[-1], readings[-1].at - readings[0].at
        steady = _has_settled(readings, self.policy.settle)
        stuck = _has_settled(readings, self.policy.settle * _PATIENCE)
        idle = self._idle_state(now, steady=steady, stuck=stuck)
        if self.pinned:
            known = idle or IdleState(temperatures={}, caps={})
            idle = known.model_copy(update={"caps": {**known.caps, **self.pinned}})
        unmet = tuple(self._obstacles(now, idle))
        if unmet:
            ends = waited >= self.policy.max_wait or (stuck and not self._is_charging_up(now))
            return GateRecord(reading=now, waited=waited, idle=idle, unmet=unmet) if ends else None
        rested = steady or _is_near(now, idle)
        record = GateRecord(reading=now, waited=waited, idle=idle, rested=rested)
        if rested or waited >= self.policy.max_wait:
            return record
        if forecast := self._usable_forecast:
            ceiling = self.limits.hot | self._jobs_limit
            if forecast.excess(now) <= 0 and _all_below(now, ceiling):
                return record.model_copy(update={"forecast_c": round(forecast.peak(now), 1)})
            if forecast.peak(now) > forecast.cool_limit:
                return None
        return record if _all_below(now, self._targets(idle)) else None

    def pause(self, readings: Sequence[Reading]) -> float:
        """Until the next reading. It is shorter if the device is about to be cool enough."""
        usual = _POLL_SECONDS if len(readings) < _QUICK_POLLS else 1
        if (forecast := self._usable_forecast) and len(readings) > 1:
            before, now = map(forecast.excess, readings[-2:])
            if 0 < now < before < math.inf:
                return min(usual, now / (before - now) * (readings[-1].at - readings[-2].at))
        return usual

    @property
    def _usable_forecast(self) -> Forecast | None:
        """It was wrong about a task that is tried again, and no start helps a phone that caps from cold."""
        return None if self.history.throttled or self.history.cold_floors else self.forecast

    @property
    def _jobs_limit(self) -> dict[str, float]:
        return {} if self.policy.start_below is None else {"chip": self.policy.start_below}

    def _idle_state(self, now: Reading, *, steady: bool, stuck: bool) -> IdleState | None:
        known = self.history.idle
        seen = IdleState(temperatures=now.temperatures, caps=now.caps)
        lukewarm = {
            name: (cool + self.limits.hot.get(name, cool)) / 2 for name, cool in self.limits.cool.items()
        }
        # A cap on a warm device is heat, however long it lasts. On a cool one it is the vendor's.
        at_rest = not now.status and (_all_below(now, lukewarm) or not any(_capped(now, None)))
        if at_rest and (stuck or (steady and known is None)):
            return seen
        if known is None:
            return None
        return IdleState(
            temperatures=_best(min, known.temperatures, seen.temperatures),
            caps=_best(max, known.caps, seen.caps),
        )

    def _obstacles(self, now: Reading, idle: IdleState | None) -> Iterator[str]:
        if now.status:
            yield f"the thermal status was still {now.status}"
        yield from _capped(now, idle)
        if self._lacks_charge(now):
            yield f"the battery was at {now.battery_percent:.0f}%"
        for name, value in now.temperatures.items():
            # Where caps can be read they tell, and warm is not throttled.
            if not now.clocks and value > self.limits.hot.get(name, math.inf):
                yield f"the {name} was still at {value:.0f} °C"

    def _lacks_charge(self, now: Reading) -> bool:
        return now.battery_percent is not None and now.battery_percent < self.policy.min_battery

    def _is_charging_up(self, now: Reading) -> bool:
        return self._lacks_charge(now) and bool(now.plugged)

    def _targets(self, idle: IdleState | None) -> dict[str, float] | None:
        """The temperatures that are cool enough short of full rest. None when only full rest will do."""
        throttled = self.history.throttled
        if len(throttled) > 1 or self.history.cold_floors or (throttled and not throttled[0].start):
            return None
        targets = self.limits.cool | self._jobs_limit
        for name, last in (throttled[0].start if throttled else self.history.too_warm).items():
            resting = idle.temperatures.get(name) if idle else None
            further = last - _FURTHER_C if resting is None else (last + resting) / 2
            targets[name] = min(targets.get(name, further), further)
        return targets


def is_capped_by_heat(now: Reading, limits: RestLimits) -> bool:
    return any(_capped(now, None)) and bool(now.status or not _all_below(now, limits.cool))


def pinned_caps(before: Reading, after: Reading) -> dict[str, float]:
    """The caps that fell during a set-up, unless it also warmed the device."""
    if any(
        value > before.temperatures.get(name, value) + _NEAR_IDLE_C
        for name, value in after.temperatures.items()
    ):
        return {}
    return {name: cap for name, cap in after.caps.items() if cap < before.caps.get(name, cap)}


def _best(
    choose: Callable[[float, float], float], known: Mapping[str, float], seen: Mapping[str, float]
) -> dict[str, float]:
    return {name: choose(value, seen.get(name, value)) for name, value in known.items()}


def _capped(now: Reading, idle: IdleState | None) -> Iterator[str]:
    for clock in now.clocks:
        normal = idle.caps.get(clock.name, clock.top_mhz) if idle else clock.top_mhz
        if clock.cap_mhz and normal and clock.cap_mhz < normal * (1 - _CAP_TOLERANCE):
            yield f"{clock.name} was still capped at {clock.cap_mhz:,.0f} of {normal:,.0f} MHz"


def _all_below(now: Reading, targets: Mapping[str, float] | None) -> bool:
    return targets is not None and all(
        value <= targets.get(name, math.inf) for name, value in now.temperatures.items()
    )


def _is_near(now: Reading, idle: IdleState | None) -> bool:
    shared = now.temperatures.keys() & idle.temperatures.keys() if idle else ()
    return (
        idle is not None
        and bool(shared)
        and all(now.temperatures[name] <= idle.temperatures[name] + _NEAR_IDLE_C for name in shared)
    )


def _has_settled(readings: Sequence[Reading], seconds: float) -> bool:
    """Whether, for this long, no temperature has been falling and no cap has lifted."""
    start = readings[-1].at - seconds
    if readings[0].at > start:
        return False
    window = readings[max(index for index, reading in enumerate(readings) if reading.at <= start) :]
    # Sensors jitter, so the window's ends are compared by their medians.
    part = max(1, len(window) // 4)
    for name, tolerance in _STILL_FALLING_C.items():
        early, late = (
            [each.temperatures[name] for each in end if name in each.temperatures]
            for end in (window[:part], window[-part:])
        )
        if early and late and statistics.median(early) - statistics.median(late) > tolerance:
            return False
    first, last = window[0], window[-1]
    return all(cap <= first.caps.get(name, cap) for name, cap in last.caps.items())
