"""A simulated farm's past and present, written through the store's own functions and its scheduler.

`python -m tests.web.synthetic` fills FARM_HOME with it, for a look at the dashboard without devices.
"""

import math
import random
import time

from farm.checks.clocks import held_clocks
from farm.checks.judge import VERSION, amended
from farm.config.settings import load_settings
from farm.model.artifact import Inputs
from farm.model.device import Device, DeviceFacts
from farm.model.evidence import Evidence, Step, StepResult
from farm.model.heat import Clock, GateRecord, HeatRecord, Reading
from farm.model.plan import Plan, PlannedTask, Pool
from farm.model.task import Pairing, TaskSpec
from farm.model.verdict import Finding, Judgement, Metric, Verdict
from farm.report.history.new_alerts import new_alerts
from farm.scheduler.scheduler import Scheduler
from farm.store import alerts, attempts, devices, runs, tasks, workers
from farm.store.database import Database, open_database

CAPPED_FROM_S, CAPPED_TO_S = 12, 24
NIGHTS, SLOWER_FROM_NIGHT = 24, 14
MODELS = ("gemma-3-1b", "llama-3.2-1b", "qwen3-0.6b")

CAPPED = Finding(
    code="clock-capped",
    verdict=Verdict.THROTTLED,
    retry="heat",
    message="The clock cap of prime fell from 4,320 to 2,400 MHz (-44%) for 39% of the run.",
    next_step="If it keeps happening, cool the device better, or measure fewer tokens.",
)
CRASH = Finding(code="out-of-memory", verdict=Verdict.FAILED, message="It could not allocate 2.1 GB.")
FALLBACK = Finding(code="cpu-fallback", verdict=Verdict.DEGRADED, message="It ran on the CPU, not the NPU.")


def spec(model, quantization="q4_0", engine="llama.cpp", kind="benchmark", **more):
    params = {"prompt_tokens": 128, "decode_tokens": 32} if kind == "benchmark" else {}
    names = {"engine": engine, "engine_kind": "llama.cpp", "model": model, "quantization": quantization}
    return TaskSpec(kind=kind, params=params, inputs=[Inputs()], **names, **more)


def reading(second, *, capped=False, chip=None):
    caps = {"prime": (4320, max(2400, 3600 - 300 * (second - CAPPED_FROM_S))), "performance": (3530, 3530)}
    clocks = [
        Clock(name=name, processor="cpu", top_mhz=top, cap_mhz=low if capped else top, cores=2)
        for name, (top, low) in caps.items()
    ]
    if chip is None:
        relief = 12 * math.exp(-(((second - CAPPED_TO_S + 2) / 6) ** 2))
        chip = 34 + 55 * (1 - math.exp(-second / 5)) - relief
    return Reading(at=second, chip_c=chip, skin_c=29 + chip / 9, status=0, clocks=clocks, battery_percent=81)


class SyntheticFarm:
    def __init__(self, url):
        open_database(url).close()
        self.now = time.time()
        self.database = Database(url, clock=lambda: self.now)
        self.facts = {}
        self._noise = random.Random(1)
        self._scheduler = Scheduler(self.database, lease_seconds=1e9)

    def add_device(self, name, model="OnePlus 13", soc="SM8750"):
        self.facts[name] = DeviceFacts(platform="android", model=model, soc=soc, os="15.0.1", simulated=True)
        with self.database.write() as tx:
            devices.register(tx, name, Device(transport="adb", serial=name, worker="rack-1"))
            devices.save_probe(tx, name, self.facts[name])
            devices.set_health(tx, name, "online")

    def submit(self, name, planned, on, schedule=None, **more):
        planned = [each if isinstance(each, PlannedTask) else PlannedTask(each, 0) for each in planned]
        plan = Plan(name, f"{name}.yaml", [Pool("phones", dict.fromkeys(on, 0))], planned, **more)
        with self.database.write() as tx:
            return runs.create(tx, plan, schedule=schedule)

    def submit_pairs(self, name, models, on, **more):
        planned = [
            PlannedTask(spec(model, engine=engine, round=1), 0, (2 * group,) * (engine == "new"), group)
            for group, model in enumerate(models)
            for engine in ("old", "new")
        ]
        return self.submit(name, planned, on, baseline="old", pairing=Pairing(rounds=6), **more)

    def start(self):
        """Settles what was delivered, and returns the attempts that begin."""
        with self.database.write() as tx:
            for name, role in (("rack-1", "worker"), ("scheduler", "scheduler")):
                workers.check_in(tx, name, role)
        leases = self._scheduler.step()
        with self.database.write() as tx:
            return [attempts.claim(tx, lease.attempt_id, lease.worker) for lease in leases]

    def work(self, outcome):
        """Until nothing waits. `outcome` gives `deliver`'s options for a task's spec and its attempt."""
        while started := self.start():
            for attempt in started:
                with self.database.read() as tx:
                    task = tasks.get(tx, attempt.task_id).spec
                self.deliver(attempt, **outcome(task, attempt))

    def deliver(self, attempt, *, speed=40, findings=(), output="llama_perf: done"):
        self.now += 30
        hot = CAPPED in findings
        speed *= 0.8 if hot else 1
        trace = [reading(s, capped=hot and CAPPED_FROM_S <= s < CAPPED_TO_S) for s in range(31 if hot else 4)]
        step = Step(name="benchmark", argv=("llama-bench", "-p", "128", "-n", "32"))
        with self.database.write() as tx:
            evidence = Evidence(
                task=tasks.get(tx, attempt.task_id).spec,
                device=self.facts[attempt.device],
                steps=[StepResult(step=step, exit_status=0, seconds=30, stdout=output.encode())],
                gate=GateRecord(reading=trace[0], waited=14),
                trace=trace,
            )
            attempts.deliver(tx, attempt.id, evidence, self._judgement(evidence, speed, findings))

    def _judgement(self, evidence, speed, findings):
        measured = evidence.task.kind == "benchmark" and not any(f.code == CRASH.code for f in findings)
        means = {"prefill_tps": 6.1 * speed, "decode_tps": speed} if measured else {}
        metrics = {
            name: Metric(mean=mean * self._noise.gauss(1, 0.006), stdev=mean / 90, n=3)
            for name, mean in means.items()
        }
        heat = HeatRecord(floors={clock.name: clock.floor_mhz for clock in held_clocks(evidence, ["cpu"])})
        return amended(Judgement(verdict=Verdict.OK, metrics=metrics, heat=heat, version=VERSION), findings)


