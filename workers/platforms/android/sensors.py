"""Chooses one source for each of a phone's temperatures, and makes readings from them."""

from dataclasses import dataclass

from farm.model.heat import Reading
from workers.platforms.android import screen
from workers.platforms.android.dumpsys import (
    parse_battery,
    parse_last_sleep,
    parse_thermal_service,
    parse_wakefulness,
)
from workers.platforms.battery import find_battery, kernel_battery
from workers.platforms.clocks import find_clusters, find_gpu
from workers.platforms.memory import peak_bytes
from workers.platforms.probe import Sections
from workers.platforms.sysfs import (
    BOOT_ID,
    PHONE_SURVEY,
    SensorFiles,
    parse_survey,
    parse_values,
    read_command,
)
from workers.platforms.zones import find_zones, hottest

_THERMAL_SERVICE = {"thermal": "dumpsys thermalservice"}
POWER = {"power": screen.STATE}
DISCOVERY = {"boot": BOOT_ID, "files": PHONE_SURVEY, **_THERMAL_SERVICE}


@dataclass(frozen=True)
class PhoneSensors:
    files: SensorFiles
    """A temperature with no zone here comes from the thermal service."""
    has_service: bool

    @property
    def fast_commands(self) -> dict[str, str]:
        return {"files": read_command(self.files.paths)}

    @property
    def slow_commands(self) -> dict[str, str]:
        return POWER | (_THERMAL_SERVICE if self.has_service else {})

    @property
    def all_commands(self) -> dict[str, str]:
        return {
            "boot": BOOT_ID,
            **self.fast_commands,
            **_THERMAL_SERVICE,
            **POWER,
            "battery": "dumpsys battery",
            "supply": read_command(self.files.battery),
            "saver": "settings get global low_power",
        }

    def are_stale(self, answers: Sections) -> bool:
        """After a reboot, or when the thermal service has started since they were chosen."""
        started = not self.has_service and parse_thermal_service(answers["thermal"]).answers
        return started or answers["boot"] != self.files.boot_id

    def sample(self, answers: Sections, at: float) -> Reading:
        values = parse_values(self.files.paths, answers.get("files", ""))
        service = parse_thermal_service(answers.get("thermal", ""))
        return Reading(
            at=at,
            chip_c=self.files.chip_c(values) if self.files.chip else service.chip_c,
            skin_c=self.files.skin_c(values) if self.files.skin else service.skin_c,
            status=service.status,
            clocks=self.files.clocks(values),
            wakefulness=parse_wakefulness(answers.get("power", "")),
            last_sleep_ms=parse_last_sleep(answers.get("power", "")),
            engine_peak_bytes=peak_bytes(answers),
            covers_tree=True,
        )

    def reading(self, answers: Sections, at: float) -> Reading:
        supply = kernel_battery(self.files.battery, parse_values(self.files.battery, answers["supply"]))
        battery = parse_battery(answers["battery"]) or supply
        return self.sample(answers, at).model_copy(
            update={
                "battery_c": battery.celsius or parse_thermal_service(answers["thermal"]).battery_c,
                "battery_percent": battery.percent,
                "plugged": battery.plugged,
                # `null` is a setting that nobody has touched.
                "power_saver": {"1": True, "0": False, "null": False}.get(answers["saver"]),
            }
        )


def choose_sensors(answers: Sections) -> PhoneSensors:
    """Zones are preferred for the chip, which changes within a second, and the service for the skin, of
    which it has the vendor's calibrated estimate. Zones of unknown name are the last resort."""
    files = parse_survey(answers["files"])
    zones = find_zones(files)
    service = parse_thermal_service(answers["thermal"])
    if hottest(zones.chip, files) is not None:
        chip = zones.chip
    else:
        chip = zones.chip + zones.unnamed if service.chip_c is None else ()
    from_zones = service.skin_c is None and hottest(zones.skin, files) is not None
    chosen = SensorFiles(
        answers["boot"],
        chip=chip,
        skin=zones.skin if from_zones else (),
        clusters=find_clusters(files),
        gpu=find_gpu(files),
        battery=find_battery(files),
    )
    return PhoneSensors(chosen, service.answers)
