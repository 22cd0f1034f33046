"""Listening on a port."""

import socket

import uvicorn
from fastapi import FastAPI

from farm.model.errors import UserError
from farm.web.access import HOW_TO_MAKE_A_TOKEN, is_loopback


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    if not (has_token or is_loopback(host)):
        raise UserError(
            f"--host {host} would show every log and result to the network, so it needs a token. "
            f"Make one with `farm token add NAME --role read`, or with: {HOW_TO_MAKE_A_TOKEN}"
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UserError(f"cannot listen on {host}:{port}: {reason}. Try another --host or --port.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def make_server(app: FastAPI) -> uvicorn.Server:
    # No access log: people paste tokens into addresses.
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=3,
        )
    )
