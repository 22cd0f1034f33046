"""Finds devices that could join the inventory, and names them."""

import itertools
import re
import string
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from farm.model.device import Device, DeviceFacts
from farm.model.errors import FarmError
from workers.platforms.protocol import find_platform
from workers.transports.protocol import Transport, connect

_AT_ONCE = 16
_HAS_NPUS = 'PATH="$PATH:/usr/local/bin:/usr/local/sbin"; command -v npu-smi'


@dataclass(frozen=True)
class Found:
    entry: Device
    facts: DeviceFacts | None = None
    problem: str | None = None
    """Why it cannot be used, and what to do about it."""

    def labelled(self, tags: tuple[str, ...], worker: str | None) -> "Found":
        return replace(self, entry=self.entry.model_copy(update={"tags": tags, "worker": worker}))


def find_phones(adb_server: str | None = None) -> list[Found]:
    from workers.transports.adb_server import AttachedPhone, attached_phones

    def examine(phone: AttachedPhone) -> Found:
        entry = Device(transport="adb", serial=phone.serial, adb_server=adb_server)
        if phone.advice:
            return Found(entry, problem=f"adb says '{phone.state}'. {phone.advice}")
        try:
            with closing(connect(entry)) as transport:
                return Found(entry, _identify(entry, transport))
        except FarmError as error:
            return Found(entry, problem=str(error))

    # A cable before a network address, for the phone that has both.
    phones = sorted(attached_phones(adb_server), key=lambda phone: (_is_wireless(phone.serial), phone.serial))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(_once_each(list(pool.map(examine, phones))))


def find_server(entry: Device) -> Found:
    """An SSH host, as an Ascend server with its NPUs if it has npu-smi."""
    with closing(connect(entry)) as transport:
        if transport.run(_HAS_NPUS).exit_status != 0:
            return Found(entry, _identify(entry, transport))
        entry = entry.model_copy(update={"platform": "ascend"})
        facts = _identify(entry, transport)
    npus = tuple(int(slot.removeprefix("npu")) for slot in facts.slots)
    return Found(entry.model_copy(update={"npus": npus}), facts)


def suggest_name(found: Found, taken: Collection[str]) -> str:
    """`oneplus-13-a`, then `oneplus-13-b`. A server goes by its host's name, if that is not an address."""
    label = _slug((found.entry.host or "").partition(".")[0])
    is_name = bool(label) and not label.isdigit() and ":" not in (found.entry.host or "")
    model = _slug(found.facts.model or "") if found.facts else ""
    stem = label if is_name else model or ("server" if found.entry.host else "phone")
    suffixes = itertools.chain(string.ascii_lowercase, itertools.count(len(string.ascii_lowercase) + 1))
    names = itertools.chain([label] if is_name else [], (f"{stem}-{suffix}" for suffix in suffixes))
    used = {name.casefold() for name in taken}
    return next(name for name in names if name not in used)


def _identify(entry: Device, transport: Transport) -> DeviceFacts:
    return find_platform(entry.platform_name)(entry, transport).identify()


def _once_each(phones: list[Found]) -> Iterator[Found]:
    first_with: dict[str, str | None] = {}
    for phone in phones:
        hardware = phone.facts.hardware_id if phone.facts else None
        first = first_with.setdefault(hardware, phone.entry.serial) if hardware else phone.entry.serial
        yield (
            phone
            if first == phone.entry.serial
            else replace(phone, problem=f"It is the same phone as {first}.")
        )


def _is_wireless(serial: str) -> bool:
    return ":" in serial or "._tcp" in serial


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.casefold().replace("+", " plus")))[:40].rstrip("-")
