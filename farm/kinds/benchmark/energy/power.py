"""From a sensor's raw readings to watts, at rest and while the engine decoded."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median

from farm.kinds.benchmark.energy.unknown import LONGER_WINDOW, USE_A_METER, EnergyUnknownError, because_of
from farm.model.energy import PowerSample
from farm.model.evidence import EnergyRecord
from farm.sdk.case import figure

FEWEST_REFRESHES = 5
PHONE_WATTS = (0.5, 20)

_COUNTERS = ("rails", "rapl")
_AMPERES = (1e-6, 1e-3)
# Shares of the window and of the rest that a sensor which smooths its readings gets to catch up.
_SETTLING, _IDLE_SETTLING = 0.1, 0.4
_LONGEST_GAP = 0.35
_LEAST_RISE, _LEAST_GAUGE_RISE = 0.03, 0.15
_CHARGE_TOLERANCE = 2
# Wider than a phone's own, since a meter may sit at the wall, or on a board. It still tells W from mW and kW.
_METERED_ANDROID_WATTS = (0.1, 100)
_WILDEST = 5
_MOST_FROM_THE_BATTERY = 0.1

Samples = Sequence[PowerSample]


def idle_and_load(record: EnergyRecord, start: float, end: float, is_android: bool) -> tuple[float, float]:
    """In watts. The engine decoded from `start` to `end`."""
    if spoilt := next((each for each in record.samples if each.obstacle and each.at <= end), None):
        assert spoilt.obstacle is not None
        raise because_of(spoilt.obstacle, spoilt.detail)
    # A sum that lacks one of its parts would look like a fall.
    sizes = Counter(len(each.values) for each in record.samples if each.values)
    whole = [each for each in record.samples if sizes and len(each.values) == sizes.most_common(1)[0][0]]
    start += _SETTLING * (end - start)
    rested = record.idle_from + _IDLE_SETTLING * (record.began - record.idle_from)
    resting = [each for each in whole if rested <= each.at <= record.began]
    loaded = [each for each in whole if start <= each.at <= end]
    _require_enough(record, whole, loaded, start, end)
    idle, load = _mean(record, resting), _mean(record, loaded)
    if idle is None or load is None:
        raise EnergyUnknownError(f"{record.source} gave too few readings at rest", LONGER_WINDOW)
    if record.source not in _COUNTERS:
        _require_no_wild_reading(record, loaded)
    if record.source == "battery":
        return _learnt(idle, load, loaded)
    if idle < 0 or load <= idle * (1 + _LEAST_RISE):
        raise EnergyUnknownError(
            f"{record.source} read {figure(idle)} W at rest and {figure(load)} W under load, so it does not "
            "see the engine's work",
            "Check that the engine runs on what the sensor measures, and that nothing else runs there.",
        )
    if record.source == "meter" and is_android:
        _require_the_phones_whole_power(load, [each for each in record.samples if start <= each.at <= end])
    return idle, load


def _require_no_wild_reading(record: EnergyRecord, loaded: Samples) -> None:
    """One 65535 for "no value" would outweigh all the other readings."""
    levels = [abs(sum(each.values)) for each in loaded]
    if max(levels) > _WILDEST * median(levels):
        raise EnergyUnknownError(
            f"{record.source} gave a wild reading: {figure(max(levels))}, where most were near "
            f"{figure(median(levels))}",
            "Run the task again. A meter's command must print no number but its watts.",
        )


def _require_the_phones_whole_power(watts: float, samples: Samples) -> None:
    if not _METERED_ANDROID_WATTS[0] <= watts <= _METERED_ANDROID_WATTS[1]:
        raise EnergyUnknownError(
            f"the meter read {figure(watts)} W, which is not the power of an Android device",
            "Make 'power_meter' print watts, not mW or kW.",
        )
    drained = _drained(samples, fewest_steps=2)
    if drained and drained * _AMPERES[0] > _MOST_FROM_THE_BATTERY * watts:
        raise EnergyUnknownError(
            f"the battery gave {figure(drained * _AMPERES[0])} W beside the {figure(watts)} W that the meter "
            "saw",
            "Use a charger that can carry the whole load, or measure with the battery's gauge.",
        )


def _require_enough(record: EnergyRecord, every: Samples, loaded: Samples, start: float, end: float) -> None:
    if len(loaded) > FEWEST_REFRESHES and not _refreshes(every):
        raise EnergyUnknownError(
            f"{record.source} is frozen: it read the same at rest and under load",
            f"If it only refreshes seldom, raise 'energy_window' under benchmark. {USE_A_METER}",
        )
    if (count := len(_refreshes(loaded))) < FEWEST_REFRESHES:
        raise EnergyUnknownError(
            f"{record.source} gave too few readings: {count} new in {figure(end - start)} s of decoding, "
            f"where {FEWEST_REFRESHES} are needed",
            LONGER_WINDOW,
        )
    times = [start, *(loaded[at].at for at in _refreshes(loaded)), end]
    if (gap := max(later - earlier for earlier, later in pairwise(times))) > _LONGEST_GAP * (end - start):
        raise EnergyUnknownError(
            f"{record.source} gave nothing new for {figure(gap)} s of {figure(end - start)} s of decoding",
            LONGER_WINDOW,
        )


def _refreshes(samples: Samples) -> list[int]:
    """The places of those that differ from the one before. The others may be stale."""
    return [at for at in range(1, len(samples)) if samples[at].values != samples[at - 1].values]


def _mean(record: EnergyRecord, samples: Samples) -> float | None:
    """In watts, or for a battery in volts times its gauge's unit."""
    fresh = _refreshes(samples)
    if record.source in _COUNTERS:
        return _counted(samples[fresh[0] : fresh[-1] + 1], record) if len(fresh) > 1 else None
    # The first new value may still be an average over the time before these samples.
    clean = samples[fresh[1] :] if len(fresh) > 1 else samples[-1:]
    levels = [sum(each.values) * (each.volts or 1) for each in clean]
    weights = [later.at - earlier.at for earlier, later in pairwise(clean)]
    if sum(weights) > 0:
        return fmean([fmean(pair) for pair in pairwise(levels)], weights)
    return fmean(levels) if levels else None


