"""Why a task has no figure for energy, and what to do about it."""

from farm.model.energy import Obstacle

LONGER_WINDOW = "Raise 'energy_window' under benchmark, so that the sensor refreshes more often within it."
USE_A_METER = "Give the device a 'power_meter' in the inventory."

_OBSTACLES: dict[Obstacle, tuple[str, str]] = {
    "no-source": (
        "the device has no power sensor that farm can read",
        f"{USE_A_METER} On Linux, you can instead let farm's user read /sys/class/powercap/*/energy_uj.",
    ),
    "charging": (
        "the phone is on a charger, which hides what it draws",
        "Connect it by wireless adb, and take the cable out.",
    ),
    "frozen": (
        "the phone's battery service is frozen, as after `dumpsys battery unplug`",
        "Run `dumpsys battery reset` on the phone, and really take the cable out.",
    ),
    "shared": (
        "the sensor also measured other work",
        "Keep the chips that share the sensor idle: list only one of them under 'npus' in the inventory, "
        "or give the task all of them.",
    ),
    "meter-failed": (
        "the inventory's 'power_meter' gave no reading",
        "Run that command on the worker's computer. It must print watts, one number to a line.",
    ),
    "refused": (
        "the engine cannot decode in one stretch, which would tell its decoding from its prefill",
        "Measure energy with another of the engine's programs or backends.",
    ),
    "interrupted": ("its measurement was cut short", "Check the device, and run the task again."),
}


class EnergyUnknownError(Exception):
    def __init__(self, why: str, next_step: str) -> None:
        super().__init__(why)
        self.next_step = next_step


def because_of(obstacle: Obstacle, detail: str = "") -> EnergyUnknownError:
    why, next_step = _OBSTACLES[obstacle]
    return EnergyUnknownError(f"{why} ({detail.rstrip('.')})" if detail else why, next_step)
