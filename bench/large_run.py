"""The first view of the dashboard's page for a run of 1,000 tasks, and for one of 100,000.

python -m bench.large_run [URL] keeps its made-up runs in that store, which must be empty the first time.
Without a URL, it uses a temporary SQLite store.
"""

import gc
import statistics
import sys
import tempfile
import time
from contextlib import closing
from typing import Any, NamedTuple

import sqlalchemy as sa

from bench.large_store import TASKS, made_up_task
from farm.model.evidence import Evidence
from farm.model.plan import Pool
from farm.model.verdict import Finding, Judgement, Verdict
from farm.store import imports, results, runs
from farm.store.database import Database, Transaction, open_database
from farm.store.tables import attempts, evidence, tasks
from tests.web.serving import client_of

COPIES = 100
ROUNDS = 7
PAIRS = {"ended": (1, 2), "half done": (3, 4)}
"""The ids of a small run and a large one."""

_CRASH = Finding(code="out-of-memory", verdict=Verdict.FAILED, message="It could not allocate 2.1 GB.")


class Took(NamedTuple):
    wall: float
    cpu: float


def _task(index: int) -> tuple[Evidence, Judgement]:
    found, judgement = made_up_task(index)
    return found, judgement if index % 20 else Judgement(verdict=Verdict.FAILED, findings=[_CRASH], version=1)


def fill(database: Database) -> None:
    """One task in 20 has failed, and one in 50 was tried again. No build prints its name."""
    for run in range(1, 5):
        with database.write() as tx:
            runs.start(tx, "nightly", "job.yaml")
            pool = runs.add_pool(tx, run, Pool(label="phones", members={}))
            imports.add_finished(tx, run, pool, "phone", [_task(index) for index in range(TASKS)])
    with database.write() as tx:
        tx.execute(evidence.delete())
        tx.execute(attempts.update().values(build_hash="b" * 64))
        tx.execute(tasks.update().where(tasks.c.id % 50 == 0).values(attempts=2))
        for _, large in PAIRS.values():
            _grow(tx, large)
        for run in PAIRS["ended"]:
            runs.end(tx, run)
        for run in PAIRS["half done"]:
            _put_half_in_line(tx, run)
        if not database.is_sqlite:
            tx.execute(sa.text("analyze"))  # As autovacuum would have by now.


def _grow(tx: Transaction, run: int) -> None:
    """Copies its tasks, each time for other models."""
    first = (run - 1) * TASKS + 1
    for copy in range(1, COPIES):
        shift = tx.execute(sa.select(sa.func.max(tasks.c.id))).scalar_one() + 1 - first
        for table in (tasks, attempts):
            values: dict[str, Any] = dict(table.c.items())
            for name in values.keys() & {"id", "task_id", "attempt_id"}:
                values[name] += shift
            for name in values.keys() & {"spec", "model"}:
                values[name] = sa.func.replace(values[name], "model-", f"model-{copy}-")
            rows = sa.select(*values.values()).where(table.c.id.between(first, first + TASKS - 1))
            tx.execute(table.insert().from_select(list(values), rows))


def _put_half_in_line(tx: Transaction, run: int) -> None:
    ids = tx.execute(sa.select(tasks.c.id).where(tasks.c.run_id == run).order_by(tasks.c.id)).scalars().all()
    middle = ids[len(ids) // 2]
    afresh = dict.fromkeys(("verdict", "judgement", "ended_at", "attempt_id"))
    later = tasks.update().where(tasks.c.run_id == run, tasks.c.id >= middle)
    tx.execute(later.values(state="queued", attempts=0, **afresh))
    tx.execute(attempts.delete().where(attempts.c.run_id == run, attempts.c.task_id >= middle))


def view(url: str, *addresses: str) -> Took:
    """From a new dashboard with new connections, so that it has nothing cached."""
    with closing(open_database(url)) as database:
        client = client_of(database)
        client.get("/runs/r999")  # The application sets itself up on its first request.
        gc.collect()  # Or one view pays for the garbage of those before it.
        wall, cpu = time.perf_counter(), time.process_time()
        for address in addresses:
            client.get(address).raise_for_status()
        return Took(time.perf_counter() - wall, time.process_time() - cpu)


def _median(times: tuple[Took, ...]) -> Took:
    return Took(*map(statistics.median, zip(*times, strict=True)))


def measure(url: str) -> None:
    with closing(open_database(url)) as database:
        with database.read() as tx:
            is_empty = not results.run_names(tx)
        if is_empty:
            fill(database)
    view(url, "/runs", "/runs/r1,r3")
    print(f"{TASKS:,} tasks, then {TASKS * COPIES:,}. CPU time leaves out a PostgreSQL server's.")
    for name, pair in PAIRS.items():
        rounds = [[view(url, f"/runs/r{run}") for run in pair] for _ in range(ROUNDS)]
        for clock, small, large in zip(Took._fields, *map(_median, zip(*rounds, strict=True)), strict=True):
            times = f"{small:.3f} s, then {large:.3f} s"
            print(f"first view, {name}, {clock}: {times}: {large / small:.2f}× (target ≤ 3×)", flush=True)
    # What a browser asks for. The small run's first view is complete already.
    page = f"/runs/r{PAIRS['ended'][1]}"
    whole = view(url, page, f"{page}?wait=1", page)
    print(f"every card of the large run that has ended: {whole.wall:.1f} s wall, {whole.cpu:.1f} s cpu")


def main() -> None:
    gc.set_threshold(50_000)  # As in `farm serve`, and every other command.
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.argv[1] if sys.argv[1:] else f"sqlite:///{folder}/farm.db")


if __name__ == "__main__":
    main()
