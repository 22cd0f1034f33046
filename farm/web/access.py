"""Who may look, and what a browser may do with what it is sent."""

import base64
import hashlib
import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from farm.model.errors import UserError

HOW_TO_MAKE_A_TOKEN = "export FARM_WEB_TOKEN=$(openssl rand -hex 16)"

_TOKEN = re.compile(r"[!-~]{16,512}")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::[0-9]+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    """By its spelling alone: whoever owns any other name decides where it leads."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """With a token, every request must hold it. Without one, it must be addressed to this computer."""

    def __init__(self, token: str | None) -> None:
        if token is not None and not _TOKEN.fullmatch(token):
            raise UserError(
                "the token must be 16 to 512 ASCII characters, without blanks. "
                f"To make one: {HOW_TO_MAKE_A_TOKEN}"
            )
        self._digest = None if token is None else _digest(token.encode())

    async def __call__(self, request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        response = self._refusal(request) or await serve(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        if self._digest is None:
            # Any site can point its own name at 127.0.0.1, but its requests still bear that name.
            host = _HOST.fullmatch(request.headers.get("host", "").lower())
            if not (host and is_loopback(host[1] or host[2])):
                message = (
                    "Without a token, farm answers only as localhost. Set FARM_WEB_TOKEN for other names.\n"
                )
                return PlainTextResponse(message, 403)
        elif not hmac.compare_digest(_digest(_offered_token(request)), self._digest):
            return PlainTextResponse(
                "Give the token as the password, with any user name, or as `Authorization: Bearer TOKEN`.\n",
                401,
                {"WWW-Authenticate": 'Basic realm="farm"'},
            )
        return None


def _digest(token: bytes) -> bytes:
    """Digests are compared, so that not even the token's length shows in the time taken."""
    return hashlib.sha256(token).digest()


def _offered_token(request: Request) -> bytes:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode()
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
