"""40 short commands over SSH, beside ARM Workload Automation: python -m bench.workload_automation

Both tools run from start to finish against the lab's sshd, each time with a new home and an empty device.
farm's gate and sampler are always on. The lab's server has no thermal zone, so farm reads none, and WA
reads a plain file that says 40 °C: neither gate ever waits. WA's other instruments are off. It is installed
into .cache/ on first use, and its poller, which it ships only for ARM, is built from its source with `cc`.
"""

import argparse
import csv
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from farm.lab import Lab
from farm.lab.handles import Server
from tests.jobs import FARM, write_job
from tests.real import ROOT

ENVIRONMENT = ROOT / ".cache" / "wlauto"
PACKAGES = ("wlauto==3.3.1", "devlib==1.3.4")
_COMMAND = '#!/bin/sh\necho ran >>"$HOME/ran"\necho "decode: 100"\n'


def install() -> None:
    if (ENVIRONMENT / "ready").exists():
        return
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([ENVIRONMENT / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
    [poller] = ENVIRONMENT.glob("lib/*/site-packages/wa/instruments/poller")
    binary = poller / "bin" / platform.machine() / "poller"
    binary.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-O2", "-w", poller / "poller.c", "-o", binary], check=True)
    (ENVIRONMENT / "ready").touch()


def _timed(argv: list[str], folder: Path, env: dict[str, str]) -> float:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("FARM_", "WA_"))}
    started = time.perf_counter()
    done = subprocess.run(
        argv, cwd=folder, env=inherited | env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(argv)} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.perf_counter() - started


def _with_farm(server: Server, folder: Path, commands: int) -> float:
    entry = server.inventory_entry() | {"platform": "linux"}
    del entry["npus"]
    (folder / "inventory.yaml").write_text(yaml.safe_dump({"devices": {"server": entry}}))
    job = write_job(folder, engine=_COMMAND, benchmark={"point": list(range(commands))})
    return _timed([*FARM, "submit", str(job)], folder, {"FARM_HOME": str(folder / "home")})


def _with_wa(server: Server, folder: Path, commands: int, *, watched: bool) -> float:
    sensor, script = server.home / "temperature", folder / "command.sh"
    sensor.write_text("40000\n")
    script.write_text(_COMMAND)
    login = {"host": server.host, "port": server.port, "username": server.user, "keyfile": str(server.key)}
    config = {
        "device": "generic_linux",
        "device_config": login | {"load_default_modules": False},
        "reboot_policy": "never",
        "augmentations": ["~~", "execution_time", "csv"],
    }
    if watched:
        config["augmentations"] += ["delay", "file_poller"]
        config["delay"] = {"temperature_file": str(sensor), "temperature_before_start": 45000}
        config["file_poller"] = {"files": [str(sensor)], "sample_interval": 500}
    workload = {"name": "shellscript", "iterations": commands, "params": {"script_file": str(script)}}
    (folder / "agenda.yaml").write_text(yaml.safe_dump({"config": config, "workloads": [workload]}))
    wa, env = str(ENVIRONMENT / "bin/wa"), {"WA_USER_DIRECTORY": str(folder / "home")}
    seconds = _timed([wa, "run", "agenda.yaml", "-d", "output"], folder, env)
    with (folder / "output/results.csv").open() as file:
        timings = sum(row["metric"] == "execution_time" for row in csv.DictReader(file))
    traces = len(list(folder.glob("output/*/poller.csv")))
    if (timings, traces) != (commands, commands * watched):
        raise RuntimeError(f"WA gave {timings} timings and {traces} traces for {commands} commands")
    return seconds


_ARMS = {
    "farm": _with_farm,
    "on": lambda *arguments: _with_wa(*arguments, watched=True),
    "off": lambda *arguments: _with_wa(*arguments, watched=False),
}


def _measure(arm: str, commands: int) -> float:
    with Lab() as lab, tempfile.TemporaryDirectory() as folder:
        server = lab.add_server("server", npus=1)
        seconds = _ARMS[arm](server, Path(folder), commands)
        if (ran := len((server.home / "ran").read_text().split())) != commands:
            raise RuntimeError(f"{arm} ran {ran} of {commands} commands")
    return seconds


def main(commands: int = 40, rounds: int = 3) -> None:
    install()
    measured = [{arm: _measure(arm, commands) for arm in _ARMS} for _ in range(rounds)]
    median = {arm: statistics.median(each[arm] for each in measured) for arm in _ARMS}
    print("| what | farm | beside | ratio | target |\n|---|---|---|---|---|")
    for arm, target in (("on", "≤ 0.5×"), ("off", "none")):
        ratios = sorted(each["farm"] / each[arm] for each in measured)
        print(
            f"| {commands} short commands over SSH | {median['farm']:.1f} s "
            f"| WA, gate and poller {arm}: {median[arm]:.1f} s "
            f"| {statistics.median(ratios):.2f}× ({ratios[0]:.2f} to {ratios[-1]:.2f}) | {target} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
