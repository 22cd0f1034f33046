"""How to reach an SSH host: the inventory's settings on top of OpenSSH's own configuration."""

import contextlib
import getpass
import os
import pwd
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from farm.model.device import Device
from farm.model.errors import UserError

_MAX_JUMPS = 8


@dataclass(frozen=True)
class Route:
    host: str
    port: int
    user: str
    key: Path | None
    """The inventory's key."""
    other_keys: tuple[Path, ...]
    only_listed_keys: bool
    known_hosts: tuple[Path, ...]
    known_as: str
    """The name under which known_hosts lists it."""
    jump: "Route | None"
    proxy_command: str | None

    def __str__(self) -> str:
        return f"{self.user}@{self.host}:{self.port}"


def login_argv(device: Device) -> list[str]:
    known_hosts = device.known_hosts and f'UserKnownHostsFile="{device.known_hosts.replace("%", "%%")}"'
    options = _options(F=_config(device), p=device.port, l=device.user, i=device.key, o=known_hosts)
    return ["ssh", *options, "--", device.host or ""]


def find_route(device: Device) -> Route:
    return _route(device, device.host or "", _options(p=device.port, l=device.user), depth=0)


def _route(device: Device, destination: str, options: Sequence[str], depth: int) -> Route:
    if depth > _MAX_JUMPS:
        raise UserError(f"the ProxyJump settings for {device.host} go round in a circle: mend the ssh config")
    settings = _settings(device, destination, options)
    host, port, user = (settings[name][0] for name in ("hostname", "port", "user"))
    tokens = {"h": host, "p": port, "r": user, "n": destination, "d": str(Path.home()), "%": "%"}

    def expand(text: str) -> str:
        return re.sub("%(.)", lambda found: tokens.get(found[1], found[0]), text)

    known_hosts = _paths(settings["userknownhostsfile"]) + _paths(settings["globalknownhostsfile"])
    if device.known_hosts:
        known_hosts = (Path(device.known_hosts).expanduser(), *(known_hosts if depth else ()))
    jump = None
    for jumps in settings["proxyjump"]:
        earlier, _, last = jumps.rpartition(",")
        jump = _route(device, f"ssh://{last.removeprefix('ssh://')}", _options(J=earlier), depth + 1)
    return Route(
        host=host,
        port=int(port),
        user=user,
        key=Path(device.key).expanduser() if device.key else None,
        other_keys=tuple(Path(expand(key)).expanduser() for key in settings["identityfile"]),
        only_listed_keys=settings["identitiesonly"] == ["yes"],
        known_hosts=known_hosts,
        known_as=next(iter(settings["hostkeyalias"]), host if port == "22" else f"[{host}]:{port}"),
        jump=jump,
        proxy_command=next(map(expand, settings["proxycommand"]), None),
    )


def _settings(device: Device, destination: str, options: Sequence[str]) -> defaultdict[str, list[str]]:
    """Asks ssh itself, because only it reads Include and Match as ssh does."""
    if not shutil.which("ssh"):
        return _defaults(device)
    argv = ["ssh", "-G", *_options(F=_config(device)), *options, "--", destination]
    try:
        answer = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except subprocess.TimeoutExpired as error:
        raise UserError(f"`ssh -G {destination}` hangs: check the ssh config's `Match exec` lines") from error
    if answer.returncode:
        raise UserError(
            f"ssh cannot work out how to reach {destination}: {os.fsdecode(answer.stderr).strip()}"
        )
    settings = defaultdict(list)
    for name, _, value in (line.partition(" ") for line in os.fsdecode(answer.stdout).splitlines()):
        settings[name].append(value)
    return settings


def _defaults(device: Device) -> defaultdict[str, list[str]]:
    if device.ssh_config or Path("~/.ssh/config").expanduser().exists():
        raise UserError("reading an ssh config needs the ssh program: install OpenSSH's client")
    return defaultdict(
        list,
        hostname=[device.host or ""],
        port=[str(device.port or 22)],
        user=[device.user or getpass.getuser()],
        identityfile=[f"~/.ssh/id_{kind}" for kind in ("ed25519", "ecdsa", "rsa")],
        userknownhostsfile=["~/.ssh/known_hosts"],
    )


def _config(device: Device) -> str | None:
    """The file to name to ssh, which by itself would overlook a changed HOME."""
    usual = Path.home() / ".ssh" / "config"
    if device.ssh_config or not usual.exists():
        return device.ssh_config and str(Path(device.ssh_config).expanduser())
    with contextlib.suppress(KeyError):
        if Path(pwd.getpwuid(os.getuid()).pw_dir) == Path.home():
            return None
    return str(usual)


def _paths(values: Sequence[str]) -> tuple[Path, ...]:
    # ssh prints them unquoted, so only a blank before the start of a path parts two of them.
    return tuple(Path(path).expanduser() for value in values for path in re.split(r" (?=/|~/)", value))


def _options(**values: object) -> list[str]:
    return [word for letter, value in values.items() if value for word in (f"-{letter}", str(value))]
