"""A worker's peak memory while it stages 4 GB, and while an engine prints 1 GB: python -m bench.memory

A real `farm worker`, on PostgreSQL and Redis, fetches the model from the artifact store, copies it to the
lab's devices and stores the results. Idle is its resident memory before its first attempt, so late imports,
and what earlier cases left behind, count against it. The model is random bytes and the engine a script.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from bench.staging import write_noise
from farm.lab import Lab
from farm.lab.fleet import Fleet
from farm.lab.services import Postgres, Redis
from farm.store import devices
from tests.jobs import FARM, eventually, write_job

_READER = """#!/bin/sh
[ "$(stat -L -c %s "$1")" = {size} ] && echo "decode: 100"
"""
# Half on each stream, since each keeps its own head and tail.
_PRINTER = """#!/bin/sh
yes 'load_tensors: layer 12 assigned to device CPU, is_swa = 0' | head -c 1000000 >megabyte
left={half}
while [ $left -gt 0 ]; do
    cat megabyte && cat megabyte >&2 || exit
    left=$((left - 1))
done
echo
echo "decode: 100"
"""
_LAP = """#!/bin/sh
yes 'load_tensors: layer 12 assigned to device CPU, is_swa = 0' | head -c 200000 >&2
echo "decode: 100"
"""


def _megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024 / 10**6


def _farm(fleet: Fleet, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("FARM_")}
    env |= {**fleet.env, "FARM_HOME": str(fleet.root / "home")}
    done = subprocess.run([*FARM, *arguments], cwd=fleet.root, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"farm {' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _bring_up(fleet: Fleet, lab: Lab) -> None:
    def all_online() -> bool:
        with fleet.database.read() as tx:
            return all(each.health == "online" for each in devices.every(tx))

    lab.write_inventory(fleet.root / "inventory.yaml")
    fleet.start("scheduler")
    fleet.start("worker")
    _farm(fleet, "inventory", "sync")
    fleet.await_ready()
    eventually(all_online)


def _write_jobs(folder: Path, staged: int, printed: int) -> dict[str, Path]:
    staging = write_job(folder / "staging", engine=_READER.format(size=staged * 10**6))
    write_noise(staging.with_name("model.bin"), staged)
    printing = write_job(folder / "printing", engine=_PRINTER.format(half=printed // 2), expect="output-cut")
    sustained = {
        f"a sustained run of {seconds} s": write_job(
            folder / f"sustained-{seconds}", engine=_LAP, benchmark={"sustained": f"{seconds}s"}
        )
        for seconds in (10, 100)
    }
    return {f"staging {staged:,} MB": staging, **sustained, f"an engine prints {printed:,} MB": printing}


def main(staged: int = 4000, printed: int = 1000) -> None:
    print("| worker's memory while | on | idle | peak | more | target |\n|---|---|--:|--:|--:|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        Redis() as redis,
        Lab() as lab,
        Fleet(Path(folder), postgres.create_database(), redis.url, lab.env) as fleet,
    ):
        lab.add_phone("phone")
        lab.add_server("server", npus=1)
        _bring_up(fleet, lab)
        pid = fleet.processes["worker"].pid
        idle = _megabytes(pid, "VmRSS")
        for case, job in _write_jobs(Path(folder), staged, printed).items():
            for device in lab.devices:
                Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the kernel's record of the peak.
                output = _farm(fleet, "submit", str(job), "--device", device, "--json")
                [result] = json.loads(output)["results"]
                peak = _megabytes(pid, "VmHWM")
                laps = "".join(re.findall(r" after \d+ laps", output))
                print(
                    f"| {case} | a {device}, ending {result['verdict']}{laps} | {idle:.0f} MB "
                    f"| {peak:.0f} MB | {peak - idle:+.0f} MB ({peak / idle:.2f}×) | +100 MB |",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--staged", type=int, default=4000, help="megabytes")
    parser.add_argument("--printed", type=int, default=1000, help="megabytes")
    main(**vars(parser.parse_args()))
