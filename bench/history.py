"""How often sixty simulated nights raise the right alert, with the series examined afresh each night."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from math import exp
from statistics import fmean, median

from farm.analysis.history import change_points, not_yet_known

NIGHTS = 60
STEP = 0.08
NOISES = (0.01, 0.02, 0.03)


@dataclass(frozen=True)
class Alert:
    raised: int
    names: int


@dataclass(frozen=True)
class Rates:
    one_alert: float
    right_night: float
    """Exactly one alert, which names the night of the step."""
    within_a_night: float
    median_delay: float
    """Nights from the step to its alert."""
    flat_alarms: float
    outlier_alarms: float
    """Flat histories, with one night 5 to 40% slow, that raised any alert."""


def alerts(values: Sequence[float]) -> list[Alert]:
    raised: list[Alert] = []
    for night in range(len(values)):
        found = [point.index for point in change_points(values[: night + 1])]
        raised += [Alert(night, index) for index in not_yet_known(found, [alert.names for alert in raised])]
    return raised


def flat(rng: random.Random, noise: float) -> list[float]:
    return [100 * exp(rng.gauss(0, noise)) for _ in range(NIGHTS)]


def stepped(rng: random.Random, noise: float, step_night: int) -> list[float]:
    return [value * (1 - STEP * (night >= step_night)) for night, value in enumerate(flat(rng, noise))]


def with_outlier(rng: random.Random, noise: float) -> list[float]:
    values = flat(rng, noise)
    values[rng.randrange(NIGHTS)] *= rng.uniform(0.6, 0.95)
    return values


def rates(noise: float, trials: int) -> Rates:
    rng = random.Random(f"history/{noise}")
    steps = [rng.randrange(10, NIGHTS - 10) for _ in range(trials)]
    raised = [(night, alerts(stepped(rng, noise, night))) for night in steps]
    single = [(night, each[0]) for night, each in raised if len(each) == 1]
    return Rates(
        one_alert=len(single) / trials,
        right_night=sum(alert.names == night for night, alert in single) / trials,
        within_a_night=sum(abs(alert.names - night) <= 1 for night, alert in single) / trials,
        median_delay=median(alert.raised - night for night, alert in single),
        flat_alarms=fmean(bool(alerts(flat(rng, noise))) for _ in range(trials)),
        outlier_alarms=fmean(bool(alerts(with_outlier(rng, noise))) for _ in range(trials)),
    )


def measure(trials: int = 100) -> dict[float, Rates]:
    """The rates at each level of night-to-night noise."""
    return {noise: rates(noise, trials) for noise in NOISES}


def main() -> None:
    print("| noise | one alert | right night | within a night | delay | flat: alarms | outlier: alarms |")
    print("|---" * 7 + "|")
    for noise, each in measure().items():
        print(
            f"| {noise:.0%} | {each.one_alert:.1%} | {each.right_night:.1%} | {each.within_a_night:.1%} "
            f"| {each.median_delay:g} nights | {each.flat_alarms:.1%} | {each.outlier_alarms:.1%} |"
        )


if __name__ == "__main__":
    main()