def add_nights(farm, model):
    farm.now -= NIGHTS * 86400 + 1020
    for night in range(NIGHTS):
        began = farm.now
        planned = [spec(model), spec(MODELS[1], kind="correctness")]
        run = farm.submit("nightly", planned, ["phone-a"], schedule="nightly")
        farm.work(
            lambda task, _, night=night: {
                "speed": 44 if night >= SLOWER_FROM_NIGHT else 48,
                "findings": [CRASH] * (night == (5 if task.kind == "benchmark" else NIGHTS - 1)),
            }
        )
        farm.now = began + 86400
    with farm.database.read() as tx:
        record = runs.get(tx, run)
    raised = new_alerts(farm.database, record)
    with farm.database.write() as tx:
        alerts.add(tx, raised, by_run=run)


def add_sweep(farm, model, output):
    """Its first task is throttled once."""
    planned = [spec(name, bits) for name in (model, *MODELS[1:]) for bits in ("q4_0", "q8_0", "f16")]
    troubles = {
        (model, "q4_0", 1): [CAPPED],
        (MODELS[1], "f16", 1): [CRASH.model_copy(update={"message": f"{CRASH.message} {output}"})],
        (MODELS[2], "q8_0", 1): [FALLBACK],
    }
    run = farm.submit("sweep", planned, ["phone-a", "phone-b"])
    farm.work(
        lambda task, attempt: {
            "speed": {"q4_0": 48, "q8_0": 33, "f16": 19}[task.quantization],
            "findings": troubles.get((task.model, task.quantization, attempt.number), []),
            "output": output,
        }
    )
    return run


def add_comparison(farm, model):
    run = farm.submit_pairs("pull-request", [model, MODELS[1]], ["phone-a"])
    farm.work(lambda task, _: {"speed": 44 if (task.model, task.engine) == (model, "new") else 48})
    return run


def fill(url, model=MODELS[0], output="(simulated engine output)"):
    """Returns the farm, with the ids of its ended runs by name. One more run is under way."""
    farm = SyntheticFarm(url)
    chips = {"phone-a": 46, "phone-b": 71, "phone-c": 31}
    for name in chips:
        farm.add_device(name)
    farm.add_device("phone-d", "Pixel 9", "Tensor G4")
    add_nights(farm, model)
    ended = {"sweep": add_sweep(farm, model, output), "paired": add_comparison(farm, model)}
    farm.submit("long-prompts", [spec(name) for name in (model, *MODELS[1:] * 2)], ["phone-a", "phone-b"])
    first, second = farm.start()
    with farm.database.write() as tx:
        attempts.heartbeat(tx, {first.id: (("running", "chip 71 °C"),), second.id: (("cooling", ""),)})
        for name, chip in chips.items():
            devices.save_reading(tx, name, reading(farm.now, chip=chip))
        devices.set_health(tx, "phone-d", "offline", "adb does not list it")
    return farm, {name: f"r{run}" for name, run in ended.items()}


if __name__ == "__main__":
    fill(load_settings().store_url)
