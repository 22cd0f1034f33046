"""How often a bisection blames the right build and a wrong one, on a simulated device, beside git bisect."""

import random
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import exp, prod, sqrt
from statistics import median

from farm.model.bisection import Conclusion, Round
from farm.model.metric import BUILT_IN_METRICS
from farm.model.verdict import DECODE, Verdict
from farm.strategies.bisect import History, Invocation, decide

BUILDS = 64
Drift = Callable[[int], float]
"""The share of its speed that the device has left at each invocation in turn."""


def linear(turn: int) -> float:
    return 1 - 0.3 * min(turn / 100, 1)


def quick(turn: int) -> float:
    return 1 - 0.3 * min(turn / 24, 1)


def warm_up(turn: int) -> float:
    return 0.7 + 0.3 * exp(-turn / 8)


def cycling(turn: int) -> float:
    return 0.7 + 0.3 * abs(turn % 48 - 24) / 24


@dataclass
class Device:
    rng: random.Random
    steps: Mapping[int, float] = field(default_factory=dict)
    """From each of these builds on, the speed is lower by this share."""
    drift: Drift = linear
    noise: float = 0.03
    neighbour: float = 0
    """The share of invocations that lose 20 to 60% to another program."""
    wrong_from: int | None = None
    wrong_rate: float = 1
    broken: Sequence[int] = ()
    turn: int = 0

    def run(self, build: int) -> Invocation:
        self.turn += 1
        if build in self.broken:
            return Invocation(fault=Verdict.FAILED, code="missing-library")
        if self.wrong_from is not None and build >= self.wrong_from and self.rng.random() < self.wrong_rate:
            return Invocation(fault=Verdict.WRONG, code="token-salad")
        level = prod(1 - loss for first, loss in self.steps.items() if build >= first)
        luck = self.rng.uniform(0.4, 0.8) if self.rng.random() < self.neighbour else 1
        return Invocation(
            {DECODE: 100 * level * luck * self.drift(self.turn) * exp(self.rng.gauss(0, self.noise))}
        )


def search(device: Device, builds: int = BUILDS) -> Conclusion:
    rounds: list[tuple[Round, list[Invocation]]] = []
    history = History(builds, [True], rounds, {DECODE: BUILT_IN_METRICS[DECODE]})
    while not isinstance(state := decide(history), Conclusion):
        rounds += [(round_, [device.run(build) for build in round_.builds]) for round_ in state.rounds]
    return state


def with_farm(device: Device) -> list[int]:
    return [each.until for each in search(device).transitions if not each.doubt]


def with_git(device: Device) -> list[int]:
    """One run of each build. The threshold is half a 10% step below one run of the good end."""
    first = device.run(0).values[DECODE]

    def is_bad(build: int) -> bool:
        ran = device.run(build)
        return bool(ran.fault) or (device.wrong_from is None and ran.values[DECODE] < first * sqrt(0.9))

    low, high = 0, BUILDS - 1
    if not is_bad(high):
        return []
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_bad(middle) else (middle, high)
    return [high]


def _places(rng: random.Random, count: int) -> list[int]:
    return rng.sample(range(1, BUILDS), count)


def _stepping(*losses: float, **more: object) -> Callable[[random.Random], Device]:
    return lambda rng: Device(rng, dict(zip(_places(rng, len(losses)), losses, strict=True)), **more)  # type: ignore[arg-type]


SCENARIOS: Mapping[str, Callable[[random.Random], Device]] = {
    "10% step, drift over 100 runs": _stepping(0.1),
    "10% step, drift over 24 runs": _stepping(0.1, drift=quick),
    "10% step, warm-up": _stepping(0.1, drift=warm_up),
    "10% step, heating and cooling": _stepping(0.1, drift=cycling),
    "no step, drift over 100 runs": _stepping(),
    "no step, warm-up": _stepping(drift=warm_up),
    "5% step": _stepping(0.05),
    "two 10% steps": _stepping(0.1, 0.1),
    "10% step, 5% of runs disturbed": _stepping(0.1, neighbour=0.05),
    "10% spread over all builds": lambda rng: Device(rng, dict.fromkeys(range(1, BUILDS), 0.1 / BUILDS)),
    "always wrong": lambda rng: Device(rng, wrong_from=_places(rng, 1)[0]),
    "wrong in 30% of runs": lambda rng: Device(rng, wrong_from=_places(rng, 1)[0], wrong_rate=0.3),
}


def main(trials: int, only: str) -> None:
    print(f"{BUILDS} builds, 3% noise, 30% drift, {trials} searches each. The device is simulated.\n")
    print(f"{'':34}{'method':8}{'right':>8}{'wrong':>8}{'median runs':>13}")
    for name, make in (each for each in SCENARIOS.items() if only in each[0]):
        for method, blame in (("farm", with_farm), ("git", with_git)):
            right, wrong, runs = 0, 0, []
            for seed in range(trials):
                device = make(random.Random(f"{name}/{seed}"))
                culprits = {at for at, loss in device.steps.items() if loss > 0.02} | {device.wrong_from} - {
                    None
                }
                blamed = set(blame(device))
                right, wrong = right + (blamed == culprits), wrong + bool(blamed - culprits)
                runs.append(device.turn)
            print(
                f"{name:34}{method:8}{right / trials:8.1%}{wrong / trials:8.1%}{median(runs):13.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000, " ".join(sys.argv[2:]))
