"""Jobs for tests, on a scripted engine that only takes time, and ways to run them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from farm.api import Farm
from farm.report.task import task_detail
from tests import forks

FARM = [sys.executable, "-m", "farm"]
ENGINE_NAME = "timed-engine"
# It works in tenths of a second, and reports the lowest speed that the lab allowed it meanwhile.
ENGINE = """#!/bin/sh
[ -r "$1" ] || { echo "failed to open $1" >&2; exit 1; }
speed=/lab/speed
[ -r $speed ] || speed=~/.lab/speed-${ASCEND_RT_VISIBLE_DEVICES%%,*}
lowest=100 tenths=$2
while [ $tenths -gt 0 ]; do
    sleep 0.1
    read -r share 2>/dev/null <$speed && now=$((${share%.*} * 100 + 1${share#*.} - 100)) || now=100
    [ $now -ge $lowest ] || lowest=$now
    tenths=$((tenths - 1))
done
echo "model: $(cat "$1")"
echo "decode: $lowest"
"""


def write_job(folder: Path, *, tenths=0, engine=ENGINE, model="model.bin", file="job.yaml", **keys) -> Path:
    """`benchmark: {point: [1, 2]}` makes several tasks."""
    program = folder / "build" / ENGINE_NAME
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(engine)
    program.chmod(0o755)
    (folder / model).write_text("weights\n")
    job = {
        "engine": {
            "kind": "command",
            "from": "build",
            "run": [ENGINE_NAME, "{model}", str(tenths), "{point}"],
            "metrics": {"decode_tps": {"pattern": r"decode: (\S+)"}},
        },
        "models": {"tiny": model},
        **keys,
        "benchmark": {"point": 1, **keys.get("benchmark", {})},
        "thermal": {"settle": "1s", **keys.get("thermal", {})},
    }
    (folder / file).write_text(yaml.safe_dump(job, sort_keys=False, allow_unicode=True))
    return folder / file


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def engines_on(device) -> list[str]:
    return [line for line in device.processes() if ENGINE_NAME in line]


class Workbench:
    """A folder with an inventory and a FARM_HOME, which this process and its children both use."""

    def __init__(self, folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        self.folder = folder
        self.inventory = folder / "inventory.yaml"
        self.inventory.write_text(f"devices:\n  here: {{transport: local, folder: {folder}/device}}\n")
        self._monkeypatch = monkeypatch
        self._children: list[subprocess.Popen | forks.Fork] = []
        self._farms: list[Farm] = []
        monkeypatch.chdir(folder)
        self.set({"FARM_HOME": str(folder / "home"), "FARM_INVENTORY": str(self.inventory)})

    def set(self, env) -> None:
        for name, value in env.items():
            self._monkeypatch.setenv(name, value)
        self.notes: list[str] = []
        self.farm = Farm(notify=self.notes.append)
        self._farms.append(self.farm)

    def use(self, lab) -> None:
        lab.write_inventory(self.inventory)
        self.set(lab.env)

    def job(self, **keys) -> Path:
        return write_job(self.folder, **keys)

    def run(self, job: Path, **options):
        """The results, from inside this process."""
        return list(self.farm.results(self.farm.wait(self.farm.submit(job, **options)).id))

    def attempts(self, result):
        with self.farm.database.read() as tx:
            return task_detail(tx, result.task).attempts

    def verdicts(self, result) -> list[str]:
        """Of each attempt."""
        return [each.record.judgement.verdict for each in self.attempts(result)]

    def start(self, *arguments, afresh=False, **env) -> subprocess.Popen | forks.Fork:
        """In a fork that has farm imported already, unless it is to start `afresh` or `env` needs that."""
        words, env = [*map(str, arguments)], os.environ | env
        if afresh or not forks.can_fork(env):
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            child = subprocess.Popen([*FARM, *words], env=env, text=True, **pipes)
        else:
            child = forks.Fork(words, env)
        self._children.append(child)
        return child

    def cli(self, *arguments, status=0, **options) -> subprocess.CompletedProcess:
        child = self.start(*arguments, **options)
        out, err = child.communicate()
        assert "Traceback" not in err, err
        assert child.returncode == status, out + err
        return subprocess.CompletedProcess(child.args, child.returncode, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def close(self) -> None:
        for child in self._children:
            if child.poll() is None:
                child.kill()
                child.communicate()
        for farm in self._farms:
            farm.close()


@pytest.fixture
def workbench(tmp_path, monkeypatch):
    bench = Workbench(tmp_path, monkeypatch)
    yield bench
    bench.close()


def codes(result) -> set[str]:
    return {finding.code for finding in result.findings}
