"""Makes requests of `farm serve`, at FARM_URL and with FARM_TOKEN."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError

from farm.model.errors import ForbiddenError, ServiceError, UserError
from farm.service.routes import Route

# The server may hash a model, or copy it to the shared store, before it answers.
_WRITE_SECONDS, _READ_SECONDS, _CONNECT_SECONDS = 3600, 300, 10
# Less than the server's, so that no request goes out on a connection that it is closing.
_IDLE_SECONDS = 2
_ERROR_LINE = b'{"schema":'

_adapter = cache(TypeAdapter)


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        self.url = _checked(url)
        if token and not re.fullmatch(r"[!-~]+", token):
            raise UserError("FARM_TOKEN holds a blank or a character that no token has. Copy it again.")
        logging.getLogger("httpx").setLevel(logging.WARNING)
        self._has_token = token is not None
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            limits=httpx.Limits(keepalive_expiry=_IDLE_SECONDS),
            # Loading the certificates takes longer than a request.
            verify=self.url.startswith("https"),
        )

    def close(self) -> None:
        self._http.close()

    def ask(self, route: Route, arguments: Mapping[str, Any]) -> Any:
        request = self._request(route, arguments)
        if route.is_stream:
            return self._items(route, request)
        with self._answer_to(request) as response:
            return self._parsed(route, response.read())

    def download(self, path: str, target: Path) -> str:
        """Returns the SHA-256 of what came."""
        digest = hashlib.sha256()
        request = self._http.build_request("GET", quote(path), timeout=_timeout(_WRITE_SECONDS))
        with self._answer_to(request) as response, target.open("wb") as file:
            for chunk in response.iter_bytes():
                digest.update(chunk)
                file.write(chunk)
        return digest.hexdigest()

    def _request(self, route: Route, arguments: Mapping[str, Any]) -> httpx.Request:
        path, query, body, content = route.path, {}, {}, b""
        for name, value in arguments.items():
            place = route.place_of(name)
            if place == "bytes":
                content = value
                continue
            plain = _plain(route, name, value)
            if place == "path":
                if "/" in plain or not plain.strip(". "):
                    raise UserError(f"'{plain}' names no {name}.")
                path = path.replace(f"{{{name}}}", quote(plain, safe=""))
            elif place == "json":
                body[name] = plain
            elif plain is not None:
                query[name] = plain
        kind = "application/octet-stream" if content else "application/json"
        content = json.dumps(body, separators=(",", ":")).encode() if body else content
        if len(content) > route.most_bytes:
            raise UserError(
                f"the request has {len(content) >> 20} MiB, and a server takes {route.most_bytes >> 20}. "
                "Split the job."
            )
        seconds = _READ_SECONDS if route.method == "GET" else _WRITE_SECONDS
        try:
            return self._http.build_request(
                route.method,
                path,
                params=query,
                content=content,
                headers={"Content-Type": kind},
                timeout=_timeout(seconds),
            )
        except httpx.InvalidURL:
            raise UserError("the request is too long. Name fewer runs or filters.") from None

    def _items(self, route: Route, request: httpx.Request) -> Iterator[Any]:
        with self._answer_to(request) as response:
            # Not iter_lines, which also breaks at the separators that Unicode has.
            rest = b""
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    if line.startswith(_ERROR_LINE):
                        error = json.loads(line)
                        raise self._error(error["status"], error["error"])
                    yield self._parsed(route, line)

    def _parsed(self, route: Route, content: bytes) -> Any:
        try:
            # A later server may say more.
            return _adapter(route.answer_type).validate_json(content, extra="ignore")
        except ValidationError:
            raise self._error(200, None) from None

    @contextmanager
    def _answer_to(self, request: httpx.Request) -> Iterator[httpx.Response]:
        try:
            response = self._http.send(request, stream=True)
            try:
                if not response.is_success:
                    response.read()
                    raise self._error(response.status_code, _message_in(response))
                yield response
            finally:
                response.close()
        except httpx.HTTPError as error:
            raise ServiceError(
                f"the farm at {self.url} cannot be reached: {str(error).rstrip('.') or 'no answer'}"
            ) from None

    def _error(self, status: int, message: str | None) -> Exception:
        if status >= 500 or status in (408, 429):
            return ServiceError(message or f"the farm at {self.url} answered with status {status}")
        if message is None:
            return UserError(
                f"{self.url} gave an answer (status {status}) that this farm cannot read. "
                "Check that FARM_URL is the address of `farm serve`, and that both have the same version."
            )
        if status == 401 and not self._has_token:
            return ForbiddenError(
                f"the farm at {self.url} needs a token for this. Set FARM_TOKEN to one from `farm token add`."
            )
        return ForbiddenError(message) if status in (401, 403) else UserError(message)


def _checked(text: str) -> str:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.userinfo or url.query:
            raise UserError("FARM_URL may hold no login and no query. The token goes in FARM_TOKEN.")
        if url.scheme in ("http", "https") and url.host:
            return str(url.copy_with(fragment=None)).rstrip("/")
    raise UserError("FARM_URL should look like http://HOST:8420 or https://HOST/farm.")


def _plain(route: Route, name: str, value: Any) -> Any:
    adapter = _adapter(route.signature.parameters[name].annotation)
    try:
        return json.loads(adapter.dump_json(value))
    except ValueError:
        raise UserError(f"the {name} holds text that is not UTF-8. Write it again.") from None


def _timeout(seconds: float) -> httpx.Timeout:
    return httpx.Timeout(seconds, connect=_CONNECT_SECONDS, write=_READ_SECONDS)


def _message_in(response: httpx.Response) -> str | None:
    with suppress(ValueError, KeyError, TypeError):
        return str(response.json()["error"])
    return None
