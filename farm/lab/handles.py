"""The controls of a virtual device, from outside the lab."""

import os
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from farm.lab import tools
from farm.lab.ascend import USER

SHELL_SECONDS = 60


@dataclass(frozen=True)
class Phone:
    name: str
    serial: str
    data: Path
    tags: tuple[str, ...]
    adb_port: int
    _meter: Path
    _ask: Callable[..., Any]

    def inventory_entry(self) -> dict[str, Any]:
        entry = {"transport": "adb", "serial": self.serial, "adb_server": f"127.0.0.1:{self.adb_port}"}
        return entry | ({"tags": list(self.tags)} if self.tags else {})

    def shell(self, command: str) -> str:
        """Standard output and then standard error, less the last line break, whatever the exit status."""
        device = self._adb().device(self.serial)
        done = device.shell2(command, timeout=SHELL_SECONDS, v2=True)
        return str(done.stdout + done.stderr).removesuffix("\n")

    def processes(self) -> list[str]:
        """Command lines, less init and adbd. Works while unplugged."""
        return list(self._ask("processes"))

    def plug(self) -> None:
        self._ask("plug")
        self._adb().connect(self.serial)
        self._adb().wait_for(self.serial, timeout=SHELL_SECONDS)

    def unplug(self) -> None:
        # Told first, the adb server forgets the phone as it does a USB one, and does not keep redialling.
        self._forget()
        self._ask("refuse_connections")
        self._forget()

    def go_silent(self) -> None:
        """Its link carries nothing and stays open, until `speak_again` or `unplug`."""
        self._ask("go_silent")

    def speak_again(self) -> None:
        # farm hangs up on a silent phone.
        if self._ask("speak_again"):
            self._adb().connect(self.serial)

    def reboot(self) -> None:
        """Returns when the phone is back."""
        self.unplug()
        self._ask("reboot")
        self.plug()

    def heat(self, chip: float = 96, body: float = 44, *, hold: bool = False) -> None:
        """Sets the temperatures now. They then follow the model, or with `hold` stay until the next call."""
        self._ask("heat", chip, body, hold)

    def throttle_next_load(self, after: float = 0.5) -> None:
        """The next engine to run for `after` seconds finds the phone hot and capped until it ends."""
        self._ask("throttle_next_load", after)

    def set_battery(self, level: int) -> None:
        self._ask("set_battery", level)

    def set_charger(self, plugged: bool) -> None:
        """Without one it is a phone on Wi-Fi: it dozes when its screen times out, and then works slowly."""
        self._ask("set_charger", plugged)

    def attach_meter(self) -> str:
        """Returns the command that reads it, for `power_meter` in the inventory."""
        self._ask("attach_meter", self._meter)
        return shlex.join(["cat", str(self._meter)])

    def joules(self, start: float, end: float) -> float:
        """What it really drew between two Unix times."""
        return float(self._ask("joules", start, end))

    def set_pin(self, lock_screen_seconds: float = 10) -> None:
        """Its lock screen can no longer be dismissed, and goes dark after so long."""
        self._ask("set_pin", lock_screen_seconds)

    def move_to(self, serial: str) -> "Phone":
        """Returns the phone at its new address, which may be that of an unplugged one."""
        self.unplug()
        self._ask("set_port", int(serial.rpartition(":")[2]))
        moved = replace(self, serial=serial)
        moved.plug()
        return moved

    def _forget(self) -> None:
        self._adb().disconnect(self.serial)

    def _adb(self) -> Any:
        import adbutils

        return adbutils.AdbClient("127.0.0.1", self.adb_port, socket_timeout=SHELL_SECONDS)


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    npus: int
    tags: tuple[str, ...]
    folder: Path
    _ask: Callable[..., Any]
    host: str = "127.0.0.1"
    user: str = USER

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def key(self) -> Path:
        return self.folder / "key"

    @property
    def known_hosts(self) -> Path:
        return self.folder / "known_hosts"

    def inventory_entry(self) -> dict[str, Any]:
        entry = {
            "transport": "ssh",
            "host": self.host,
            "port": self.port,
            "user": self.user,
            "key": str(self.key),
            "known_hosts": str(self.known_hosts),
            "platform": "ascend",
            "npus": list(range(self.npus)),
        }
        return entry | ({"tags": list(self.tags)} if self.tags else {})

    def ssh_command(self) -> list[str]:
        """An OpenSSH command line that logs in; append the command to run."""
        options = [f"UserKnownHostsFile={self.known_hosts}", "BatchMode=yes", "IdentityAgent=none"]
        options.append("KexAlgorithms=curve25519-sha256")  # the default takes ten times the CPU
        login = ["-F", "none", "-p", str(self.port), "-i", str(self.key), f"{self.user}@{self.host}"]
        return [str(tools.find("ssh").path), *(f"-o{option}" for option in options), *login]

    def shell(self, command: str) -> str:
        """Standard output and then standard error, less the last line break, whatever the exit status."""
        done = subprocess.run(
            [*self.ssh_command(), command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SHELL_SECONDS,
            env={**os.environ, **tools.find("ssh").env},
        )
        return (done.stdout + done.stderr).removesuffix("\n")

    def processes(self) -> list[str]:
        """Command lines, less init and sshd."""
        return list(self._ask("processes"))

    def drop_connections(self) -> None:
        self._ask("drop_connections")

    def go_silent(self) -> None:
        """Its connections, old and new, carry nothing and stay open."""
        self._ask("go_silent")

    def speak_again(self) -> None:
        self._ask("speak_again")

    def occupy(self, npu: int) -> None:
        """Puts a stranger's process in npu-smi's table. `npu` is a logical id, here and below."""
        self._ask("occupy", npu, True)

    def vacate(self, npu: int) -> None:
        self._ask("occupy", npu, False)

    def throttle_next_load(self, npu: int, after: float = 0.5) -> None:
        """The next engine to use the NPU for `after` seconds runs below the rated clock until it ends."""
        self._ask("throttle_next_load", npu, after)

    def heat(self, npu: int, chip: float = 96, *, hold: bool = False) -> None:
        self._ask("heat", npu, chip, hold)

    def set_chips(self, name: str) -> None:
        """`910B3`, `950PR` or `310P3`, whose npu-smi has other pages. Call it before farm first looks."""
        self._ask("set_chips", name)

    def joules(self, npu: int, start: float, end: float) -> float:
        """What the NPU really drew between two Unix times."""
        return float(self._ask("joules", npu, start, end))

    def set_health(self, npu: int, health: str) -> None:
        self._ask("set_health", npu, health)
