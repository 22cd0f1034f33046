"""A virtual Ascend server, as the supervisor runs it."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from farm.lab import npu_smi
from farm.lab.device import Device
from farm.lab.machine import SCRIPTS, Machine, Process
from farm.lab.power import effort
from farm.lab.relay import Relay
from farm.lab.tools import Tool

USER = "bench"
STRANGER_PID = 48213
TOOLKIT = "Ascend/ascend-toolkit"
HOME_FILES = {
    ".farm-simulated": "",
    f"{TOOLKIT}/set_env.sh": (
        f'export ASCEND_HOME_PATH="$HOME/{TOOLKIT}/latest"\n'
        'export ASCEND_TOOLKIT_HOME="$ASCEND_HOME_PATH"\n'
        'export LD_LIBRARY_PATH="$ASCEND_HOME_PATH/lib64:$LD_LIBRARY_PATH"\n'
    ),
    f"{TOOLKIT}/latest/version.cfg": "# version: 1.0\ntoolkit_running_version=[7.7.0.1.200:8.1.RC1]\n",
    f"{TOOLKIT}/latest/{os.uname().machine}-linux/ascend_toolkit_install.info": (
        "package_name=Ascend-cann-toolkit\nversion=8.1.RC1\n"
    ),
}


@dataclass(frozen=True)
class ServerPlan:
    folder: Path
    live: Path
    npus: int
    sshd: Tool
    keygen: Tool


class VirtualServer(Device):
    def __init__(self, plan: ServerPlan, listener: socket.socket) -> None:
        super().__init__(plan.live)
        self._plan = plan
        self._npus = [npu_smi.Npu(number) for number in range(plan.npus)]
        # The same port inside as outside, so that the server can be its own jump host.
        port = listener.getsockname()[1]
        self._make_home()
        self._make_keys(port)
        self._configure(port)
        env = {"LIVE": str(self.live), "SSHD": str(plan.sshd.path), **plan.sshd.env}
        self.machine = Machine("boot-server.sh", env, plan.folder / "sshd.log")
        self._network = Relay(listener, port)

    def drop_connections(self) -> None:
        self._network.drop_connections()

    def go_silent(self) -> None:
        self._network.go_silent()

    def speak_again(self) -> None:
        self._network.speak_again()

    def occupy(self, npu: int, occupied: bool) -> None:
        self._npus[npu].strangers = {STRANGER_PID + npu: npu_smi.User("python3")} if occupied else {}

    def throttle_next_load(self, npu: int, after: float) -> None:
        self._npus[npu].thermal.surge_in_next_load(after)

    def heat(self, npu: int, chip: float, hold: bool) -> None:
        thermal = self._npus[npu].thermal
        thermal.set(chip, thermal.body, hold)

    def set_chips(self, name: str) -> None:
        for npu in self._npus:
            npu.name = name

    def set_health(self, npu: int, health: str) -> None:
        self._npus[npu].health = health

    def joules(self, npu: int, start: float, end: float) -> float:
        return self._npus[npu].supply.joules(start, end)

    def advance(self, seconds: float, working: list[Process]) -> Mapping[int, float]:
        visible = {p: self.machine.variable(p, "ASCEND_RT_VISIBLE_DEVICES").split(",") for p in working}
        speeds: dict[int, float] = {}
        for npu in self._npus:
            users = [process for process in working if str(npu.logical_id) in visible[process]]
            npu.working = {process.pid: self._user(process) for process in users}
            npu.thermal.advance(seconds, bool(npu.processes), any(process.is_engine for process in users))
            load = npu.thermal.cap * effort(self.live / "effort") if npu.processes else 0
            npu.supply.draw(npu_smi.IDLE_WATTS + load * npu_smi.LOAD_WATTS, time.time())
            speeds |= {pid: min(speeds.get(pid, 1), npu.thermal.cap) for pid in npu.working}
        return speeds

    def readings(self) -> Mapping[str, str]:
        pages = {f"npu-smi/{name}": text for name, text in npu_smi.pages(self._npus).items()}
        return pages | {f"speed-{npu.logical_id}": f"{npu.thermal.cap:.2f}" for npu in self._npus}

    def _user(self, process: Process) -> npu_smi.User:
        """A test's engine says with LAB_NPU_MB what it holds on each of its NPUs."""
        held = self.machine.variable(process, "LAB_NPU_MB")
        return npu_smi.User(process.name, int(held or npu_smi.PROCESS_MB))

    def _make_home(self) -> None:
        home = self._plan.folder / "home"
        for name, text in HOME_FILES.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        (home / ".lab").symlink_to(self.live)
        (self.live / "bin").mkdir(parents=True)
        Path(shutil.copy(SCRIPTS / "npu-smi", self.live / "bin")).chmod(0o755)

    def _make_keys(self, port: int) -> None:
        folder, keygen = self._plan.folder, self._plan.keygen
        for name in ("key", "host_key"):
            options = ["-q", "-t", "ed25519", "-N", "", "-C", "lab"]
            subprocess.run([keygen.path, *options, "-f", folder / name], env=keygen.env, check=True)
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")

    def _configure(self, port: int) -> None:
        folder = self._plan.folder
        settings = [
            f"ListenAddress 127.0.0.1:{port}",
            f'HostKey "{folder}/host_key"',
            f'AuthorizedKeysFile "{folder}/key.pub"',
            "AuthenticationMethods publickey",
            "AllowTcpForwarding yes",
            "MaxStartups 100",
            "PidFile none",
            "StrictModes no",
            f'SetEnv "PATH={self.live}/bin:/usr/bin:/bin" OMP_WAIT_POLICY=passive',
            "Subsystem sftp internal-sftp",
        ]
        # From OpenSSH 9.8 on, sshd has helper programs, and bans an address whose logins fail.
        helpers = self._plan.sshd.root / "usr" / "lib" / "openssh"
        if (helpers / "sshd-session").exists():
            settings += [f'SshdSessionPath "{helpers}/sshd-session"', "PerSourcePenalties no"]
        if (helpers / "sshd-auth").exists():
            settings.append(f'SshdAuthPath "{helpers}/sshd-auth"')
        self.publish(
            {
                "sshd_config": "\n".join(settings),
                "passwd": f"{USER}:*:1000:1000::{folder}/home:/bin/bash",
                "group": f"{USER}:*:1000:",
            }
        )
