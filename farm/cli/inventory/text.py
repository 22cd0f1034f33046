"""What `farm inventory show` and `check` print."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from farm.cli.output import paint, print_table, say
from farm.config.yaml_edits import written
from farm.model.device import Device
from farm.report import wording
from farm.report.devices import DeviceState
from farm.report.table import Cell, Table, Toned, printable

if TYPE_CHECKING:
    from farm.cli.doctor import Diagnosis

_TONES = {"ok": "ok", "note": "degraded", "problem": "failed"}


def print_device(device: DeviceState, entry: Device) -> None:
    why = printable(f": {device.reason}") if device.reason else ""
    print(f"{printable(device.name)}  {paint(device.state, device.state)}{why}")
    keys = entry.model_dump(exclude_defaults=True) | ({"worker": device.worker} if device.worker else {})
    _section("Entry", {key: written(value) for key, value in keys.items()})
    if facts := device.facts:
        probed = facts.model_dump(
            exclude={"platform", "system", "slots", "memory_bytes"}, exclude_defaults=True
        )
        memory = {"memory": wording.size(facts.memory_bytes)} if facts.memory_bytes else {}
        _section(
            "Probed", {key: "yes" if value is True else str(value) for key, value in probed.items()} | memory
        )
    if device.reading_age is not None:
        sensors = {name: f"{value:.1f} °C" for name, value in device.temperatures.items()}
        charge = {} if device.battery_percent is None else {"charge": f"{device.battery_percent:.0f}%"}
        _section(
            f"Read {wording.span(device.reading_age)} ago", (sensors or {"temperature": "unknown"}) | charge
        )
    rows: list[list[Cell]] = [
        [
            s.name,
            Toned(s.phase or s.state, s.state),
            s.run or "",
            s.task or "",
            s.subject or "",
            s.detail or "",
        ]
        for s in device.slots
    ]
    if rows and (device.tasks or not device.reason or device.state == "busy"):
        say()
        print_table(Table(("slot", "state", "run", "task", "what", "detail"), rows).without_empty_columns())


def print_diagnoses(found: Sequence["Diagnosis"]) -> None:
    rows: list[list[Cell]] = [[Toned(each.state, _TONES[each.state]), each.what, each.text] for each in found]
    print_table(Table(("", "device", "found"), rows))


def _section(title: str, values: dict[str, str]) -> None:
    say(f"\n{title}")
    width = max(map(len, values), default=0)
    for key, value in values.items():
        say(f"  {key:{width}}  {value}")