def _counted(samples: Samples, record: EnergyRecord) -> float | None:
    microjoules = 0.0
    for earlier, later in pairwise(samples):
        for index, (old, new) in enumerate(zip(earlier.values, later.values, strict=True)):
            wraps_at = record.wraps_at[index] if index < len(record.wraps_at) else 0
            if new < old and (old > wraps_at or old - new < wraps_at / 2):
                raise EnergyUnknownError(f"a counter of {record.source} ran backwards", "Run the task again.")
            microjoules += new - old + wraps_at * (new < old)
    seconds = samples[-1].at - samples[0].at
    return microjoules / 1e6 / seconds if seconds > 0 else None


def _learnt(idle: float, load: float, loaded: Samples) -> tuple[float, float]:
    """Discharging is the way in which the load moved the gauge. Only one unit gives a phone's power."""
    sign = 1 if load > idle else -1
    idle, load = sign * idle, sign * load
    if idle < 0 or load - idle <= _LEAST_GAUGE_RISE * load:
        raise EnergyUnknownError(
            "the battery's gauge shows no clear step from a small drain at rest to a larger one under load",
            f"Stop other work on the phone, and check that nothing charges it. {USE_A_METER}",
        )
    unit = next((each for each in _AMPERES if PHONE_WATTS[0] <= load * each <= PHONE_WATTS[1]), None)
    if unit is None or _contradicts_the_charge(load * unit, loaded):
        raise EnergyUnknownError(
            f"the unit of the battery's gauge cannot be learnt: neither µA nor mA gives {PHONE_WATTS[0]} to "
            f"{PHONE_WATTS[1]} W that agree with its charge counter",
            USE_A_METER,
        )
    return idle * unit, load * unit


def _contradicts_the_charge(watts: float, loaded: Samples) -> bool:
    """A gauge in tenths of a mA, say. A counter that hardly moved, as many do, says nothing."""
    if (drained := _drained(loaded, FEWEST_REFRESHES)) is None:
        return False
    return not any(1 / _CHARGE_TOLERANCE < drained * unit / watts < _CHARGE_TOLERANCE for unit in _AMPERES)


def _drained(samples: Samples, fewest_steps: int) -> float | None:
    """By the battery's charge counter, in volts times its unit of current."""
    counted = [(each.at, each.charge, each.volts) for each in samples if each.charge and each.volts]
    steps = [new for old, new in pairwise(counted) if new[1] != old[1]]
    if len(steps) < fewest_steps or steps[-1][0] <= steps[0][0]:
        return None
    (began, first, _), (ended, last, _) = steps[0], steps[-1]
    return (first - last) * 3600 / (ended - began) * fmean(volts for _, _, volts in counted)
