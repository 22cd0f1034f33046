"""A seeded storm of faults over a real fleet: python -m bench.faults [--tasks N] [--faults N] [--seed N]

PostgreSQL, Redis, adbd, sshd and farm's processes are real. The devices are the lab's, and the engine is a
script that notes on its device whether another engine was alive in its slot.
"""

import argparse
import contextlib
import os
import random
import resource
import shutil
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from farm.api import Farm, ServiceError
from farm.lab import Lab
from farm.lab.fleet import Fleet
from farm.lab.services import Postgres, Redis
from farm.model.device import Device
from farm.model.ids import read_id
from farm.store import attempts, devices
from farm.store.leases import Lease
from tests.jobs import eventually, write_job
from workers.fleet.broker import Broker

LEASE = 4
WORKERS = ("rack-1", "rack-2")
SCHEDULERS = ("scheduler-1", "scheduler-2")
PHONES = ("phone-1", "phone-2", "phone-3", "phone-4")
DATA_BYTES = 16 << 20
SPEED = r"decode: (\S+)"
# Each with its engine, the pattern for its speed, and more keys of its job.
POISON = (
    ('echo "decode: $(($3 * 100))"', SPEED, {"benchmark": {"point": [1, 9], "depth": -2048}}),
    ("printf '%0500d' 0 | tr 0 x", r"^(?:x|xx|x+)+?\B(?<!x)(\d)", {}),
    ("cat /dev/zero >filler; echo decode: 1", SPEED, {"devices": {"transport": "adb"}}),
    ("trap '' TERM; sleep 1000", SPEED, {"timeout": "2s"}),
)
ENGINE = """#!/bin/sh
book=/data/local/tmp/book
[ -d /data/local/tmp ] && [ -z "$ASCEND_RT_VISIBLE_DEVICES" ] || book=~/book$ASCEND_RT_VISIBLE_DEVICES
if read -r other 2>/dev/null <$book.pid && grep -qa timed-engine /proc/$other/cmdline 2>/dev/null; then
    [ $other = $$ ] || echo "overlap $3" >>$book.log
fi
echo $$ >$book.pid
echo "start $3" >>$book.log
sleep 0.3
echo "decode: $3"
"""


@dataclass
class Outcome:
    tasks: int
    faults: Counter = field(default_factory=Counter)
    verdicts: Counter = field(default_factory=Counter)
    attempts: Counter = field(default_factory=Counter)
    poison: Counter = field(default_factory=Counter)
    engine_starts: int = 0
    overlaps: int = 0
    misfiled: list[str] = field(default_factory=list)
    """Tasks whose result is not that of exactly one completed attempt of their own."""
    seconds: float = 0


class Storm:
    """Each fault returns what undoes it. As systemd would, it restarts what it killed."""

    def __init__(self, fleet: Fleet, lab: Lab, postgres: Postgres, redis: Redis, seed: int) -> None:
        self._fleet, self._lab, self._postgres, self._redis = fleet, lab, postgres, redis
        self._random = random.Random(seed)
        self._deck: list[str] = []
        self.poison: list[str] = []
        self._faults = {
            "kill a worker": lambda: self._kill(WORKERS),
            "freeze a worker": lambda: self._freeze(WORKERS),
            "kill a scheduler": lambda: self._kill(SCHEDULERS),
            "freeze a scheduler": lambda: self._freeze(SCHEDULERS),
            "flush Redis": redis.flush,
            "restart Redis": lambda: self._stop(redis),
            "restart PostgreSQL": lambda: self._stop(postgres),
            "repeat messages": self._repeat_messages,
            "unplug a phone": self._unplug,
            "drop SSH connections": lab.devices["atlas"].drop_connections,
            "silence a link": self._silence,
            "fill a host's disk": self._fill_host,
            "fill a phone's disk": self._fill_phone,
            "damage an outbox": self._damage_outbox,
            "damage a cache": self._damage_cache,
            "submit a poison task": self._submit_poison,
        }

    def strike(self) -> str:
        """Dealt from a shuffled deck, so that even a short run has every kind."""
        self._deck = self._deck or self._random.sample(sorted(self._faults), len(self._faults))
        name = self._deck.pop()
        if undo := self._faults[name]():
            # Some of the long ones outlast the lease, and some do not.
            time.sleep(
                self._random.uniform(0.2, 2 * LEASE if name.startswith(("freeze", "silence")) else 1.5)
            )
            undo()
        return name

    def _kill(self, names):
        name = self._random.choice(names)
        self._fleet.processes[name].kill()
        self._fleet.processes[name].wait()
        return lambda: self._fleet.start(name)

    def _freeze(self, names):
        process = self._fleet.processes[self._random.choice(names)]
        process.send_signal(signal.SIGSTOP)
        return lambda: process.send_signal(signal.SIGCONT)

    def _stop(self, service):
        service.stop()
        return service.start

    def _unplug(self):
        phone = self._lab.devices[self._random.choice(PHONES)]
        phone.unplug()
        return phone.plug

    def _silence(self):
        device = self._lab.devices[self._random.choice((*PHONES, "atlas"))]
        device.go_silent()
        return device.speak_again

    def _fill_host(self):
        """A limit of no bytes fails each of the process's writes to a file, as a full disk does."""
        pid = self._fleet.processes[self._random.choice(WORKERS)].pid
        limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        return lambda: resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)

    def _fill_phone(self):
        filler = self._lab.devices[self._random.choice(PHONES)].data / "filler"
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(DATA_BYTES))
        return filler.unlink

    def _damage_outbox(self) -> None:
        folder = self._fleet.root / self._random.choice(WORKERS) / "outbox" / self._fleet.database.id
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{10**9 + self._random.randrange(1000)}.json").write_bytes(self._garbage())

    def _damage_cache(self) -> None:
        cache = self._fleet.root / self._random.choice(WORKERS) / "cache"
        files = sorted(path for path in cache.rglob("*") if path.is_file())
        for path in self._random.sample(files, min(3, len(files))):
            with contextlib.suppress(FileNotFoundError):
                path.unlink()
                path.write_bytes(self._garbage())

    def _garbage(self) -> bytes:
        return self._random.choice([b"", b'{"cut": ', self._random.randbytes(64)])

    def _submit_poison(self) -> None:
        folder = self._fleet.root / f"poison-{len(self.poison)}"
        engine, pattern, keys = POISON[len(self.poison) % len(POISON)]
        job = write_job(folder, engine=f"#!/bin/sh\n{engine}\n", once_per="job", priority=1, **keys)
        job.write_text(job.read_text().replace(r"decode: (\S+)", pattern))
        if "depth" in keys.get("benchmark", {}):
            job.write_text(job.read_text().replace("- '{point}'", "- '{point}'\n  - '{depth}'"))
        with Farm() as farm:
            self.poison.append(farm.submit(job))

    def _repeat_messages(self) -> None:
        with self._fleet.database.read() as tx:
            newest = attempts.newest_of_run(tx, 1)
        repeats = [
            Lease(attempt, name) for attempt in range(max(1, newest - 20), newest + 1) for name in WORKERS
        ]
        Broker(self._redis.url).send(self._fleet.database.id, repeats)


