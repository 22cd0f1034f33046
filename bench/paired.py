"""How often a comparison finds a regression, and how often it invents one, on a simulated hot device."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp, inf, sqrt
from statistics import fmean

from farm.analysis.change import Scores, compare_cells
from farm.model.comparison import Change
from farm.model.task import Pairing
from farm.strategies.paired import is_decided, round_order

DEFAULT_ROUNDS = Pairing().rounds
INVOCATIONS = 2 * DEFAULT_ROUNDS
Speeds = Sequence[float]
"""What the device would deliver at each invocation in turn, whichever engine runs then."""


@dataclass(frozen=True)
class Scenario:
    name: str
    drift: Callable[[int], float]
    noise: float = 0.03
    regression: float = 0.05
    metrics: int = 1
    shared: bool = False
    """A shared machine: heavy tails, and one invocation in twenty loses 20 to 60% to a neighbour."""
    others: int = 0
    """Metrics beside prefill and decode, as noisy as they are."""
    memory: bool = False
    """One more that hardly varies: now and then, the allocator takes another block."""
    throttle: float = 0
    """The share of its speed that the device loses at a random moment, with no sensor to show it."""
    recovers: bool = False
    """At a second random moment."""

    def speeds(self, rng: random.Random) -> list[Speeds]:
        """The main metrics come first."""
        held = range(0)
        if self.throttle:
            start = rng.randrange(1, INVOCATIONS)
            held = range(start, rng.randint(start + 1, INVOCATIONS) if self.recovers else INVOCATIONS)
        device = [
            100 * self.drift(turn) * (1 - self.throttle * (turn in held)) for turn in range(INVOCATIONS)
        ]
        noisy = [[speed * self._luck(rng) for speed in device] for _ in range(self.metrics + self.others)]
        if not self.memory:
            return noisy
        often = rng.random()
        return [*noisy, [1 / (140 + 8 * (rng.random() < often)) for _ in range(INVOCATIONS)]]

    def _luck(self, rng: random.Random) -> float:
        if not self.shared:
            return exp(rng.gauss(0, self.noise))
        # Student's t with three degrees of freedom, scaled to the same standard deviation.
        heavy = rng.gauss(0, self.noise) / sqrt(rng.gammavariate(1.5, 2))
        return exp(heavy) * (rng.uniform(0.4, 0.8) if rng.random() < 0.05 else 1)


def linear(turn: int) -> float:
    return 1 - 0.3 * turn / (INVOCATIONS - 1)


def warm_up(invocations: float) -> Callable[[int], float]:
    return lambda turn: 0.7 + 0.3 * exp(-turn / invocations)


def steady(turn: int) -> float:
    return 1


SCENARIOS = (
    Scenario("linear drift", linear),
    Scenario("slow warm-up", warm_up(8)),
    Scenario("fast warm-up", warm_up(2)),
    Scenario("linear drift", linear, regression=0.1),
    Scenario("linear drift", linear, regression=0.2),
    Scenario("linear, two metrics", linear, regression=0.2, metrics=2),
    Scenario("sudden throttle", steady, throttle=0.3),
    Scenario("mild throttle", steady, throttle=0.12),
    Scenario("passing throttle", steady, throttle=0.3, recovers=True),
    Scenario("linear, two metrics", linear, metrics=2),
    Scenario("linear, two metrics", linear, metrics=2, memory=True),
    Scenario("linear, two metrics", linear, metrics=2, others=8, memory=True),
    Scenario("linear, 1% noise", linear, noise=0.01),
    Scenario("shared, 5% noise", steady, noise=0.05, regression=0.2, metrics=2, shared=True),
    Scenario("shared, 15% noise", steady, noise=0.15, regression=0.2, metrics=2, shared=True),
)


@dataclass(frozen=True)
class Rates:
    found: float
    """Trials in which a real regression was called slower, per main metric."""
    false_alarms: float
    """Trials in which an engine was called faster or slower than itself, on any metric."""
    invocations: float
    """In the trials with a regression."""
    covered: float
    """Trials with a regression in which the interval of every main metric held its true size."""


def paired(
    metrics: Sequence[Speeds], ratio: float, seed: int, scenario: Scenario | None = None
) -> list[Change]:
    """Runs rounds as the scheduler does, until every metric but memory has enough."""
    is_main, is_speed = _kinds(metrics, scenario)
    first: list[bool] = []
    pairs: list[list[tuple[float, float]]] = [[] for _ in metrics]

    def cells() -> list[Scores]:
        return [
            Scores([a for a, _ in each], [b for _, b in each], True, first, main, speed)
            for each, main, speed in zip(pairs, is_main, is_speed, strict=True)
        ]

    while len(first) < DEFAULT_ROUNDS and not is_decided(cells()[: sum(is_speed)], Pairing(), is_main):
        order = round_order(("old", "new"), len(first) + 1, seed)
        old, new = (2 * len(first) + order.index(engine) for engine in ("old", "new"))
        first.append(old < new)
        for each, speeds in zip(pairs, metrics, strict=True):
            each.append((speeds[old], speeds[new] * ratio))
    return compare_cells(cells())


def a_then_b(
    metrics: Sequence[Speeds], ratio: float, seed: int, scenario: Scenario | None = None
) -> list[Change]:
    half = DEFAULT_ROUNDS
    return compare_cells(
        [
            Scores(each[:half], [figure * ratio for figure in each[half:]], False, None, main, speed)
            for each, main, speed in zip(metrics, *_kinds(metrics, scenario), strict=True)
        ]
    )


def _kinds(metrics: Sequence[Speeds], scenario: Scenario | None) -> tuple[list[bool], list[bool]]:
    """Which metrics are main ones, and which are speeds."""
    main, others = (scenario.metrics, scenario.others) if scenario else (len(metrics), 0)
    places = range(len(metrics))
    return [place < main for place in places], [place < main + others for place in places]


def rates(
    scenario: Scenario, method: Callable[[Sequence[Speeds], float, int, Scenario], list[Change]], trials: int
) -> Rates:
    devices = [scenario.speeds(random.Random(f"{scenario.name}/{seed}")) for seed in range(trials)]
    slowed = [method(device, 1 - scenario.regression, seed, scenario) for seed, device in enumerate(devices)]
    same = [method(device, 1, seed, scenario) for seed, device in enumerate(devices)]
    return Rates(
        found=fmean(
            change.outcome == "slower" for changes in slowed for change in changes[: scenario.metrics]
        ),
        false_alarms=fmean(any(each.outcome in ("faster", "slower") for each in changes) for changes in same),
        invocations=fmean(sum(changes[0].n) for changes in slowed),
        covered=fmean(
            all(
                (each.low or 0) <= 1 - scenario.regression <= (each.high or inf)
                for each in changes[: scenario.metrics]
            )
            for changes in slowed
        ),
    )


def measure(trials: int = 1000) -> dict[Scenario, tuple[Rates, Rates]]:
    """Per scenario, the rates of paired rounds and of A-then-B on the same simulated speeds."""
    return {each: (rates(each, paired, trials), rates(each, a_then_b, trials)) for each in SCENARIOS}


def main() -> None:
    print(
        "| scenario | regression | method | found | false alarms | invocations | covered |\n"
        + "|---" * 7
        + "|"
    )
    for scenario, both in measure().items():
        name = (
            scenario.name + f", {scenario.others} more" * bool(scenario.others) + ", memory" * scenario.memory
        )
        for method, each in zip(("paired", "A then B"), both, strict=True):
            print(
                f"| {name} | {scenario.regression:.0%} | {method} "
                f"| {each.found:.1%} | {each.false_alarms:.1%} "
                f"| {each.invocations:.1f} | {each.covered:.1%} |"
            )


if __name__ == "__main__":
    main()
