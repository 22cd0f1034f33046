"""Writes the store of the current revision, from runs in the lab."""

import json
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from farm.lab import Lab, standins
from farm.store import alerts, workers
from farm.store.database import REVISION
from tests.jobs import Workbench
from tests.stores import contents

HERE = Path(__file__).resolve().parent
JOBS = HERE.parents[1] / "jobs"
LOG = """\
| model | size | params | backend | threads | test | t/s |
| --- | ---: | ---: | --- | ---: | ---: | ---: |
| llama 1B Q4_0 | 600.00 MiB | 1.10 B | CPU | 4 | tg32 | 41.50 ± 0.20 |
"""


def fill(bench: Workbench, lab: Lab) -> None:
    lab.add_phone("phone", tags=["flagship"]).throttle_next_load()
    bench.use(lab)
    bench.set(standins.variables(bench.folder / "standins"))
    bench.run(bench.job(name="通义", tenths=20))
    bench.run(
        bench.job(engine="#!/bin/sh\nprintf 'std::bad_alloc \\377'; exit 134\n", expect=["out-of-memory"])
    )
    (bench.folder / "qwen.yaml").write_bytes((JOBS / "qwen-qnn.yaml").read_bytes())
    bench.run(bench.folder / "qwen.yaml")
    (bench.folder / "by-hand.txt").write_text(LOG)
    bench.cli("import", "by-hand.txt", "--soc", "SM8750")
    job = bench.job()
    bench.cli("schedule", "add", job, "--tz", "Asia/Shanghai")
    bench.farm.submit(job, labels={"commit": "abc123"}, note="融合 kernel")  # It is left waiting.
    bench.cli("token", "add", "ci", "--role", "submit")
    bench.cli("inventory", "reserve", "phone", "--reason", "a demo")
    with bench.farm.database.write() as tx:
        alerts.add(tx, [alerts.NewAlert("a series", "slower", 1, "decode fell by 8%")], by_run=2)


with (
    tempfile.TemporaryDirectory(prefix="farm-") as folder,
    Lab() as lab,
    pytest.MonkeyPatch.context() as patch,
):
    bench = Workbench(Path(folder), patch)
    fill(bench, lab)
    time.sleep(workers.SILENCE)  # Until then, the waiting run reads as just started.
    with (
        closing(sqlite3.connect(bench.farm.database.address)) as store,
        (HERE / f"{REVISION}.sql").open("x") as file,
    ):
        file.writelines(f"{line}\n" for line in store.iterdump())
    (HERE / f"{REVISION}.json").write_text(
        json.dumps(contents(bench.farm.database), ensure_ascii=False) + "\n"
    )
