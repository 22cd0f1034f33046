"""One device of each kind, shared by a module's tests."""

import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import pytest

from farm.lab import Lab
from farm.model.device import Device
from tests.real import ROOT
from workers.transports.protocol import connect

AWKWARD = "a b,'c' \"d\" $(touch x) `y` \\n 模型"


def eventually(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@dataclass
class Target:
    entry: dict
    folder: str
    """A fresh folder, as the device names it."""
    seen_from_here: Path
    handle: Any = None

    def __post_init__(self):
        self.seen_from_here.mkdir()
        # Unique, so that this test's sleepers can be told from any other process.
        # By path, or toybox would run it under the name of the tool that starts it.
        self.sleep = f"/bin/sleep 600.{uuid4().int % 10**9:09}"

    def connect(self):
        return connect(Device(**self.entry))

    def sleepers(self):
        if self.handle:
            lines = self.handle.processes()
        else:
            lines = subprocess.check_output(["ps", "axww", "-o", "command="], errors="replace").splitlines()
        return sum(line.strip() == self.sleep for line in lines)

    @property
    def tree(self):
        """A script with six sleepers, five of which try to get away."""
        return f"""
            setsid {self.sleep} &
            (setsid {self.sleep} >/dev/null 2>&1 &)
            (nohup {self.sleep} >/dev/null 2>&1 &)
            env -i "$(command -v setsid)" {self.sleep} &
            timeout 900 {self.sleep} &
            trap '' HUP
            {self.sleep}
        """

    @contextmanager
    def cut_off(self):
        if self.entry["transport"] == "ssh":
            self.handle.drop_connections()
            yield
        else:
            self.handle.unplug()
            try:
                yield
            finally:
                self.handle.plug()

    @contextmanager
    def other_process(self, code):
        """Runs Python code that has a `transport` to this device."""
        start = (
            "from farm.model.device import Device\nfrom workers.transports.protocol import connect\n"
            f"transport = connect(Device(**{self.entry!r}))\n"
        )
        with subprocess.Popen([sys.executable, "-c", start + code], cwd=ROOT) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture(scope="module")
def shared_lab(lab_tools):
    with Lab() as lab:
        yield lab


@pytest.fixture(params=["local", "adb", "ssh"])
def target(request, tmp_path):
    name = uuid4().hex
    if request.param == "local":
        return Target({"transport": "local"}, str(tmp_path / name), tmp_path / name)
    lab = request.getfixturevalue("shared_lab")
    if request.param == "adb":
        phone = lab.devices.get("phone") or lab.add_phone("phone")
        return Target(
            phone.inventory_entry(), f"/data/local/tmp/{name}", phone.data / "local/tmp" / name, phone
        )
    server = lab.devices.get("server") or lab.add_server("server")
    return Target(server.inventory_entry(), str(server.home / name), server.home / name, server)


@pytest.fixture
def transport(target):
    with closing(target.connect()) as connected:
        yield connected


remote = pytest.mark.parametrize("target", ["adb", "ssh"], indirect=True)