def run(
    root: Path, lab: Lab, postgres: Postgres, redis: Redis, *, tasks: int, faults: int, seed: int
) -> Outcome:
    outcome, began = Outcome(tasks), time.monotonic()
    env = {**lab.env, "FARM_LEASE": f"{LEASE}s"}
    with (
        Fleet(root, postgres.create_database(), redis.url, env) as fleet,
        mock.patch.dict(os.environ, fleet.env, FARM_HOME=str(root / "client")),
        Farm() as farm,
    ):
        _bring_up(fleet, lab)
        job = write_job(root, engine=ENGINE, once_per="job", benchmark={"point": list(range(1, tasks + 1))})
        run_id, storm = farm.submit(job), Storm(fleet, lab, postgres, redis, seed)
        for number in range(faults):
            # Spread over the run, so that each fault meets work under way.
            eventually(lambda share=number / faults: _finished(farm, run_id) >= 0.9 * share * tasks, 900)
            outcome.faults[storm.strike()] += 1
        for each in (run_id, *storm.poison):
            farm.wait(each)
        outcome.poison.update(str(result.verdict) for each in storm.poison for result in farm.results(each))
        _audit(farm, run_id, lab, outcome)
    outcome.seconds = time.monotonic() - began
    return outcome


def _bring_up(fleet: Fleet, lab: Lab) -> None:
    for name in PHONES:
        lab.add_phone(name, "no_sensors", data_size=DATA_BYTES)
    lab.add_server("atlas", npus=2)
    with fleet.database.write() as tx:
        for index, (name, device) in enumerate(lab.devices.items()):
            devices.register(tx, name, Device(**device.inventory_entry(), worker=WORKERS[index % 2]))
    for name in (*SCHEDULERS, *WORKERS):
        fleet.start(name)
    fleet.await_ready()

    def all_online() -> bool:
        with fleet.database.read() as tx:
            return all(each.health == "online" for each in devices.every(tx))

    eventually(all_online)


def _finished(farm: Farm, run_id: str) -> int:
    time.sleep(0.2)
    with contextlib.suppress(ServiceError):
        return farm.run(run_id).finished
    return -1


def _audit(farm: Farm, run_id: str, lab: Lab, outcome: Outcome) -> None:
    for result in farm.results(run_id):
        with farm.database.read() as tx:
            verdicts = [each.judgement.verdict for each in attempts.of_task(tx, read_id("task", result.task))]
        outcome.verdicts[str(result.verdict)] += 1
        outcome.attempts.update(map(str, verdicts))
        if verdicts.count("ok") != 1 or result.value("decode_tps") != result.params["point"]:
            outcome.misfiled.append(result.task)
    books = "".join(
        each.shell("cat /data/local/tmp/book.log ~/book*.log 2>/dev/null") for each in lab.devices.values()
    )
    outcome.engine_starts, outcome.overlaps = books.count("start"), books.count("overlap")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("tasks", 2000), ("faults", 300), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    root = Path(tempfile.mkdtemp(prefix="farm-faults-"))
    print(f"Logs are in {root}, and stay there if the run fails.")
    with Lab() as lab, Postgres() as postgres, Redis() as redis:
        outcome = run(root, lab, postgres, redis, **vars(parser.parse_args()))
    print(f"{outcome.tasks} tasks and {outcome.faults.total()} faults in {outcome.seconds:.0f} s")
    print(f"faults: {dict(outcome.faults)}")
    print(f"results: {dict(outcome.verdicts)}; attempts: {dict(outcome.attempts)}")
    print(f"poison tasks: {dict(outcome.poison)}")
    print(
        f"engine starts on the devices: {outcome.engine_starts}, of which beside another: {outcome.overlaps}"
    )
    print(f"tasks without exactly one result of their own: {outcome.misfiled or 'none'}")
    if outcome.misfiled or outcome.overlaps:
        raise SystemExit(1)
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
