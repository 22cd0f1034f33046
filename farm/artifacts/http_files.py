"""Reading over HTTP. A URL's credentials and query stay out of every message."""

import logging
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import TYPE_CHECKING, Any

from farm.artifacts.deadline import Deadline
from farm.artifacts.download import (
    MALFORMED,
    NETWORK_ADVICE,
    BrokenOffError,
    Partial,
    RateLimitError,
    RefusedError,
    RemoteFile,
    UnreachableError,
    public_url,
)
from farm.artifacts.files import read_small
from farm.model.errors import UserError

if TYPE_CHECKING:
    import ssl

    import httpx

_REFUSAL_ADVICE = "Check the address and its credentials."


def http_file(
    url: str,
    sha256: str | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    pinned: bool = False,
    advice: str = _REFUSAL_ADVICE,
) -> RemoteFile:
    def receive(partial: Partial) -> None:
        asked = {**(headers or {}), "Accept-Encoding": "identity", **_range(partial, bool(sha256))}
        with request(url, asked, partial.deadline, advice) as response:
            _receive(response, partial)

    return RemoteFile(url, public_url(url), receive, sha256, pinned)


@contextmanager
def request(
    url: str, headers: Mapping[str, str], deadline: Deadline, advice: str
) -> Iterator["httpx.Response"]:
    """A streamed GET, which has succeeded or found its range unsatisfiable. `advice` follows a refusal."""
    import httpx

    # httpx logs each whole URL.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    shown = public_url(url)
    timeout = httpx.Timeout(300, connect=min(15, deadline.seconds_left + 0.1))
    trust = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    try:
        with (
            _hanging_up(deadline) as trace,
            httpx.Client(follow_redirects=True, timeout=timeout, verify=trust) as client,
            client.stream("GET", url, headers=headers, extensions={"trace": trace}) as response,
        ):
            answer = f"{shown} answered {response.status_code} {response.reason_phrase}"
            if response.is_server_error or response.status_code in (408, 429):
                seconds, message = _asked_pause(response.headers), f"{answer}. Try again later."
                limited = seconds is not None or response.status_code == 429
                raise RateLimitError(message, seconds) if limited else BrokenOffError(message)
            if not response.is_success and response.status_code != 416:
                raise RefusedError(f"{answer}. {advice}")
            yield response
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise UserError(MALFORMED) from None
    except (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError) as error:
        raise BrokenOffError(
            f"the download of {shown} broke off ({error}). Try again to resume it."
        ) from None
    except (httpx.HTTPError, ImportError) as error:  # A SOCKS proxy needs a package that may be missing.
        raise UnreachableError(f"cannot reach {shown} ({error}). {NETWORK_ADVICE}") from None
    # An answer that gives no length looks whole when farm hangs up on it.
    deadline.check(f"the download of {shown}")


@cache
def _certificates(*_variables: str | None) -> "ssl.SSLContext":
    """Loading them takes longer than fetching a small file."""
    import httpx

    return httpx.create_ssl_context()


@contextmanager
def _hanging_up(deadline: Deadline) -> Iterator[Callable[[str, dict[str, Any]], None]]:
    """A hook for httpx that cuts its connections at the deadline. Its timeouts start anew with each byte."""

    def hang_up(connection: socket.socket) -> None:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    def trace(event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete") and deadline.seconds_left < threading.TIMEOUT_MAX:
            # TLS takes the original over.
            connection = stack.enter_context(info["return_value"].get_extra_info("socket").dup())
            timer = threading.Timer(deadline.seconds_left, hang_up, [connection])
            timer.daemon = True
            stack.callback(timer.cancel)
            timer.start()

    with ExitStack() as stack:
        yield trace


def _asked_pause(headers: Mapping[str, str]) -> float | None:
    asked = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return float(asked)
    with suppress(ValueError, OverflowError):
        if then := parsedate_tz(asked):
            # By the server's own clock, since this host's may be wrong.
            now = parsedate_tz(headers.get("Date", ""))
            return max(0.0, mktime_tz(then) - (mktime_tz(now) if now else time.time()))
    if "RateLimit" in headers:
        from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

        if (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
            return limit.reset_in_seconds + 1
    return None


def _range(partial: Partial, verified: bool) -> dict[str, str]:
    """Resumes only where the halves of two versions cannot be joined unnoticed."""
    if not partial.size:
        return {}
    rest, version = {"Range": f"bytes={partial.size}-"}, read_small(partial.version) or ""
    if verified:
        return rest
    return rest | {"If-Range": version} if re.fullmatch(r"[!-~]([ -~]*[!-~])?", version) else {}


def _receive(response: "httpx.Response", partial: Partial) -> None:
    # Some servers send a range with the status 200.
    stated = re.match(r"bytes (\d+)-\d+/(\d+)?", response.headers.get("Content-Range", ""))
    start = int(stated[1]) if stated else partial.size if response.status_code == 206 else 0
    if response.status_code == 416 or start > partial.size:
        partial.cut(0)
        raise BrokenOffError(f"the server would not resume {partial.name}. Try again.")
    partial.cut(start)
    tag = response.headers.get("ETag", "")
    strong = tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified", "")
    partial.version.write_text(strong, encoding="utf-8")
    length = response.headers.get("Content-Length")
    partial.append(response.iter_bytes(), start + int(length) if length else None)
    if stated and stated[2] and partial.size < int(stated[2]):
        raise BrokenOffError(f"the server sent only a part of {partial.name}. Try again to resume it.")
