"""One run's results, matrix and dashboard page among 100,000 stored attempts and among 1,000,000.

The results are made up, and the stores are SQLite: one run of 1,000 tasks, copied again and again.
"""

import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from farm.model.device import DeviceFacts
from farm.model.evidence import Evidence
from farm.model.plan import Pool
from farm.model.task import TaskSpec
from farm.model.verdict import DECODE, PREFILL, Judgement, Metric, Verdict
from farm.store import imports, runs
from farm.store.database import open_database
from tests.jobs import FARM
from tests.web.serving import client_of

TASKS = 1000
RUNS = (100, 1000)
ROUNDS = 5


def made_up_task(index: int) -> tuple[Evidence, Judgement]:
    task = TaskSpec(
        kind="benchmark",
        engine="llama.cpp",
        engine_kind="llama.cpp",
        model=f"model-{index // 4}",
        quantization=("q8_0", "q4_0")[index % 2],
        params={"prompt_tokens": (128, 512)[index // 2 % 2], "decode_tokens": 32},
    )
    speed = Metric(mean=50, stdev=1, n=3, samples=(49, 50, 51))
    judgement = Judgement(verdict=Verdict.OK, metrics={PREFILL: speed, DECODE: speed}, version=1)
    return Evidence(task=task, device=DeviceFacts(platform="android", simulated=True)), judgement


def store_first_run(path: Path) -> None:
    with closing(open_database(f"sqlite:///{path}")) as database, database.write() as tx:
        run = runs.start(tx, "nightly", "job.yaml")
        pool = runs.add_pool(tx, run, Pool(label="phones", members={}))
        imports.add_finished(tx, run, pool, "phone", [made_up_task(index) for index in range(TASKS)])
        runs.end(tx, run)


def copy_first_run(path: Path, count: int) -> None:
    with closing(sqlite3.connect(path)) as store, store:
        for table, rows in (("runs", 1), ("tasks", TASKS), ("attempts", TASKS)):
            steps = {"id": rows, "run_id": 1, "task_id": TASKS, "attempt_id": TASKS}
            names = [column[1] for column in store.execute(f"PRAGMA table_info({table})")]
            moved = ", ".join(
                f'"{name}" + :copy * {steps[name]}' if name in steps else f'"{name}"' for name in names
            )
            statement = f"INSERT INTO {table} SELECT {moved} FROM {table} WHERE id <= {rows}"
            store.executemany(statement, ({"copy": copy} for copy in range(1, count)))


def command(path: Path, *arguments: str) -> float:
    env = {name: value for name, value in os.environ.items() if not name.startswith("FARM_")}
    began = time.perf_counter()
    subprocess.run(
        [*FARM, *arguments], env=env | {"FARM_HOME": str(path.parent)}, capture_output=True, check=True
    )
    return time.perf_counter() - began


def page(path: Path, address: str) -> float:
    """From a new dashboard, which has nothing cached."""
    with closing(open_database(f"sqlite:///{path}")) as database:
        client, began = client_of(database), time.perf_counter()
        client.get(address).raise_for_status()
        return time.perf_counter() - began


def main() -> None:
    reads = {
        "farm results r50 --json": lambda path: command(path, "results", "r50", "--json"),
        "farm matrix r50": lambda path: command(path, "matrix", "r50"),
        "the page /runs/r50": lambda path: page(path, "/runs/r50"),
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(count), "farm.db") for count in RUNS]
        for path, count in zip(paths, RUNS, strict=True):
            store_first_run(path)
            copy_first_run(path, count)
        for name, read in reads.items():
            rounds = [[read(path) for path in paths] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name}: {small:.2f} s, then {large:.2f} s: {large / small:.2f}× (target ≤ 1.5×)")


if __name__ == "__main__":
    main()
