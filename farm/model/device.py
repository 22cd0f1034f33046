"""What people write about a device, and what farm finds out by asking it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from farm.model.values import Frozen, Name, Names, OneOrMany, Private, Word

WHOLE_DEVICE = "main"
"""The one slot of a device that has no NPUs to lease apart."""

_ONLY_FOR = {
    "adb": ("serial", "adb_server"),
    "ssh": ("host", "port", "user", "key", "known_hosts", "ssh_config"),
}


class Device(Frozen):
    """One inventory entry."""

    transport: Word
    platform: Word | None = None
    tags: Names = ()
    worker: Name | None = None
    serial: Name | None = None
    adb_server: Name | None = None
    """`host:port` of an adb server other than the local one."""
    host: Name | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    user: Name | None = None
    key: Name | None = None
    known_hosts: Name | None = None
    ssh_config: Name | None = None
    options: dict[Name, Annotated[str, Private]] = Field(default={}, exclude_if=lambda options: not options)
    """Those of a plug-in's transport. Left out when empty, so that older workers can read the rest."""
    npus: Annotated[tuple[Annotated[int, Field(ge=0)], ...], OneOrMany] = ()
    """Logical ids, as in ASCEND_RT_VISIBLE_DEVICES. None listed means all that the server has."""
    cann_env: Name | None = None
    """The `set_env.sh` to use, where it is in no usual place."""
    folder: Name | None = None
    """farm's own folder on the device."""
    memory_bandwidth: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """GB/s. Overrides the built-in table."""
    simulated: bool = False
    reboot: bool = False
    """Whether farm may reboot the device to recover it."""
    power_cycle: Annotated[Name, Private] | None = None
    """A shell command, run on the worker's host, that switches the device off and on."""
    power_meter: Annotated[Name, Private] | None = Field(
        default=None, exclude_if=lambda command: command is None
    )
    """A shell command, run on the worker's host, that prints the watts that the device draws."""

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        for transport, keys in _ONLY_FOR.items():
            if transport == self.transport and getattr(self, keys[0]) is None:
                raise ValueError(f"an {transport} device needs '{keys[0]}'")
            for key in keys:
                if transport != self.transport and getattr(self, key) is not None:
                    raise ValueError(f"'{key}' is for transport {transport}, not {self.transport}")
        if self.options and self.transport in (*_ONLY_FOR, "local"):
            raise ValueError(f"transport {self.transport} takes no 'options'")
        if len(set(self.npus)) < len(self.npus):
            raise ValueError("'npus' names an NPU twice")
        if self.npus and self.platform_name in ("android", "linux"):
            raise ValueError("'npus' needs 'platform: ascend'")
        return self

    @property
    def platform_name(self) -> str:
        return self.platform or ("android" if self.transport == "adb" else "linux")


class DeviceFacts(Frozen):
    """A device's fingerprint. Devices with one platform, model and SoC are interchangeable."""

    platform: str
    model: str | None = None
    soc: str | None = None
    """`SM8750`, `Ascend910B3`, or a CPU's name."""
    arch: str | None = None
    """As `uname -m` spells it."""
    system: Literal["linux", "android", "macos"] = "linux"
    glibc: str | None = None
    """The version of the GNU C library. None where programs built for it cannot run."""
    os: str | None = None
    """The OS build, which changes with each update."""
    driver: str | None = None
    cores: int | None = None
    memory_bytes: int | None = None
    memory_bandwidth: float | None = None
    """GB/s, where the inventory states it."""
    hardware_id: str | None = None
    """Tells one physical device under two names."""
    folder: str = ""
    """The absolute path of farm's own folder."""
    slots: tuple[str, ...] = (WHOLE_DEVICE,)
    """`main`, or `npu0`, `npu1`… by logical id."""
    simulated: bool = False


def other_hardware(known: DeviceFacts | None, found: DeviceFacts) -> str | None:
    """Says so if what answered cannot be the known device. A fact that either lacks proves nothing."""
    keys = ("hardware_id",) if known and known.hardware_id and found.hardware_id else ("model", "soc")
    for key in keys:
        was, now = getattr(known, key, None), getattr(found, key)
        if was and now and was != now:
            return f"a different device answers at its address: {now}, not {was}."
    return None


def device_class(name: str | None, facts: DeviceFacts | None) -> tuple[str | None, ...]:
    """Equal for interchangeable devices. With no model to go by, nothing says that two are alike."""
    return (facts.platform, facts.model or name, facts.soc) if facts else (name,)
