"""50 warm tasks of 2 s through `farm submit`, beside a bare adb or ssh loop of the same command.

adbd, sshd, PostgreSQL and Redis are real; the phone's sensors are the lab's.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import yaml

from farm.lab import Lab, tools
from farm.lab.fleet import Fleet
from farm.lab.services import Postgres, Redis
from tests.jobs import FARM, write_job

ENGINE = "#!/bin/sh\nsleep 2\necho 'decode: 50'\n"
TARGETS = {"embedded": 1.05, "fleet": 1.08}


def timed(commands: list[list], env: dict[str, str]) -> float:
    began = time.perf_counter()
    for command in commands:
        subprocess.run(
            command, env=os.environ | env, check=True, capture_output=True, stdin=subprocess.DEVNULL
        )
    return time.perf_counter() - began


def in_turn(loops: dict[str, list[list]], env: dict[str, str]) -> dict[str, float]:
    return {name: timed(commands, env) for name, commands in loops.items()}


def through_farm(root: Path, tasks: int, env: dict[str, str], homes: dict[str, str]) -> dict[str, float]:
    def submits(count: int) -> dict[str, list[list]]:
        job = write_job(root, engine=ENGINE, benchmark={"point": list(range(count))})
        return {
            name: [["env", f"FARM_HOME={home}", *FARM, "submit", job, "--device", name]]
            for name, home in homes.items()
        }

    in_turn(submits(1), env)
    return in_turn(submits(tasks), env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=50)
    tasks = parser.parse_args().tasks
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        root, phone, host = Path(folder), lab.add_phone("phone"), lab.add_server("host", npus=1)
        linux = {key: value for key, value in host.inventory_entry().items() if key != "npus"} | {
            "platform": "linux"
        }
        (root / "inventory.yaml").write_text(
            yaml.safe_dump({"devices": {"phone": phone.inventory_entry(), "host": linux}})
        )
        env = lab.env | {"FARM_INVENTORY": str(root / "inventory.yaml")}
        homes = {name: str(root / f"home-{name}") for name in ("phone", "host")}
        modes = {"embedded": through_farm(root, tasks, env, homes)}

        for program in (phone.data / "local/tmp/engine", host.home / "engine"):
            program.write_text(ENGINE)
            program.chmod(0o755)
        adb = [tools.find("adb").path, "-s", phone.serial, "shell", "/data/local/tmp/engine"]
        bare = in_turn({"phone": [adb] * tasks, "host": [[*host.ssh_command(), "./engine"]] * tasks}, env)

        with (
            Postgres() as postgres,
            Redis() as redis,
            Fleet(root, postgres.create_database(), redis.url, env) as fleet,
        ):
            fleet.start("scheduler")
            fleet.start("rack")
            fleet.await_ready()
            timed([[*FARM, "inventory", "sync"]], fleet.env)
            modes["fleet"] = through_farm(root, tasks, fleet.env, homes)
    for mode, seconds in modes.items():
        for name, took in seconds.items():
            ratio = took / bare[name]
            print(
                f"{name}, {mode}: {took:.1f} s beside {bare[name]:.1f} s, {ratio:.3f}× (≤ {TARGETS[mode]}×)"
            )


if __name__ == "__main__":
    main()
