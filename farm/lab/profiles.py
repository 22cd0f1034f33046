"""Kinds of phone: how each heats, and what its sensors say."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from farm.lab.thermal import Physics


@dataclass(frozen=True)
class Zone:
    """A thermal zone follows a node, holds a constant, or (with None) cannot be read."""

    name: str
    source: Literal["chip", "gpu", "body", "battery"] | int | None
    per_degree: int = 1000


@dataclass(frozen=True)
class Cluster:
    cpus: range
    top_khz: int


SNAPDRAGON_ZONES = (
    Zone("cpu-hw-trip-0", 105000),
    Zone("pm8550_tz", 37000),
    Zone("socd", 22),
    Zone("sdr0", -273000),
    Zone("mmw0", None),
    Zone("pm8550b-ibat-lvl0", -412),
    Zone("vbat", 4188),
    Zone("cpu-0-0-0", "chip"),
    Zone("gpuss-0", "gpu"),
    Zone("battery", "battery"),
    Zone("cpu-1-0-0", "chip"),
    Zone("skin-msm-therm", "body"),
)
MEDIATEK_ZONES = (
    Zone("cpu_little1", 34000),
    Zone("cpu_big1", 34000),
    Zone("md1", -274000),
    Zone("apu", 0),
    Zone("consys", None),
    Zone("soc_max", "chip"),
    Zone("gpu1", "gpu"),
    Zone("ap_ntc", "body"),
)


@dataclass(frozen=True)
class Profile:
    physics: Physics = field(default_factory=Physics)
    zones: tuple[Zone, ...] = SNAPDRAGON_ZONES
    clusters: tuple[Cluster, ...] = (Cluster(range(6), 3532800), Cluster(range(6, 8), 4320000))
    idle_cap: float = 1.0
    thermal_service: Literal["live", "always-zero", "absent"] = "live"
    sensors_readable: bool = True
    properties: Mapping[str, str] = field(default_factory=dict)


def _old_qualcomm(platform: str, per_degree: int) -> Profile:
    return Profile(
        zones=(
            Zone("pm8994_tz", 37000),
            Zone("tsens_tz_sensor0", "gpu", per_degree),
            Zone("tsens_tz_sensor1", "chip", per_degree),
            Zone("battery", "battery"),
        ),
        clusters=(Cluster(range(2), 1593600), Cluster(range(2, 4), 2150400)),
        thermal_service="always-zero",
        properties={"ro.soc.model": "", "ro.soc.manufacturer": "", "ro.board.platform": platform},
    )


FLAGSHIP = Physics(chip_rise=45, body_rise=16)

PROFILES = {
    "steady": Profile(),
    "flagship": Profile(FLAGSHIP),
    "never_cools": Profile(replace(FLAGSHIP, background_load=1)),
    "vendor_cap": Profile(idle_cap=0.78),
    "caps_from_cold": Profile(Physics(chip_rise=60, chip_seconds=0.5, caps_from=55, caps_fully_at=62)),
    "no_sensors": Profile(thermal_service="absent", sensors_readable=False),
    "mediatek": Profile(
        zones=MEDIATEK_ZONES,
        clusters=(Cluster(range(4), 2400000), Cluster(range(4, 7), 3300000), Cluster(range(7, 8), 3626000)),
        thermal_service="absent",
        properties={
            "ro.soc.model": "MT6991",
            "ro.soc.manufacturer": "Mediatek",
            "ro.board.platform": "mt6991",
            "ro.hardware": "mt6991",
        },
    ),
    "old_qualcomm": _old_qualcomm("msm8996", per_degree=10),
    "older_qualcomm": _old_qualcomm("msm8974", per_degree=1),
}
