"""Keeping tasks off a device: until someone enables it, or for a while."""

import socket

from farm.model.errors import UserError
from farm.model.provenance import login
from farm.model.values import read_duration
from farm.report import wording
from farm.store import devices
from farm.store.database import Transaction
from farm.store.devices import DeviceRecord

LONGEST_RESERVATION = 30 * 86400


def this_user() -> str:
    return f"{login()}@{socket.gethostname()}"


def reservation_seconds(text: str) -> float:
    seconds = read_duration("--for", text)
    if not 1 <= seconds <= LONGEST_RESERVATION:
        raise UserError(f"--for {text}: choose from 1s to 30d. For longer, use `farm inventory disable`.")
    return seconds


def reserve(
    tx: Transaction,
    device_id: str,
    by: str,
    seconds: float,
    *,
    reason: str | None = None,
    force: bool = False,
) -> float:
    """Also renews one's own reservation. Returns when it ends."""
    _refuse_anothers(device := _current(tx, device_id), by, force)
    kept = device.reserved_reason if device.reserved_by == by else None
    devices.reserve(tx, device_id, by, tx.now + seconds, reason or kept)
    return tx.now + seconds


def renew(tx: Transaction, device_id: str, by: str, seconds: float) -> float:
    if (device := _current(tx, device_id)).reserved_by != by:
        raise UserError(
            f"the reservation of {device.name} was ended or taken over meanwhile. Reserve it again."
        )
    return reserve(tx, device_id, by, seconds)


def release(tx: Transaction, device_id: str, by: str, *, force: bool = False) -> bool:
    """Returns whether it was reserved."""
    device = _current(tx, device_id)
    _refuse_anothers(device, by, force)
    devices.reserve(tx, device_id, None, None)
    tx.wakes_scheduler = True
    return device.reserved_by is not None


def enable(tx: Transaction, device_id: str) -> None:
    """Also forgets a failed tear-down, and ends a quarantine once the device has answered a probe."""
    devices.disable(tx, device_id, None)
    devices.note_teardown(tx, device_id, [slot.name for slot in devices.slots_of(tx, [device_id])], None)
    if _current(tx, device_id).health == "quarantined":
        devices.clear_losses(tx, device_id)
        devices.set_health(tx, device_id, "offline", devices.UNPROBED)
    tx.wakes_scheduler = True


def _current(tx: Transaction, device_id: str) -> DeviceRecord:
    for device in devices.every(tx, [device_id]):
        return device
    removed = devices.find(tx, device_id)
    raise UserError(f"{removed.name if removed else device_id} has been removed from the inventory.")


def _refuse_anothers(device: DeviceRecord, by: str, force: bool) -> None:
    if device.reserved_by not in (None, by) and not force:
        held = wording.reservation(device.reserved_by or "", device.reserved_until, device.reserved_reason)
        raise UserError(f"{device.name} is reserved {held.rstrip('.')}. Ask them, or pass --force.")
