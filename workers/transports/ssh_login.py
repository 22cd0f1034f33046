"""Opens one verified, logged-in SSH connection, through any jump hosts."""

import contextlib
import logging
import socket
import subprocess
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from paramiko.pkey import UnknownKeyType

from farm.model.device import Device
from farm.model.errors import DeviceError, UserError
from workers.transports.known_hosts import KnownHost, OfferedKey, UnknownKeyError
from workers.transports.ssh_config import Route, find_route

ANSWER_SECONDS = 15
SSH_ERRORS = (paramiko.SSHException, OSError, EOFError)

# paramiko logs a traceback for each failure that it also raises.
_LOG = logging.getLogger(f"{__name__}.paramiko")
_LOG.addHandler(logging.NullHandler())
_LOG.propagate = False


def log_in(
    route: Route, resources: contextlib.ExitStack, patience: float = ANSWER_SECONDS
) -> paramiko.Transport:
    """Closing `resources` ends the connection and all that carries it."""
    known = KnownHost(route)
    try:
        session = paramiko.Transport(_reach(route, resources, patience))
        resources.callback(session.close)
        session.set_log_channel(_LOG.name)
        options = session.get_security_options()
        options.key_types = sorted(options.key_types, key=lambda name: not known.knows(name))
        # GCM needs no separate MAC, which makes copies much faster.
        options.ciphers = sorted(options.ciphers, key=lambda name: "gcm" not in name)
        session.auth_timeout = patience
        session.start_client(timeout=patience)
        if not session.initial_kex_done:
            raise TimeoutError(f"it gave no answer for {patience:g} s")
        known.verify(session.get_remote_server_key())
        _authenticate(session, route)
    except paramiko.ssh_exception.IncompatiblePeer as error:
        raise UserError(f"{route} offers only outdated algorithms ({error}): update its sshd") from error
    except (*SSH_ERRORS, UnicodeError) as error:
        raise DeviceError(f"cannot connect to {route}: {str(error) or 'it hung up'}") from error
    session.set_keepalive(ANSWER_SECONDS // 3)
    return session


def cut(session: paramiko.Transport) -> None:
    """Fails all that waits on the connection. A polite close would itself wait behind a blocked write."""
    link: object = session.sock
    while isinstance(link, paramiko.Channel):
        link = link.get_transport().sock
    if isinstance(link, socket.socket):
        with contextlib.suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)


def _reach(
    route: Route, resources: contextlib.ExitStack, patience: float
) -> socket.socket | paramiko.Channel:
    if route.jump:
        return log_in(route.jump, resources, patience).open_channel(
            "direct-tcpip", (route.host, route.port), ("127.0.0.1", 0), timeout=patience
        )
    if route.proxy_command:
        ours, theirs = socket.socketpair()
        with theirs:
            proxy = subprocess.Popen(
                ["/bin/sh", "-c", f"exec {route.proxy_command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
            )
        resources.callback(proxy.wait)
        resources.callback(proxy.kill)
        return resources.enter_context(ours)
    link = resources.enter_context(socket.create_connection((route.host, route.port), patience))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # paramiko's keepalives await no answer; this makes unacknowledged ones end the connection.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 2000 * ANSWER_SECONDS)
    return link


def _authenticate(session: paramiko.Transport, route: Route) -> None:
    notes: list[str] = []
    with contextlib.closing(_keys(route, notes)) as keys:
        for origin, key in keys:
            try:
                session.auth_publickey(route.user, key)
            except paramiko.AuthenticationException as error:
                # paramiko raises the same type for a dropped link and for silence.
                if not session.is_active() or "timeout" in str(error):
                    raise EOFError("it hung up or fell silent during the login") from error
            if session.is_authenticated():
                return
            notes.append(f"{origin} was refused")
    raise UserError(
        f"cannot log in to {route}: {'; '.join(notes) or 'there is no key to try'}. Check 'user' and 'key' "
        "in the inventory, and that the key is in the server's authorized_keys (`ssh-copy-id`)."
    )


def _keys(route: Route, notes: list[str]) -> Generator[tuple[str, paramiko.PKey], None, None]:
    """The inventory's key, then the agent's, then those of the ssh config. Says why it skips one."""
    named = [route.key] if route.key else []
    yield from _key_files(named, notes)
    listed = [path for path in route.other_keys if path.exists() and path != route.key]
    with contextlib.suppress(paramiko.SSHException), contextlib.closing(paramiko.Agent()) as agent:
        public = _public_halves(named + listed)
        # Servers allow few tries, so the keys that were asked for go first.
        for key in sorted(agent.get_keys(), key=lambda key: key.get_base64() not in public):
            if key.get_base64() in public or not route.only_listed_keys:
                yield f"the agent's key {key.fingerprint}", key
    yield from _key_files(listed, notes)


def _key_files(paths: list[Path], notes: list[str]) -> Iterator[tuple[str, paramiko.PKey]]:
    for path in paths:
        try:
            yield str(path), paramiko.PKey.from_path(path)
        except OSError as error:
            notes.append(f"{path} cannot be read ({error.strerror})")
        except (TypeError, paramiko.PasswordRequiredException):
            notes.append(f"{path} has a passphrase (load it with `ssh-add`)")
        except (ValueError, UnsupportedAlgorithm, paramiko.SSHException, UnknownKeyType):
            notes.append(f"{path} is not an Ed25519, ECDSA or RSA private key")


def _public_halves(paths: list[Path]) -> list[str]:
    words = []
    for path in paths:
        with contextlib.suppress(OSError):
            words += Path(f"{str(path).removesuffix('.pub')}.pub").read_text(errors="replace").split()
    return words


def unknown_key(entry: Device) -> OfferedKey | None:
    """Logs in, up to the first host on the way that is unknown. A changed or revoked key is an error."""
    route = find_route(entry)
    try:
        with ExitStack() as resources:
            log_in(route, resources)
    except UnknownKeyError as refusal:
        return refusal.offered
    return None
