"""The scheduler's cost for each dispatch, with 100 devices and 10,000 tasks and with ten times both.

`farm scheduler`, PostgreSQL and Redis are real. Devices are only rows in the store, and this process plays
their workers: it takes each message from Redis, claims the attempt, and delivers a result at once.
"""

import base64
import json
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import redis

from farm.lab.fleet import Fleet
from farm.lab.services import Postgres, Redis
from farm.model.artifact import Artifact, Inputs
from farm.model.device import Device, DeviceFacts
from farm.model.evidence import Evidence
from farm.model.plan import Plan, PlannedTask, Pool
from farm.model.task import TaskSpec
from farm.model.verdict import Judgement
from farm.store import attempts, devices, runs, workers
from workers.fleet.broker import queue_name

SIZES = ((100, 10_000), (1000, 100_000))
DEVICES_OF_A_MODEL = 20
DISPATCHES = 3000
SPEC = TaskSpec(
    kind="benchmark",
    engine="e",
    engine_kind="command",
    inputs=(Inputs(model=Artifact(digest="m", name="m", is_file=True)),),
)
OK = Judgement(verdict="ok", version=1)


@dataclass(frozen=True)
class Cost:
    seconds: float
    scheduler_cpu: float
    peak_mb: float


def fill(fleet: Fleet, device_count: int, task_count: int) -> None:
    names = [f"phone-{index}" for index in range(device_count)]
    models = [
        names[start : start + DEVICES_OF_A_MODEL] for start in range(0, device_count, DEVICES_OF_A_MODEL)
    ]
    tasks = [PlannedTask(SPEC, index % len(models)) for index in range(task_count)]
    with fleet.database.write() as tx:
        for name in names:
            devices.register(tx, name, Device(transport="adb", serial=name, worker="rack"))
            devices.save_probe(tx, name, DeviceFacts(platform="android"))
            devices.set_health(tx, name, "online")
        runs.create(tx, Plan("load", "", [Pool("", dict.fromkeys(model, 0)) for model in models], tasks))


def work(fleet: Fleet, client: redis.Redis, count: int) -> int:
    queue, done = queue_name(fleet.database.id, "rack"), 0
    while done < count:
        first = client.brpop([queue], timeout=1)
        messages = [first[1], *(client.rpop(queue, 19) or ())] if first else []
        with fleet.database.write() as tx:
            workers.check_in(tx, "rack", "worker")
            for message in messages:
                [attempt_id], _, _ = json.loads(base64.b64decode(json.loads(message)["body"]))
                if attempts.claim(tx, attempt_id, "rack"):
                    done += attempts.deliver(tx, attempt_id, Evidence(task=SPEC), OK)
    return done


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(postgres: Postgres, broker: Redis, device_count: int, task_count: int) -> Cost:
    with (
        tempfile.TemporaryDirectory() as root,
        Fleet(Path(root), postgres.create_database(), broker.url, {}) as fleet,
        redis.Redis.from_url(broker.url) as client,
    ):
        fill(fleet, device_count, task_count)
        pid = fleet.start("scheduler").pid
        # Past the first filling of every device.
        work(fleet, client, device_count + 100)
        began, cpu = time.perf_counter(), cpu_seconds(pid)
        done = work(fleet, client, DISPATCHES)
        peak = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        return Cost((time.perf_counter() - began) / done, (cpu_seconds(pid) - cpu) / done, peak / 1000)


def main() -> None:
    with Postgres() as postgres, Redis() as broker:
        costs = [measure(postgres, broker, *size) for size in SIZES]
    for (device_count, task_count), cost in zip(SIZES, costs, strict=True):
        print(
            f"{device_count:,} devices, {task_count:,} tasks: {1 / cost.seconds:.0f} dispatches a second, "
            f"{cost.scheduler_cpu * 1000:.1f} ms of the scheduler's CPU each, {cost.peak_mb:.0f} MB"
        )
    small, large = costs
    wall, cpu = large.seconds / small.seconds, large.scheduler_cpu / small.scheduler_cpu
    print(f"wall time {wall:.2f}×, CPU {cpu:.2f}× (targets: ≤ 1.5×, and under 300 MB)")


if __name__ == "__main__":
    main()
