"""Looking at devices."""

from typing import Annotated

import typer

from farm.cli.doctor import print_diagnoses
from farm.cli.options import AsJson, DeviceName, Inventory, open_service
from farm.cli.output import paint, print_list, print_table, print_versioned, say
from farm.config.yaml_edits import written
from farm.model.device import Device
from farm.model.values import format_size
from farm.report import wording
from farm.report.devices import DeviceState, degrees, devices_table
from farm.report.table import Cell, Table, Toned, printable


def list_(inventory: Inventory = None, as_json: AsJson = False) -> None:
    """List devices with their state, temperature, battery and task."""
    devices = open_service(inventory).devices
    empty = "No devices yet. Add some with `farm inventory discover --add`, `add` or `sync`."
    print_list("devices", devices.fresh_states(), devices_table, as_json, empty)


def show(device: DeviceName, inventory: Inventory = None, as_json: AsJson = False) -> None:
    """Show a device's entry, probed facts, sensors and slots."""
    devices = open_service(inventory).devices
    record = devices.get(device)
    state, entry = devices.fresh_states([record.name])[0], record.entry
    if as_json:
        print_versioned(device=state.as_json(), entry=entry.model_dump(mode="json", exclude_defaults=True))
    else:
        _print_device(state, entry)


def check(
    names: Annotated[list[str] | None, typer.Argument(metavar="[DEVICE]...", help="Default: all.")] = None,
    inventory: Inventory = None,
) -> None:
    """Check the file, and that each device answers. Exits 1 if one does not."""
    print_diagnoses(open_service(inventory).doctor.check_devices(names or []), "device", exit_code=1)


def _print_device(device: DeviceState, entry: Device) -> None:
    why = printable(f": {device.reason}") if device.reason else ""
    print(f"{printable(device.name)}  {paint(device.state, device.state)}{why}")
    keys = entry.model_dump(exclude_defaults=True) | ({"worker": device.worker} if device.worker else {})
    _section("Entry", {key: written(value) for key, value in keys.items()})
    if facts := device.facts:
        probed = facts.model_dump(
            exclude={"platform", "system", "slots", "memory_bytes"}, exclude_defaults=True
        )
        memory = {"memory": format_size(facts.memory_bytes)} if facts.memory_bytes else {}
        _section(
            "Probed", {key: "yes" if value is True else str(value) for key, value in probed.items()} | memory
        )
    if device.reading_age is not None:
        sensors = {name: degrees(value, device.heat.get(name), 1) for name, value in device.sensors.items()}
        sensors |= {
            s.name: degrees(s.temperature, s.heat, 1) for s in device.slots if s.temperature is not None
        }
        charge = {} if device.battery_percent is None else {"charge": f"{device.battery_percent:.0f}%"}
        _section(
            f"Read {wording.span(device.reading_age)} ago", (sensors or {"temperature": "unknown"}) | charge
        )
    rows: list[list[Cell]] = [
        [s.name, Toned(s.phase or s.state, s.state), *(t or "" for t in (s.run, s.task, s.subject, s.detail))]
        for s in device.slots
    ]
    if rows and (device.tasks or not device.reason or device.state == "busy"):
        say()
        print_table(Table(("slot", "state", "run", "task", "what", "detail"), rows).without_empty_columns())


def _section(title: str, values: dict[str, str]) -> None:
    say(f"\n{title}")
    width = max(map(len, values), default=0)
    for key, value in values.items():
        say(f"  {key:{width}}  {value}")
