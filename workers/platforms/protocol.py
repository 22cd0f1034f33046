"""What a platform plug-in provides."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from farm.config.plugins import load_plugin
from farm.model.device import Device, DeviceFacts
from farm.model.heat import Reading, RestLimits
from workers.transports.protocol import Transport


class Platform(Protocol):
    """One instance serves one thread, for many attempts, and may remember what it found out."""

    rest_limits: RestLimits

    def __init__(self, device: Device, transport: Transport) -> None: ...

    def identify(self) -> DeviceFacts:
        """Probes the device, and creates farm's folder on it."""

    def boot_id(self) -> str | None:
        """Changes with each reboot."""

    def read(self, slots: Sequence[str]) -> Reading:
        """Every sensor, once. A sensor that is missing or makes no sense reads as None."""

    def watch(
        self, slots: Sequence[str], pid_file: str, record: Callable[[Reading], None]
    ) -> AbstractContextManager[None]:
        """Samples through one long-lived reader while the block runs. `pid_file` names the engine's pid."""

    def preamble(self, slots: Sequence[str]) -> str:
        """Shell lines that set up the environment of a step on these slots."""

    def prepare(self) -> None:
        """Puts the device in the state to be measured in. Doing it again is harmless."""

    def restore(self) -> None:
        """Undoes `prepare`, even one done by a process that has died since."""

    def system_log(self, since: float) -> bytes:
        """What the device logged since this Unix time on the worker's clock, bounded."""

    def recover(self, *, reboot: bool) -> None:
        """Tries to bring an unreachable or unfit device back."""


def find_platform(name: str) -> type[Platform]:
    platform: type[Platform] = load_plugin("platform", name)
    return platform
