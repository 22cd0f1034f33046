"""Looking at devices."""

from typing import Annotated

import typer

from farm.cli.inventory.options import DeviceName
from farm.cli.options import AsJson, Inventory, open_farm


def list_(inventory: Inventory = None, as_json: AsJson = False) -> None:
    """List devices with their state, temperature, battery and task."""
    from farm.cli.inventory.lookup import fresh_states, records
    from farm.cli.output import print_json, print_table, tell
    from farm.model.result import SCHEMA
    from farm.report.devices import devices_table

    farm = open_farm(inventory)
    found = fresh_states(farm, records(farm))
    if as_json:
        print_json({"schema": SCHEMA, "devices": [each.as_json() for each in found]})
    elif found:
        print_table(devices_table(found))
    else:
        tell("No devices yet. Add some with `farm inventory discover --add`, `add` or `sync`.")


def show(device: DeviceName, inventory: Inventory = None, as_json: AsJson = False) -> None:
    """Show a device's entry, probed facts, sensors and slots."""
    from farm.cli.inventory.lookup import fresh_states, records
    from farm.cli.inventory.text import print_device
    from farm.cli.output import print_json
    from farm.model.result import SCHEMA

    farm = open_farm(inventory)
    chosen = records(farm, [device])
    state, entry = fresh_states(farm, chosen)[0], chosen[0].entry
    if as_json:
        keys = entry.model_dump(mode="json", exclude_defaults=True)
        print_json({"schema": SCHEMA, "device": state.as_json(), "entry": keys})
    else:
        print_device(state, entry)


def check(
    names: Annotated[list[str] | None, typer.Argument(metavar="[DEVICE]...", help="Default: all.")] = None,
    inventory: Inventory = None,
) -> None:
    """Check the file, and that each device answers. Exits 1 if one does not."""
    from farm.cli.inventory.checking import check_devices
    from farm.cli.inventory.text import print_diagnoses

    found = check_devices(open_farm(inventory), names or [])
    print_diagnoses(found)
    if any(each.state == "problem" for each in found):
        raise typer.Exit(1)
