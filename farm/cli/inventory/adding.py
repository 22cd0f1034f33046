"""Finding and adding devices."""

from typing import Annotated

import typer

from farm.cli.inventory import options as shared
from farm.cli.options import AsJson, Inventory, assignments, listed, open_farm
from farm.model.errors import DeviceError, UserError


def discover(
    add: Annotated[bool, typer.Option("--add", help="Add what is new to the inventory.")] = False,
    tags: shared.Tags = None,
    worker: shared.Worker = None,
    adb_server: shared.AdbServer = None,
    host: shared.Host = None,
    port: shared.Port = None,
    user: shared.User = None,
    key: shared.Key = None,
    known_hosts: shared.KnownHosts = None,
    ssh_config: shared.SshConfig = None,
    host_keys: shared.HostKeys = None,
    inventory: Inventory = None,
    as_json: AsJson = False,
) -> None:
    """Find attached phones, or the NPUs of an SSH host."""
    from farm.cli.inventory.asking import confirm_host_keys
    from farm.cli.inventory.discovering import report_found
    from farm.inventory.entries import make_entry
    from workers.devices.discovery import find_phones, find_server

    farm = open_farm(inventory)
    farm.start_logging()
    login = {"port": port, "user": user, "key": key, "known_hosts": known_hosts, "ssh_config": ssh_config}
    if host is None and (host_keys or any(value is not None for value in login.values())):
        raise UserError("those options are for an SSH host. Name it with --host.")
    labels = make_entry({"transport": "local", "tags": listed(tags), "worker": worker})
    if host is None:
        found = find_phones(adb_server)
    else:
        entry = make_entry({"host": host, "adb_server": adb_server, **login})
        confirm_host_keys(entry, host_keys or ())
        found = [find_server(entry)]
    report_found(
        farm, [each.labelled(labels.tags, labels.worker) for each in found], add=add, as_json=as_json
    )


def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call it.")],
    serial: Annotated[str | None, typer.Option(help="A phone's serial, as `adb devices` lists it.")] = None,
    adb_server: shared.AdbServer = None,
    host: shared.Host = None,
    port: shared.Port = None,
    user: shared.User = None,
    key: shared.Key = None,
    known_hosts: shared.KnownHosts = None,
    ssh_config: shared.SshConfig = None,
    host_keys: shared.HostKeys = None,
    transport: Annotated[str | None, typer.Option(help="`local` for this computer.")] = None,
    platform: Annotated[str | None, typer.Option(help="android, ascend or linux.")] = None,
    npus: Annotated[list[str] | None, typer.Option(metavar="0,1", help="The Ascend NPUs to use.")] = None,
    tags: shared.Tags = None,
    worker: shared.Worker = None,
    more: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any other key.")
    ] = None,
    inventory: Inventory = None,
) -> None:
    """Add a device, which need not be attached yet."""
    from farm.cli.inventory.asking import at_a_terminal, confirm_host_keys
    from farm.cli.inventory.editing import places
    from farm.cli.output import say, tell
    from farm.inventory.changes import changing
    from farm.inventory.entries import make_entry
    from workers.platforms.protocol import find_platform

    farm = open_farm(inventory)
    phone = {"serial": serial, "adb_server": adb_server}
    login = {"port": port, "user": user, "key": key, "known_hosts": known_hosts, "ssh_config": ssh_config}
    kind = {"transport": transport, "host": host, "platform": platform, "npus": listed(npus)}
    entry = make_entry(
        {**phone, **login, **kind, "tags": listed(tags), "worker": worker, **assignments(more)}
    )
    find_platform(entry.platform_name)
    if host_keys and not entry.host:
        raise UserError("--host-key is for an SSH host. Name it with --host.")
    if entry.host and (host_keys or at_a_terminal()):
        try:
            confirm_host_keys(entry, host_keys or ())
        except (DeviceError, UserError) as error:
            if host_keys:
                raise
            tell(f"warning: {error}\nLater, run `farm inventory trust {name}`.")
    with changing(farm.database, farm.settings) as change:
        change.add(name, entry)
    say(f"added {name} to {places(farm)}")
    tell(f"Next: farm inventory check {name}")


def trust(device: shared.DeviceName, host_keys: shared.HostKeys = None, inventory: Inventory = None) -> None:
    """Confirm the key of an SSH host, for this user on this computer."""
    from farm.cli.inventory.asking import confirm_host_keys
    from farm.cli.inventory.lookup import records
    from farm.cli.output import say

    record = records(open_farm(inventory), [device])[0]
    if record.entry.transport != "ssh":
        raise UserError(f"{record.name} is not reached over SSH, so it has no host key.")
    confirm_host_keys(record.entry, host_keys or ())
    say(f"the host key of {record.name} is known, and logging in works")
