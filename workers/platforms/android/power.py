"""A phone's power: from its rails where it has any, and otherwise from its battery's gauge."""

from collections.abc import Callable
from functools import partial

from farm.model.energy import Obstacle, PowerSample
from workers.platforms.android import rails
from workers.platforms.android.dumpsys import parse_battery
from workers.platforms.battery import SUPPLIES
from workers.platforms.power import PowerSensor
from workers.platforms.probe import Sections, first_match, integer, probe, within
from workers.transports.protocol import Transport

_BATTERY = {"battery": "dumpsys battery"}
# `-f` refreshes what the battery service has cached, so it goes before the dump.
_GAUGE = {
    "service": "cmd battery get -f current_now",
    "kernel": f'v=; read -r v <{SUPPLIES}/battery/current_now; echo "$v"',
    **_BATTERY,
}
_RAILS = ((rails.DUMPSYS, rails.parse_dumpsys), (rails.PERFETTO, rails.parse_trace))
_CHARGING = "2"


def find_sensor(transport: Transport) -> PowerSensor | None:
    for command, parse in _RAILS:
        if any(parse(probe(transport, {"rails": command})["rails"])):
            return PowerSensor("rails", {"rails": command}, partial(_rails_sample, parse))
    answers = probe(transport, _GAUGE)
    # A phone with no gauge may answer 0. So may a full one on a charger, whose samples will say so.
    for key in _GAUGE:
        if _current(key, answers) or (_current(key, answers) == 0 and _obstacle(answers["battery"])):
            return PowerSensor("battery", {key: _GAUGE[key], **_BATTERY}, partial(_gauge_sample, key))
    return None


def charging_sensor() -> PowerSensor:
    """A meter in the cable is of use while the battery is full, and takes no part of what it measures."""

    def sample(answers: Sections, at: float) -> PowerSample:
        dump = answers.get("battery", "")
        obstacle = _obstacle(dump)
        if obstacle == "frozen" or _own("status", dump) == _CHARGING:
            return PowerSample(at=at, obstacle=obstacle or "charging")
        # With no cable, the meter stands in for the battery, and the counter counts what the meter gives.
        charge = integer(_own("Charge counter", dump)) if obstacle else None
        return PowerSample(at=at, volts=_volts(dump), charge=charge)

    return PowerSensor("meter", _BATTERY, sample)


def _rails_sample(parse: Callable[[str], tuple[float, ...]], answers: Sections, at: float) -> PowerSample:
    return PowerSample(at=at, values=parse(answers.get("rails", "")))


def _gauge_sample(key: str, answers: Sections, at: float) -> PowerSample:
    dump = answers.get("battery", "")
    current, volts = _current(key, answers), _volts(dump)
    return PowerSample(
        at=at,
        values=(current,) if current is not None and volts else (),
        volts=volts,
        charge=integer(_own("Charge counter", dump)),
        obstacle=_obstacle(dump),
    )


def _obstacle(dump: str) -> Obstacle | None:
    battery = parse_battery(dump)
    return "frozen" if "UPDATES STOPPED" in dump else "charging" if battery and battery.plugged else None


def _current(key: str, answers: Sections) -> int | None:
    text: str | None = answers.get(key, "")
    if key == "battery":  # Samsung's line, or that of OPPO and OnePlus.
        text = first_match(r"^ *(?:current now|Battery current) *:(.*)", text or "")
    # Android's answer for a property that the gauge lacks is the lowest integer.
    return value if (value := integer(text)) is not None and abs(value) < 2**31 - 1 else None


def _volts(dump: str) -> float | None:
    """Nominally in mV. One cell or two lie in this range."""
    given = integer(_own("voltage", dump)) or 0
    return within(given / 1e3, 2.5, 10) or within(given / 1e6, 2.5, 10)


def _own(key: str, dump: str) -> str | None:
    """From Android's block. Vendors print others before it, with like keys."""
    return first_match(rf"^ *{key}:(.*)", dump.partition("Current Battery Service state:")[2])
