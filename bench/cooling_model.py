"""farm's gate on the lab's thermal model with no phone and no clock, so that many phones take seconds.

The gate, its forecast and the check of the clocks are farm's own. The delays are those of the lab's phone.
"""

import itertools
import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from farm.checks.clocks import held_clocks
from farm.lab.profiles import FLAGSHIP
from farm.lab.thermal import Physics, Thermal
from farm.model.artifact import Inputs
from farm.model.evidence import Evidence, Step, StepResult
from farm.model.heat import Clock, HeatHistory, HeatRecord, Reading, Warming
from farm.model.task import TaskSpec, ThermalPolicy
from workers.attempt.cooling import Gate
from workers.attempt.forecast import forecast_for, warming_of
from workers.platforms.android import Android
from workers.platforms.sampler import PERIOD

RESULTS = 40
POLICY = ThermalPolicy(settle=1)
TICK = 0.05
READING, BETWEEN_TASKS, ADB_SHELL, STARTING_FARM = 0.04, 0.08, 0.04, 1.5


def mixed_lengths(seed: int) -> list[int]:
    return random.Random(seed).sample([1, 2, 3, 4, 5] * (RESULTS // 5), RESULTS)


class Phone:
    def __init__(self, physics: Physics) -> None:
        self.thermal, self.now = Thermal(physics), 0.0

    def spend(self, seconds: float, load: float = 0) -> None:
        ticks = max(round(seconds / TICK), 1)
        for _ in range(ticks):
            self.thermal.advance(seconds / ticks, load, bool(load))
        self.now += seconds

    def read(self) -> Reading:
        chip, body = round(self.thermal.chip, 1), round(self.thermal.body, 1)
        clock = Clock(name="cpu0", processor="cpu", top_mhz=3000, cap_mhz=round(3000 * self.thermal.cap))
        return Reading(at=self.now, chip_c=chip, skin_c=body, status=int(body >= 39), clocks=(clock,))

    def work(self, seconds: float) -> Iterator[Reading]:
        end = self.now + seconds
        self.spend(READING, 1)
        while self.now + PERIOD < end:
            yield self.read()
            self.spend(PERIOD + 0.005, 1)
        yield self.read()
        self.spend(max(end - self.now, 0), 1)


def shortest_sleep(physics: Physics, lengths: Sequence[int]) -> float | None:
    """With hindsight, to a tenth of a second. None if the phone throttles even from rest."""

    def is_clean(pause: float) -> bool:
        phone = Phone(physics)
        for seconds in lengths:
            phone.spend(seconds, 1)
            if phone.thermal.cap < 0.9 or phone.read().status:
                return False
            phone.spend(pause + ADB_SHELL)
        return True

    return (
        next(tenths / 10 for tenths in itertools.count() if is_clean(tenths / 10)) if is_clean(20) else None
    )


@dataclass
class Outcome:
    seconds: float
    retried: int = 0


def with_gate(
    physics: Physics, lengths: Sequence[int], *, told_by: str | None, learns: bool = True
) -> Outcome:
    """`told_by` is the parameter that a task's length follows from. `point` tells equal tasks apart."""
    phone, outcome, history = Phone(physics), Outcome(STARTING_FARM), HeatHistory()
    warmings: list[Warming] = []
    for index, seconds in enumerate(lengths):
        params = (
            {"point": lengths[:index].count(seconds), told_by: 32 * seconds} if told_by else {"point": index}
        )
        task = TaskSpec(kind="benchmark", engine="e", engine_kind="command", params=params)
        history = history.model_copy(update={"throttled": ()})
        for _ in range(POLICY.retries + 1):
            forecast = forecast_for(task, Inputs(), warmings) if learns else None
            evidence = _attempt(
                phone, Gate(POLICY, Android.rest_limits, history, {}, forecast), task, seconds
            )
            warmings += filter(None, [warming_of(evidence)])
            history = history.model_copy(update={"idle": evidence.gate.idle})
            if not held_clocks(evidence, ["cpu"]) and not any(each.status for each in evidence.trace):
                break
            outcome.retried += 1
            start = evidence.gate.reading.temperatures
            history = history.model_copy(
                update={"throttled": (*history.throttled, HeatRecord(start=start)), "too_warm": start}
            )
    outcome.seconds += phone.now
    return outcome


def _attempt(phone: Phone, gate: Gate, task: TaskSpec, seconds: int) -> Evidence:
    phone.spend(BETWEEN_TASKS)
    readings = [phone.read()]
    while (record := gate.decide(readings)) is None:
        phone.spend(gate.pause(readings) + READING)
        readings.append(phone.read())
    began = phone.now
    phone.spend(READING)
    trace = tuple(phone.work(seconds))
    step = StepResult(
        step=Step(name="run", argv=("engine",)), exit_status=0, started=began, seconds=phone.now - began
    )
    return Evidence(task=task, gate=record, trace=trace, steps=(step,))


def random_phones(seed: int) -> Iterator[tuple[Physics, list[int], float]]:
    """Those that need a pause between tasks and that one helps, each with its tasks and its best pause."""
    rng = random.Random(seed)
    while True:
        caps_from = rng.uniform(70, 88)
        physics = Physics(
            ambient=rng.uniform(22, 30),
            chip_rise=rng.uniform(38, 55),
            body_rise=rng.uniform(10, 22),
            chip_seconds=rng.uniform(0.6, 1.8),
            body_seconds=rng.uniform(8, 20),
            body_cooling_seconds=rng.uniform(1.5, 6),
            caps_from=caps_from,
            caps_fully_at=caps_from + rng.uniform(4, 10),
        )
        lengths = mixed_lengths(rng.randrange(1000))
        if pause := shortest_sleep(physics, lengths):
            yield physics, lengths, pause


def ratio(physics: Physics, lengths: Sequence[int], pause: float, **how) -> float:
    fixed = sum(lengths) + ADB_SHELL * len(lengths) + pause * (len(lengths) - 1)
    return with_gate(physics, lengths, **how).seconds / fixed


TUNING_SEED, TESTING_SEED, PHONES = 1, 2, 40


def main(seed: int = TESTING_SEED) -> None:
    phones = list(itertools.islice(random_phones(seed), PHONES))
    flagship = [(FLAGSHIP, each, shortest_sleep(FLAGSHIP, each)) for each in map(mixed_lengths, range(10))]
    print("| phones | gate | median ratio | at most 1× | worst |\n|---|---|---|---|---|")
    for name, cases in (("flagship, 10 orders", flagship), (f"{PHONES} random", phones)):
        for gate, how in (
            ("lengths follow from the token counts", {"told_by": "decode_tokens"}),
            ("lengths follow from another parameter", {"told_by": "other"}),
            ("lengths unknown", {"told_by": None}),
            ("no forecast", {"told_by": None, "learns": False}),
        ):
            ratios = [ratio(*case, **how) for case in cases]
            share = statistics.fmean(each <= 1 for each in ratios)
            print(
                f"| {name} | {gate} | {statistics.median(ratios):.2f}× | {share:.0%} | {max(ratios):.2f}× |"
            )


if __name__ == "__main__":
    main()
