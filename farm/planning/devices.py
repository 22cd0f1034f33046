"""Which devices a job runs on, and which of them are interchangeable."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from farm.config.selector import KnownDevice
from farm.model.device import DeviceFacts, device_class
from farm.model.errors import UserError, did_you_mean
from farm.planning.job_file import JobFile
from farm.store.devices import DeviceRecord

LAB_HINT = "To rehearse with no hardware, run `farm lab`."

_MOST_REASONS = 20


class DeviceLookup(Protocol):
    """What planning needs to ask of devices."""

    def host(self) -> DeviceFacts:
        """This computer's."""

    def devices(self) -> Sequence[DeviceRecord]:
        """The inventory, as last seen."""

    def look_at(self, names: Collection[str]) -> Sequence[DeviceRecord]:
        """The same, with facts and health as fresh as can be had."""

    def glob(self, device: KnownDevice, pattern: str) -> Sequence[str]:
        """The `device:` sources that match."""


@dataclass(frozen=True)
class DeviceClass:
    """Devices of which any one may run a task."""

    label: str
    devices: tuple[KnownDevice, ...]
    why_unreached: str = ""
    """Set when its one device has never answered, so that its facts are a guess."""
    ids: Mapping[str, str] = field(default_factory=dict)
    """The store's, by name."""


def choose_devices(
    file: JobFile,
    lookup: DeviceLookup,
    only: Collection[str],
    warn: Callable[[str], None],
    *,
    needs_answer: bool,
) -> list[DeviceClass]:
    """With `needs_answer`, a job of which no device answers is refused."""
    selector, listed = file.job.devices, _narrowed(lookup.devices(), only)
    ruled_out = {each.name: why for each in listed if (why := _objection(file, each))}
    seen = lookup.look_at([each.name for each in listed if each.name not in ruled_out])
    ruled_out |= {each.name: why for each in seen if each.facts and (why := selector.objection(each.known))}
    matching = [each for each in seen if each.name not in ruled_out]
    down = {
        each.name: f"cannot be reached: {each.health_reason}" for each in matching if each.health != "online"
    }
    if not matching or (needs_answer and len(down) == len(matching)):
        raise file.document.error(("devices",), _no_device(ruled_out | down))
    for name, why in down.items():
        warn(f"{name} {why}")
    # A device that has never answered may be of any class, so it is left out unless it is asked for itself.
    each_counts = file.job.once_per == "device" or not any(each.facts for each in matching)
    unknown = [
        DeviceClass(each.name, (_guessed(each, lookup),), f"{each.name} {down.get(each.name)}")
        for each in matching
        if each.facts is None and each_counts
    ]
    return _classes([each for each in matching if each.facts], file.job.once_per) + unknown


def _narrowed(devices: Sequence[DeviceRecord], only: Collection[str]) -> Sequence[DeviceRecord]:
    names = [each.name for each in devices]
    for name in only:
        if name not in names:
            raise UserError(f"--device {name}: the inventory has no such device.{did_you_mean(name, names)}")
    return [each for each in devices if each.name in only] if only else devices


def _objection(file: JobFile, device: DeviceRecord) -> str | None:
    disabled = None if device.disabled_reason is None else f"disabled ({device.disabled_reason})"
    return file.job.devices.objection(device.known, probed=False) or disabled


def _no_device(reasons: dict[str, str]) -> str:
    lines = [f"  {name}: {why}" for name, why in list(reasons.items())[:_MOST_REASONS]]
    lines += [f"  and {len(reasons) - _MOST_REASONS} more"] if len(reasons) > _MOST_REASONS else []
    fix = "Attach one and add it with `farm inventory discover --add`, or change `devices`."
    return "\n".join(
        ["no device can run this job.", *(lines or ["  The inventory is empty."]), fix, LAB_HINT]
    )


def _guessed(device: DeviceRecord, lookup: DeviceLookup) -> KnownDevice:
    host = lookup.host()
    slots = tuple(f"npu{index}" for index in device.entry.npus) or host.slots
    facts = DeviceFacts(platform=device.entry.platform_name, arch=host.arch, glibc=host.glibc, slots=slots)
    return KnownDevice(device.name, device.entry, facts)


def _classes(devices: Sequence[DeviceRecord], once_per: str) -> list[DeviceClass]:
    grouped: dict[object, list[KnownDevice]] = defaultdict(list)
    for device in devices:
        model = device_class(device.name, device.facts)
        grouped[{"model": model, "device": device.name, "job": None}[once_per]].append(device.known)
    ids = {device.name: device.id for device in devices}
    return [DeviceClass(_label(members, once_per), tuple(members), ids=ids) for members in grouped.values()]


def _label(members: Sequence[KnownDevice], once_per: str) -> str:
    if len(members) == 1:
        return members[0].name
    return "any device" if once_per == "job" else f"any {members[0].trait('model')}"
