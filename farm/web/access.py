"""Who is asking, whether they may, and what a browser may do with what it is sent."""

import base64
import hashlib
import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from farm.model.access import TOKEN_PREFIX, Caller, Role, Token
from farm.model.errors import ServiceError, UserError
from farm.model.result import SCHEMA

HOW_TO_MAKE_A_TOKEN = "export FARM_WEB_TOKEN=$(openssl rand -hex 16)"

# Neither can be a token's name.
_ANYONE, _WEB_TOKEN = Caller("(no token)", "read"), Caller("(FARM_WEB_TOKEN)", "read")
_ASK_FOR_A_TOKEN = "Give the token as the password, with any user name, or as `Authorization: Bearer TOKEN`."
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
    """Every request must hold a token, unless the farm is open to this computer and is addressed as it."""

    def __init__(
        self, web_token: str | None, find: Callable[[str], Token | None], *, is_public: bool
    ) -> None:
        if web_token is not None and not _TOKEN.fullmatch(web_token):
            raise UserError(
                "the token must be 16 to 512 ASCII characters, without blanks. "
                f"To make one: {HOW_TO_MAKE_A_TOKEN}"
            )
        self._digest = None if web_token is None else _digest(web_token.encode())
        self._find = find
        self._is_open = web_token is None and not is_public

    async def __call__(self, request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            request.state.caller = await self._caller(request)
        except HTTPException as refusal:
            response = _refused(request, refusal)
        else:
            response = await serve(request)
        response.headers.update(_HEADERS)
        return response

    async def _caller(self, request: Request) -> Caller:
        offered = _offered_token(request)
        # A proxy in front of an open farm may pass on a password of its own.
        if not offered or (
            self._is_open and not _is_bearer(request) and not offered.startswith(TOKEN_PREFIX.encode())
        ):
            if not self._is_open:
                raise HTTPException(401, _ASK_FOR_A_TOKEN)
            # Any site can point its own name at 127.0.0.1, but its requests still bear that name.
            host = _HOST.fullmatch(request.headers.get("host", "").lower())
            if not (host and is_loopback(host[1] or host[2])):
                raise HTTPException(
                    403,
                    "Without a token, farm answers only as localhost. Set FARM_WEB_TOKEN for other names.",
                )
            return _ANYONE
        if self._digest and hmac.compare_digest(_digest(offered), self._digest):
            return _WEB_TOKEN
        try:
            token = await run_in_threadpool(self._find, offered.decode(errors="replace"))
        except ServiceError:
            # The store's address is nothing for a stranger.
            raise HTTPException(
                503, "the farm cannot check tokens just now, because its store cannot be used"
            ) from None
        if token is None:
            raise HTTPException(401, f"This farm has no such token. {_ASK_FOR_A_TOKEN}")
        if token.state != "active":
            how = "has expired" if token.state == "expired" else "was revoked"
            raise HTTPException(
                401, f"The token {token.name} {how}. An admin can make another with `farm token add`."
            )
        return Caller(token.name, token.role)


def require_role(request: Request, role: Role) -> None:
    caller: Caller = request.state.caller
    # A browser adds a remembered password to what any site has it send. It never adds a bearer token.
    if role != "read" and not _is_bearer(request):
        raise HTTPException(
            401, "This needs a token, as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
        )
    if not caller.may(role):
        raise HTTPException(
            403, f"this needs a token with the role {role}, and {caller.name} has the role {caller.role}."
        )


def _is_bearer(request: Request) -> bool:
    return request.headers.get("authorization", "").lower().startswith("bearer ")


def _refused(request: Request, refusal: HTTPException) -> Response:
    headers = {"WWW-Authenticate": 'Basic realm="farm"'} if refusal.status_code == 401 else None
    if request.url.path.startswith("/api/"):
        return JSONResponse({"schema": SCHEMA, "error": refusal.detail}, refusal.status_code, headers)
    return PlainTextResponse(f"{refusal.detail}\n", refusal.status_code, headers)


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
