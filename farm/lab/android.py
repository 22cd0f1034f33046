"""A virtual phone, as the supervisor runs it."""

import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from farm.lab import android_sensors
from farm.lab.android_power import power_files
from farm.lab.device import Device
from farm.lab.machine import SCRIPTS, Machine, Process
from farm.lab.power import Power, Supply, effort
from farm.lab.profiles import Profile
from farm.lab.relay import Relay
from farm.lab.thermal import Thermal
from farm.lab.tools import Tool

# Android has these, and Debian's toybox is built without them.
HOST_PROGRAMS = ("awk", "dd", "diff", "expr", "gzip", "tr")
ON_USB = 2  # its bit in stay_on_while_plugged_in
DOZING_SPEED = 0.4
LOG_BUFFERS = ("main", "system", "crash")
DEFAULT_SETTINGS = {
    "global.low_power": "0",
    "global.stay_on_while_plugged_in": "0",
    "system.screen_off_timeout": "30000",
}
DEFAULT_PROPERTIES = {
    "ro.board.platform": "sun",
    "ro.build.fingerprint": "farm/lab/lab:15/LAB1/1:user/release-keys",
    "ro.build.version.release": "15",
    "ro.build.version.sdk": "35",
    "ro.farm.simulated": "1",
    "ro.hardware": "qcom",
    "ro.product.cpu.abi": {"aarch64": "arm64-v8a"}.get(os.uname().machine, os.uname().machine),
    "ro.product.manufacturer": "farm",
    "ro.product.model": "Lab Phone",
    "ro.soc.manufacturer": "QTI",
    "ro.soc.model": "SM8750",
    "sys.boot_completed": "1",
}


@dataclass(frozen=True)
class PhonePlan:
    folder: Path
    live: Path
    port: int  # adbd listens on the next one, behind the cable
    profile: Profile
    properties: Mapping[str, str]
    data_size: int | None
    power: Power
    adbd: Tool
    mksh: Tool
    toybox: Tool


