"""A store on each database with a clock that the test turns, and workers that are played by hand."""

import pytest

from farm.checks.judge import ruling
from farm.model.artifact import Artifact, Inputs
from farm.model.device import Device, DeviceFacts
from farm.model.evidence import Evidence
from farm.model.plan import Plan, PlannedTask, Pool
from farm.model.task import TaskSpec
from farm.model.verdict import Finding, Judgement
from farm.scheduler.scheduler import Scheduler
from farm.store import attempts, devices, results, runs, workers
from farm.store.database import Database
from farm.store.migrations import upgrade

LEASE = 30


def spec(model="m", kind="benchmark", **more):
    inputs = Inputs(model=Artifact(digest=model, name=model, is_file=True))
    return TaskSpec(kind=kind, engine="e", engine_kind="command", model=model, inputs=(inputs,), **more)


def judged(verdict="ok", code="cause", retry=None):
    if verdict == "ok":
        return Judgement(verdict="ok", version=1)
    return ruling(Finding(code=code, message="because", verdict=verdict, retry=retry))


class Stage:
    def __init__(self, url):
        self.now = 1_800_000_000.0
        self.database = Database(url, clock=lambda: self.now)
        upgrade(self.database)
        self.scheduler = Scheduler(self.database, lease_seconds=LEASE)

    def add_device(self, name, slots=("main",)):
        with self.database.write() as tx:
            devices.register(tx, name, Device(transport="adb", serial=name, worker="w"))
            devices.save_probe(tx, name, DeviceFacts(platform="android", slots=slots))
            devices.set_health(tx, name, "online")

    def plan(self, *tasks, **options):
        with self.database.read() as tx:
            pool = Pool("any", {each.name: 0 for each in devices.every(tx)})
        planned = [task if isinstance(task, PlannedTask) else PlannedTask(task, 0) for task in tasks]
        return Plan("job", "job.yaml", [pool], planned, **options)

    def submit(self, *tasks, **options):
        plan = self.plan(*tasks, **options)
        with self.database.write() as tx:
            return runs.create(tx, plan)

    def step(self, *, claim=True):
        """A second passes. Returns the attempts that were sent."""
        self.now += 1
        with self.database.write() as tx:
            workers.check_in(tx, "w", "worker")
        leases = self.scheduler.step()
        with self.database.write() as tx:
            return [
                attempts.claim(tx, x.attempt_id, "w") if claim else attempts.get(tx, x.attempt_id)
                for x in leases
            ]

    def wait(self, seconds):
        return [attempt for _ in range(seconds) for attempt in self.step()]

    def deliver(self, attempt, judgement=None):
        with self.database.write() as tx:
            return attempts.deliver(tx, attempt.id, Evidence(task=spec()), judgement or judged())

    def finish(self, attempt, judgement=None):
        assert self.deliver(attempt, judgement)
        return self.step()

    def outcomes(self, run):
        return [(each.verdict, each.attempts) for each in results.of_run(self.database, run)]

    def device(self, name):
        with self.database.read() as tx:
            return devices.find(tx, name)

    def change(self, function, *arguments):
        with self.database.write() as tx:
            return function(tx, *arguments)


@pytest.fixture(params=["sqlite", "postgresql"])
def stage(request, tmp_path):
    on_sqlite = request.param == "sqlite"
    made = Stage(
        f"sqlite:///{tmp_path}/farm.db"
        if on_sqlite
        else request.getfixturevalue("postgres").create_database()
    )
    yield made
    made.database.close()
