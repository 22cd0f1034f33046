"""Finding and adding devices."""

from typing import Annotated

import typer

from farm.cli.inventory import prompts
from farm.cli.options import AsJson, DeviceName, Inventory, assignments, listed, open_service
from farm.cli.output import print_table, print_versioned, say, tell
from farm.inventory.entries import make_entry
from farm.model.device import DeviceFacts
from farm.model.errors import DeviceError, UserError
from farm.report.devices import address
from farm.report.table import Cell, Table, Toned
from farm.report.wording import counted
from farm.service import Service
from farm.service.inventory import Sighting
from workers.devices.discovery import find_phones, find_server
from workers.platforms.protocol import find_platform

_TONES = {"new": "running", "added": "ok", "known": "", "unusable": "failed"}

Tags = Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="A tag for jobs to choose by.")]
Worker = Annotated[str | None, typer.Option(metavar="NAME", help="The worker whose host reaches it.")]
AdbServer = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Another adb server than ours.")]
Host = Annotated[str | None, typer.Option(metavar="[USER@]HOST", help="An SSH host, or its alias.")]
Port = Annotated[int | None, typer.Option(help="Its SSH port.")]
User = Annotated[str | None, typer.Option(help="The SSH user.")]
Key = Annotated[str | None, typer.Option(metavar="FILE", help="The private key to log in with.")]
KnownHosts = Annotated[str | None, typer.Option(metavar="FILE", help="Default: ~/.ssh/known_hosts")]
SshConfig = Annotated[str | None, typer.Option(metavar="FILE", help="Default: ~/.ssh/config")]
HostKeys = Annotated[
    list[str] | None,
    typer.Option("--host-key", metavar="SHA256:…", help="Trust a new host if its key has this fingerprint."),
]


def discover(
    add: Annotated[bool, typer.Option("--add", help="Add what is new to the inventory.")] = False,
    tags: Tags = None,
    worker: Worker = None,
    adb_server: AdbServer = None,
    host: Host = None,
    port: Port = None,
    user: User = None,
    key: Key = None,
    known_hosts: KnownHosts = None,
    ssh_config: SshConfig = None,
    host_keys: HostKeys = None,
    inventory: Inventory = None,
    as_json: AsJson = False,
) -> None:
    """Find attached phones, or the NPUs of an SSH host."""
    service = open_service(inventory)
    service.start_logging()
    login = {"port": port, "user": user, "key": key, "known_hosts": known_hosts, "ssh_config": ssh_config}
    if host is None and (host_keys or any(value is not None for value in login.values())):
        raise UserError("those options are for an SSH host. Name it with --host.")
    labels = make_entry({"transport": "local", "tags": listed(tags), "worker": worker})
    if host is None:
        found = find_phones(adb_server)
    else:
        entry = make_entry({"host": host, "adb_server": adb_server, **login})
        prompts.confirm_host_keys(entry, host_keys or ())
        found = [find_server(entry)]
    found = [each.labelled(labels.tags, labels.worker) for each in found]
    seen = service.inventory.name_found(found, add=add)
    statuses = [each.status for each in seen]
    if as_json:
        print_versioned(found=[each.as_json() for each in seen])
    elif seen:
        columns = ("name", "status", "address", "model", "soc", "npus", "what to do")
        print_table(Table(columns, [_row(each) for each in seen]).without_empty_columns())
    else:
        tell("No phone is attached. Check the cable, and turn on USB debugging in the developer options.")
    if "added" in statuses:
        tell(f"Added {counted(statuses.count('added'), 'device')} to {_places(service)}.")
    if "new" in statuses:
        tell("To add what is new, run this again with --add.")


def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call it.")],
    serial: Annotated[str | None, typer.Option(help="A phone's serial, as `adb devices` lists it.")] = None,
    adb_server: AdbServer = None,
    host: Host = None,
    port: Port = None,
    user: User = None,
    key: Key = None,
    known_hosts: KnownHosts = None,
    ssh_config: SshConfig = None,
    host_keys: HostKeys = None,
    transport: Annotated[str | None, typer.Option(help="`local` for this computer.")] = None,
    platform: Annotated[str | None, typer.Option(help="android, ascend or linux.")] = None,
    npus: Annotated[list[str] | None, typer.Option(metavar="0,1", help="The Ascend NPUs to use.")] = None,
    tags: Tags = None,
    worker: Worker = None,
    more: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any other key.")
    ] = None,
    inventory: Inventory = None,
) -> None:
    """Add a device, which need not be attached yet."""
    service = open_service(inventory)
    phone = {"serial": serial, "adb_server": adb_server}
    login = {"port": port, "user": user, "key": key, "known_hosts": known_hosts, "ssh_config": ssh_config}
    kind = {"transport": transport, "host": host, "platform": platform, "npus": listed(npus)}
    entry = make_entry(
        {**phone, **login, **kind, "tags": listed(tags), "worker": worker, **assignments(more)}
    )
    find_platform(entry.platform_name)
    if host_keys and not entry.host:
        raise UserError("--host-key is for an SSH host. Name it with --host.")
    if entry.host and (host_keys or prompts.at_a_terminal()):
        try:
            prompts.confirm_host_keys(entry, host_keys or ())
        except (DeviceError, UserError) as error:
            if host_keys:
                raise
            tell(f"warning: {error}\nLater, run `farm inventory trust {name}`.")
    service.inventory.add(name, entry)
    say(f"added {name} to {_places(service)}")
    tell(f"Next: farm inventory check {name}")


def trust(device: DeviceName, host_keys: HostKeys = None, inventory: Inventory = None) -> None:
    """Confirm the key of an SSH host, for this user on this computer."""
    record = open_service(inventory).devices.get(device)
    if record.entry.transport != "ssh":
        raise UserError(f"{record.name} is not reached over SSH, so it has no host key.")
    prompts.confirm_host_keys(record.entry, host_keys or ())
    say(f"the host key of {record.name} is known, and logging in works")


def _places(service: Service) -> str:
    return f"{service.settings.inventory}{' and the fleet' if service.settings.is_fleet else ''}"


def _row(seen: Sighting) -> list[Cell]:
    entry, facts = seen.found.entry, seen.found.facts or DeviceFacts(platform="")
    return [
        seen.name or "",
        Toned(seen.status, _TONES[seen.status]),
        address(entry) or "",
        (facts.model or "") + " (simulated)" * facts.simulated,
        "" if facts.soc == facts.model else facts.soc or "",
        ",".join(map(str, entry.npus)),
        seen.found.problem or "",
    ]