class VirtualPhone(Device):
    def __init__(self, plan: PhonePlan) -> None:
        super().__init__(plan.live)
        self._plan = plan
        self._thermal = Thermal(plan.profile.physics)
        self._supply = Supply(plan.power.idle_watts, plan.power.refresh_seconds)
        self._meter: Path | None = None
        self._loaded = False
        self._battery_level = 85
        self._plugged = True
        self._lock_screen_seconds = 10.0
        self._port = plan.port
        self._cable: Relay | None = None
        self._reboot_request = plan.live / "lab" / "reboot"
        self._make_data()
        self._install_programs()
        self._install_files()
        self._boot()

    def plug(self) -> None:
        if not self._cable:
            self._cable = Relay(socket.create_server(("127.0.0.1", self._port)), self._plan.port + 1)

    def refuse_connections(self) -> None:
        if self._cable:
            self._cable.close()
            self._cable = None

    def go_silent(self) -> None:
        if self._cable:
            self._cable.go_silent()

    def speak_again(self) -> bool:
        """Whether it is plugged in."""
        if self._cable:
            self._cable.speak_again()
        return bool(self._cable)

    def reboot(self) -> None:
        self.machine.power_off()
        self._boot()

    def heat(self, chip: float, body: float, hold: bool) -> None:
        self._thermal.set(chip, body, hold)

    def throttle_next_load(self, after: float) -> None:
        self._thermal.surge_in_next_load(after)

    def set_battery(self, level: int) -> None:
        self._battery_level = level

    def set_charger(self, plugged: bool) -> None:
        self._plugged = plugged

    def attach_meter(self, file: Path) -> None:
        self._meter = file
        self._draw()

    def joules(self, start: float, end: float) -> float:
        return self._supply.joules(start, end)

    def set_pin(self, lock_screen_seconds: float) -> None:
        (self.live / "lab" / "pin").touch()
        self._lock_screen_seconds = lock_screen_seconds

    def set_port(self, port: int) -> None:
        self._port = port

    def stop(self) -> None:
        super().stop()
        if self._plan.data_size:
            subprocess.run(["umount", "--lazy", self._plan.folder / "data"], check=True)

    def advance(self, seconds: float, working: list[Process]) -> Mapping[int, float]:
        if self._reboot_request.exists():
            self.reboot()
            working = []
        self._loaded = bool(working)
        self._thermal.advance(seconds, self._loaded, any(process.is_engine for process in working))
        self._time_the_screen_out()
        self._draw()
        return {process.pid: self._speed for process in working}

    def readings(self) -> Mapping[str, str]:
        files = android_sensors.changing_files(
            self._plan.profile, self._thermal, self._loaded, self._battery_level, self._plugged
        )
        files |= power_files(self._plan.power, self._supply, self._plugged, files["lab/dumpsys/battery"])
        return files | {"lab/speed": f"{self._speed:.2f}"}

    def _draw(self) -> None:
        power = self._plan.power
        load = self._speed * effort(self.live / "lab" / "effort") if self._loaded else 0
        self._supply.draw(power.idle_watts + load * power.load_watts, time.time())
        if self._meter:
            (draft := self._meter.with_suffix(".new")).write_text(f"{self._supply.sensed_watts:.3f}\n")
            draft.replace(self._meter)

    @property
    def _speed(self) -> float:
        dozing = self._loaded and not self._plugged and self._state("wakefulness") == "Dozing"
        return self._thermal.cap * (DOZING_SPEED if dozing else 1)

    def _time_the_screen_out(self) -> None:
        """`stayon` holds only on a charger, and a lock screen ignores the timeout that is set."""
        if self._state("wakefulness") != "Awake":
            return
        lab, stay_on = self.live / "lab", self._state("settings/global.stay_on_while_plugged_in")
        if self._plugged and int(stay_on or ON_USB) & ON_USB:
            return
        # A file that reads as empty is being written.
        timeout = float(self._state("settings/system.screen_off_timeout") or "inf") / 1000
        if (lab / "keyguard").exists():
            timeout = min(timeout, self._lock_screen_seconds)
        if time.time() - (lab / "wakefulness").stat().st_mtime > timeout:
            (lab / "keyguard").touch()
            self._set_state("last-sleep", str(round(time.monotonic() * 1000)))
            self._set_state("wakefulness", "Dozing")

    def _state(self, name: str) -> str:
        try:
            return (self.live / "lab" / name).read_text().strip()
        except FileNotFoundError:
            return ""

    def _set_state(self, name: str, value: str) -> None:
        """For what the phone's own commands change too, which `publish` would not notice."""
        (draft := self.live / "state").write_text(f"{value}\n")
        draft.replace(self.live / "lab" / name)

    def _make_data(self) -> None:
        data = self._plan.folder / "data"
        data.mkdir(parents=True)
        if size := self._plan.data_size:
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "data", data], check=True)
        (data / "local" / "tmp").mkdir(parents=True)

    def _install_programs(self) -> None:
        folder = self.live / "system" / "bin"
        folder.mkdir(parents=True)
        for script in (SCRIPTS / "android").iterdir():
            shutil.copyfile(script, folder / script.name)
        shutil.copy(self._plan.mksh.path, folder / "sh")
        shutil.copy(self._plan.toybox.path, folder / "toybox")
        shutil.copy(self._plan.adbd.path, folder / "adbd")
        for script in folder.iterdir():
            script.chmod(0o755)
        links = {name: os.path.realpath(f"/usr/bin/{name}") for name in HOST_PROGRAMS}
        links |= dict.fromkeys(subprocess.check_output([folder / "toybox"], text=True).split(), "toybox")
        for name, target in links.items():
            if not (folder / name).exists():
                (folder / name).symlink_to(target)

    def _install_files(self) -> None:
        profile = self._plan.profile
        properties = {**DEFAULT_PROPERTIES, **profile.properties, **self._plan.properties}
        self.publish(android_sensors.fixed_files(profile, len(os.sched_getaffinity(0))))
        self.publish({f"lab/properties/{key}": value for key, value in properties.items() if value})
        self.publish({f"lab/settings/{key}": value for key, value in DEFAULT_SETTINGS.items()})
        self.publish({"etc/passwd": "shell:*:2000:2000::/:/bin/sh", "etc/group": "shell:*:2000:"})
        self.publish(self.readings())
        (self.live / "lab" / "log").mkdir()
        (self.live / "lab" / "python").symlink_to(Path(sys.executable).resolve())
        for cluster in profile.clusters:
            for core in cluster.cpus:
                folder = self.live / android_sensors.CPU / f"cpu{core}"
                folder.mkdir(exist_ok=True)
                (folder / "cpufreq").symlink_to(f"../cpufreq/policy{cluster.cpus.start}")
        for path in android_sensors.unreadable_paths(profile):
            (self.live / path).chmod(0)

    def _boot(self) -> None:
        self._reboot_request.unlink(missing_ok=True)
        self.publish({"boot_id": str(uuid.uuid4())})
        self._set_state("wakefulness", "Dozing")
        self._set_state("last-sleep", "0")
        (self.live / "lab" / "keyguard").touch()
        for buffer in LOG_BUFFERS:
            (self.live / "lab" / "log" / buffer).write_text("")
        adbd = self._plan.adbd
        env = {
            "LIVE": str(self.live),
            "DATA": str(self._plan.folder / "data"),
            "PYTHON_HOME": os.path.realpath(sys.base_prefix),
            "ADBD_PORT": str(self._plan.port + 1),
            "ADBD_LIBRARIES": adbd.env.get("LD_LIBRARY_PATH", ""),
        }
        self.machine = Machine("boot-phone.sh", env, self._plan.folder / "adbd.log")
