"""Sends a step's requests to a server, so many at a time, and notes when each token arrives."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from farm.model.serving import Exchange, Requests, Traffic

# After a blank, each is one token in every common vocabulary.
_WORDS = """
the of and to in is that it for on was with as he be at by this had not are but from or have an they
which one you were her all she there would their we him been has when who will more no if out so said
what up its about into than them can only other new some time
""".split()  # noqa: SIM905
_TICK = 0.02
_ROUND_TRIPS = 3
_TOLD = ("usage", "timings", "prompt_token_ids")
_LONGEST_ERROR = 300


class _RefusedError(Exception):
    """The server answered, but not with what was asked for."""


@dataclass
class Answered:
    traffic: Traffic
    text: str
    """The last answer."""
    is_whole: bool
    """It was neither stopped nor out of time."""


def fresh_prompt(words: int) -> str:
    """Unlike any before it, so that no cache has it."""
    return " ".join(random.choices(_WORDS, k=words))


def send(requests: Requests, url: str, ready: str, timeout: float, stop: Callable[[], bool]) -> Answered:
    return asyncio.run(_Client(requests, url, ready).run(timeout, stop))


@dataclass
class _Client:
    requests: Requests
    url: str
    ready: str
    exchanges: list[Exchange] = field(default_factory=list)
    lags: list[float] = field(default_factory=list)
    text: str = ""
    round_trip: float = 0
    began: tuple[float, float] = (0, 0)
    ended: tuple[float, float] = (0, 0)

    async def run(self, timeout: float, stop: Callable[[], bool]) -> Answered:
        deadline, work = time.monotonic() + timeout, asyncio.create_task(self._work())
        while not (work.done() or stop() or (before := time.monotonic()) > deadline):
            await asyncio.sleep(_TICK)
            self.lags.append(time.monotonic() - before - _TICK)
        is_whole = not work.cancel()
        with suppress(asyncio.CancelledError):
            await work
        seconds, cpu = (max(end - start, 1e-9) for start, end in zip(self.began, self.ended, strict=True))
        traffic = Traffic(
            exchanges=tuple(self.exchanges),
            seconds=seconds,
            round_trip=self.round_trip,
            client_load=min(max(cpu, sum(self.lags)) / seconds, 1),
            # An event is the likelier to fall into a stall the longer that is, and then waits for half of it.
            client_lag=sum(lag * lag / 2 for lag in self.lags) / seconds,
        )
        return Answered(traffic, self.text, is_whole)

    async def _work(self) -> None:
        # A connection for each request: a pool's search of itself would grow with the concurrency.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        async with httpx.AsyncClient(
            base_url=self.url, limits=limits, timeout=None, trust_env=False, verify=False
        ) as http:
            given = {**await self._model(http), **self.requests.body}
            body = {key: value for key, value in given.items() if value is not None}
            if self.requests.prompt_words:
                await self._exchange(http, body | {"max_tokens": 2})
                with suppress(httpx.HTTPError):
                    self.round_trip = min([await self._timed_round_trip(http) for _ in range(_ROUND_TRIPS)])
            turns = iter(range(self.requests.count))
            self.began = _clocks()
            self.lags.clear()
            try:
                await asyncio.gather(
                    *(self._ask(http, body, turns) for _ in range(self.requests.concurrency))
                )
            finally:
                self.ended = _clocks()

    async def _model(self, http: httpx.AsyncClient) -> dict[str, Any]:
        if "model" not in self.requests.body:
            with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
                return {"model": (await http.get("/v1/models")).json()["data"][0]["id"]}
        return {}

    async def _timed_round_trip(self, http: httpx.AsyncClient) -> float:
        sent = time.perf_counter()
        await http.get(self.ready)
        return time.perf_counter() - sent

    async def _ask(self, http: httpx.AsyncClient, body: dict[str, Any], turns: Iterator[int]) -> None:
        for _ in turns:
            self.exchanges.append(await self._exchange(http, body))

    async def _exchange(self, http: httpx.AsyncClient, body: dict[str, Any]) -> Exchange:
        if words := self.requests.prompt_words:
            body = {"prompt": fresh_prompt(words), **body}
        request = http.build_request("POST", self.requests.path, json=body)
        times: list[float] = []
        told: dict[str, Any] = {}
        sent, reason, pieces = time.perf_counter(), None, []
        try:
            async for message in _messages(http, request):
                told |= {key: message[key] for key in _TOLD if message.get(key)}
                for choice in (message.get("choices") or [])[:1]:
                    times.append(time.perf_counter() - sent)
                    reason = choice.get("finish_reason") or reason
                    pieces.append(_text_of(choice))
            if reason is None:
                raise _RefusedError("the answer broke off before its `finish_reason`")
        except _RefusedError as error:
            return Exchange(error=str(error)[:_LONGEST_ERROR])
        except httpx.HTTPError as error:
            return Exchange(error=f"the connection failed ({type(error).__name__})")
        except (ValueError, AttributeError, TypeError, RecursionError):
            return Exchange(error="the answer is not in the form of OpenAI's API")
        self.text = "".join(pieces)
        return Exchange(
            first_token=times[0],
            last_token=times[-1],
            chunks=len(times),
            finish_reason=str(reason),
            told=told,
        )


async def _messages(http: httpx.AsyncClient, request: httpx.Request) -> AsyncIterator[dict[str, Any]]:
    """The events of a stream, or the one document of an answer that is none."""
    response = await http.send(request, stream=True)
    try:
        if not response.is_success:
            raise _RefusedError(
                f"HTTP {response.status_code}: {(await response.aread()).decode(errors='replace')}"
            )
        if "event-stream" not in response.headers.get("content-type", ""):
            yield _checked(await response.aread())
            return
        # Not `aiter_lines`, which also cuts at the line separators that a model's text may hold.
        rest = b""
        async for data in response.aiter_bytes():
            *lines, rest = (rest + data).split(b"\n")
            for name, _, event in (line.partition(b":") for line in lines):
                if name == b"error":
                    raise _RefusedError(event.decode(errors="replace").strip())
                if name == b"data" and event.strip() != b"[DONE]":
                    yield _checked(event)
    finally:
        await response.aclose()


def _checked(document: bytes) -> dict[str, Any]:
    message: dict[str, Any] = json.loads(document.decode(errors="replace"), parse_constant=lambda _: None)
    if message.get("error"):
        raise _RefusedError(json.dumps(message["error"], ensure_ascii=False))
    return message


def _text_of(choice: dict[str, Any]) -> str:
    """A model's thinking is part of its output, and may be all that fits the limit."""
    message = choice.get("message") or choice.get("delta") or {}
    thinking = message.get("reasoning_content") or message.get("reasoning")
    said = str(choice.get("text") or message.get("content") or "")
    return f"<think>{thinking}{'</think>' * bool(said)}{said}" if thinking else said


def _clocks() -> tuple[float, float]:
    return time.perf_counter(), time.thread_time()
