"""A Pixel's power rails, as counters of µJ. They lie behind the battery, so a charger does not move them."""

import base64
import re
from collections.abc import Iterator

DUMPSYS = "dumpsys android.hardware.power.stats.IPowerStats/default"
# The service may refuse the shell, while Perfetto may ask it. A brief trace holds a reading of each rail.
PERFETTO = """echo 'buffers { size_kb: 256 } duration_ms: 300 data_sources { config { name: "android.power"
android_power_config { battery_poll_ms: 250 collect_power_rails: true } } }' |
perfetto --txt -c - -o - | base64"""

_METER = re.compile(r"^=+ PowerStats HAL 2\.0 energy meter =+$(.*?)(?:^=|\Z)", re.MULTILINE | re.DOTALL)
_RAIL = re.compile(r"^ *\[.{1,200} ([0-9]{1,18}\.[0-9]+) mWs", re.MULTILINE)
# Field numbers: Trace.packet, TracePacket.power_rails and PowerRails.energy_data, then those within that.
_TO_ENERGY_DATA = (1, 40, 2)
_INDEX, _ENERGY = 1, 3
_VARINT, _SIZED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def parse_dumpsys(text: str) -> tuple[float, ...]:
    """The section of the energy consumers is made from the same rails, and is left out."""
    meter = _METER.search(text)
    return tuple(round(float(each) * 1000) for each in _RAIL.findall(meter[1] if meter else ""))


def parse_trace(encoded: str) -> tuple[float, ...]:
    """Each rail's last reading, from a Perfetto trace in base64."""
    try:
        messages = [base64.b64decode(encoded)]
        for wanted in _TO_ENERGY_DATA:
            messages = [
                value
                for message in messages
                for number, value in _fields(message)
                if number == wanted and isinstance(value, bytes)
            ]
        readings = [{n: v for n, v in _fields(message) if isinstance(v, int)} for message in messages]
    except (ValueError, LookupError):
        return ()
    rails = {each.get(_INDEX, 0): each[_ENERGY] for each in readings if _ENERGY in each}
    return tuple(rails[index] for index in sorted(rails))


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, kind = divmod(key, 8)
        value, at = _varint(message, at) if kind in (_VARINT, _SIZED) else (_FIXED_SIZES[kind], at)
        if kind == _VARINT:
            yield number, value
        elif at + value > len(message):
            raise ValueError("the message is cut short")
        else:
            yield number, message[at : at + value]
            at += value


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (message[at + index] & 0x7F) << 7 * index
        if message[at + index] < 0x80:
            return value, at + index + 1
    raise ValueError("the number has no end")
