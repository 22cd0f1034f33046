"""Questions for the person at the terminal. Without one, the answer is no."""

import sys
from collections.abc import Collection

from farm.cli.output import tell
from farm.model.device import Device
from farm.model.errors import UserError
from farm.report.table import printable


def at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def agrees(question: str) -> bool:
    if not at_a_terminal():
        return False
    sys.stdout.flush()
    print(printable(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def confirm_host_keys(entry: Device, fingerprints: Collection[str]) -> None:
    """Of the host and of each jump host before it, where they are not known yet."""
    from workers.transports.ssh_login import unknown_key

    given = {"SHA256:" + each.strip().removeprefix("SHA256:").rstrip("=") for each in fingerprints}
    trusted = None
    while offered := unknown_key(entry):
        if offered == trusted:
            raise UserError(f"{offered.known_hosts} does not keep what is added. Name another known_hosts.")
        shown = f"{offered.host} offers the {offered.key_type} key {offered.fingerprint}"
        if given and offered.fingerprint not in given:
            raise UserError(
                f"{shown}, which is not the one given. Someone may be intercepting the connection."
            )
        how = "On the server, `ssh-keygen -lf` prints the fingerprint of each /etc/ssh/ssh_host_*_key.pub."
        if not given and not agrees(f"{shown}.\n{how}\nIs it the same?"):
            raise UserError(
                f"{shown}, which is not trusted yet. {how} If it is the same, pass it as --host-key."
            )
        offered.trust()
        trusted = offered
        tell(f"Added the key of {offered.host} to {offered.known_hosts}.")
