"""A Linux computer, or a Mac with the little that it tells without root."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from farm.model.device import Device, DeviceFacts
from farm.model.heat import Reading, RestLimits
from workers.platforms import rapl
from workers.platforms.battery import find_battery, kernel_battery, parse_pmset
from workers.platforms.clocks import find_clusters
from workers.platforms.identity import computer_commands, computer_facts
from workers.platforms.memory import peak_bytes
from workers.platforms.power import PowerSensor
from workers.platforms.probe import LOG_LIMIT, Sections, first_match, probe
from workers.platforms.sampler import sampler_script, sampling
from workers.platforms.sysfs import (
    BOOT_ID,
    COMPUTER_SURVEY,
    SensorFiles,
    parse_survey,
    parse_values,
    read_command,
)
from workers.platforms.zones import find_zones, hottest
from workers.transports.protocol import Transport

_ON_A_MAC = "[ -d /proc/self ] ||"
_BOOT_ID = f"{BOOT_ID}; {_ON_A_MAC} sysctl -n kern.bootsessionuuid"


class Linux:
    # A computer in everyday use is warm; only one at its limit has to wait.
    rest_limits = RestLimits(cool={"chip": 85}, hot={"chip": 97})

    def __init__(self, device: Device, transport: Transport) -> None:
        self._device = device
        self._transport = transport
        self._sensors: SensorFiles | None = None

    def identify(self) -> DeviceFacts:
        return computer_facts(self._device, probe(self._transport, computer_commands(self._device)))

    def boot_id(self) -> str | None:
        return probe(self._transport, {"boot": _BOOT_ID})["boot"] or None

    def read(self, slots: Sequence[str]) -> Reading:
        sensors = self._sensors or self._discover()
        answers = self._ask(sensors)
        if answers["boot"] != sensors.boot_id:
            sensors = self._discover()
            answers = self._ask(sensors)
        battery = kernel_battery(sensors.battery, parse_values(sensors.battery, answers["battery"]))
        if answers["pmset"]:
            battery = parse_pmset(answers["pmset"])
        saver = first_match(r"^ *lowpowermode +([01])", answers["pmset"])
        return _reading(sensors, answers, time.time()).model_copy(
            update={
                "battery_c": battery.celsius,
                "battery_percent": battery.percent,
                "plugged": battery.plugged,
                "power_saver": saver == "1" if saver else None,
            }
        )

    def watch(
        self, slots: Sequence[str], pid_file: str, record: Callable[[Reading], None]
    ) -> AbstractContextManager[None]:
        sensors = self._sensors or self._discover()
        script = sampler_script(pid_file, {"files": read_command(sensors.paths)}, {})
        return sampling(self._transport, script, lambda sample, at: _reading(sensors, sample, at), record)

    def power_sensor(self, slots: Sequence[str]) -> PowerSensor | None:
        return rapl.rapl_sensor(probe(self._transport, {"zones": rapl.SURVEY})["zones"])

    def beside_a_meter(self, slots: Sequence[str]) -> PowerSensor | None:
        return None

    def preamble(self, slots: Sequence[str]) -> str:
        return ""

    def prepare(self) -> None:
        """A computer is measured as its owner has set it up."""

    def restore(self) -> None:
        """`prepare` changes nothing."""

    def system_log(self, since: float) -> bytes:
        """The kernel's, where an out-of-memory kill shows. Empty unless the user may read the journal."""
        # An age means the same on both clocks.
        age = max(math.ceil(time.time() - since), 1)
        return self._transport.run(f"journalctl -k -q --no-pager --since=-{age}s", limit=LOG_LIMIT).stdout

    def recover(self, *, reboot: bool) -> None:
        """Connects again. A computer serves others too, so farm never reboots it."""
        self.boot_id()

    def _discover(self) -> SensorFiles:
        answers = probe(self._transport, {"boot": _BOOT_ID, "files": COMPUTER_SURVEY})
        files = parse_survey(answers["files"])
        zones = find_zones(files)
        self._sensors = SensorFiles(
            answers["boot"],
            chip=zones.chip if hottest(zones.chip, files) is not None else zones.chip + zones.unnamed,
            clusters=find_clusters(files),
            battery=find_battery(files),
        )
        return self._sensors

    def _ask(self, sensors: SensorFiles) -> Sections:
        commands = {
            "boot": _BOOT_ID,
            "files": read_command(sensors.paths),
            "battery": read_command(sensors.battery),
            "pmset": f"{_ON_A_MAC} {{ pmset -g batt; pmset -g; }}",
        }
        return probe(self._transport, commands)


def _reading(sensors: SensorFiles, answers: Sections, at: float) -> Reading:
    files = parse_values(sensors.paths, answers.get("files", ""))
    return Reading(
        at=at,
        chip_c=sensors.chip_c(files),
        clocks=sensors.clocks(files),
        engine_peak_bytes=peak_bytes(answers),
        covers_tree=True,
    )
