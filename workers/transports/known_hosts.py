"""Verifies a host's key. paramiko's own reader knows no wildcards, and fails at a `@revoked` line."""

import base64
import contextlib
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import paramiko

from farm.model.errors import UserError
from workers.transports.ssh_config import Route


@dataclass(frozen=True)
class OfferedKey:
    host: str
    key_type: str
    key: str
    known_hosts: Path

    @property
    def fingerprint(self) -> str:
        """`SHA256:…`, as `ssh-keygen -l` prints it."""
        return paramiko.PKey.from_type_string(self.key_type, base64.b64decode(self.key)).fingerprint

    def trust(self) -> None:
        self.known_hosts.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.known_hosts.open("a+b") as file:
            file.seek(0)
            unended = file.read()[-1:] not in (b"", b"\n")
            file.write(b"\n" * unended + f"{self.host} {self.key_type} {self.key}\n".encode())


class UnknownKeyError(UserError):
    def __init__(self, message: str, offered: OfferedKey) -> None:
        super().__init__(message)
        self.offered = offered


@dataclass(frozen=True)
class _Entry:
    marker: str
    key_type: str
    key: str
    file: str
    line: int


class KnownHost:
    """What the known_hosts files say about one host."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._entries: list[_Entry] = []
        for path in route.known_hosts:
            try:
                text = path.read_text("utf-8-sig", errors="replace") if path.exists() else ""
            except OSError as error:
                raise UserError(f"cannot read {path}: {error.strerror}") from error
            for number, line in enumerate(text.splitlines(), 1):
                fields = line.split()
                marker = fields.pop(0) if fields and fields[0].startswith("@") else ""
                if len(fields) >= 3 and _names(fields[0], route.known_as.lower()):
                    self._entries.append(_Entry(marker, fields[1], fields[2], str(path), number))

    def knows(self, algorithm: str) -> bool:
        key_type = "ssh-rsa" if algorithm.startswith("rsa-sha2") else algorithm
        return any(entry.key_type == key_type and not entry.marker for entry in self._entries)

    def verify(self, key: paramiko.PKey) -> None:
        name, shown = self._route.known_as, f"{key.get_name()} {key.fingerprint}"
        same = {entry.marker: entry for entry in self._entries if entry.key == key.get_base64()}
        if revoked := same.get("@revoked"):
            raise UserError(
                f"{revoked.file}:{revoked.line}: the host key of {name} ({shown}) is revoked. "
                "The server needs a new one."
            )
        if "" in same:
            return
        if old := next((entry for entry in self._entries if not entry.marker), None):
            raise UserError(
                f"{old.file}:{old.line}: the host key of {name} has changed, to {shown}. Someone may be "
                f"intercepting the connection. If its administrator confirms the new key, run "
                f"`{shlex.join(['ssh-keygen', '-R', name, '-f', old.file])}`, then {self._how_to_add(key)}"
            )
        authority = any(entry.marker == "@cert-authority" for entry in self._entries)
        raise UnknownKeyError(
            f"the host key of {name} ({shown}) is unknown"
            f"{', and farm does not support host certificates' if authority else ''}. "
            f"If its administrator confirms that fingerprint, {self._how_to_add(key)}",
            OfferedKey(name, key.get_name(), key.get_base64(), self._route.known_hosts[0]),
        )

    def _how_to_add(self, key: paramiko.PKey) -> str:
        line = f"{self._route.known_as} {key.get_name()} {key.get_base64()}"
        return f"add this line to {self._route.known_hosts[0]}:\n{line}"


def _names(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        # paramiko asserts the salt's length.
        with contextlib.suppress(ValueError, AssertionError):
            return paramiko.HostKeys.hash_host(name, patterns) == patterns
        return False
    matching = [pattern for pattern in patterns.lower().split(",") if _fits(pattern.lstrip("!"), name)]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _fits(pattern: str, name: str) -> bool:
    # Not fnmatch, to which the brackets of `[host]:port` mean a set.
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name))
