"""A server with OpenAI's API on a device, the requests that a worker sends it, and how they went."""

from pydantic import JsonValue

from farm.model.values import Frozen

POINT_PARAMETERS = ("prompt_tokens", "decode_tokens", "concurrency", "requests")
"""Those of a `serving` task that only its client acts on, so that one start of the server does for all."""


class Listener(Frozen):
    """Where a background step serves, on the device's loopback."""

    port: int
    ready: str | None = None
    """The path that gives 200 once it takes requests. By default `/health`, or else `/v1/models`."""


class Requests(Frozen):
    """A body with no `model` gets the first that the server lists."""

    path: str
    body: dict[str, JsonValue]
    count: int = 1
    concurrency: int = 1
    prompt_words: int | None = None
    """Each request then gets a `prompt` of its own, and an uncounted one goes first."""


class Exchange(Frozen):
    """One request. Times are seconds since it was sent."""

    error: str | None = None
    first_token: float | None = None
    last_token: float | None = None
    chunks: int = 0
    finish_reason: str | None = None
    told: dict[str, JsonValue] = {}
    """The answer's `usage`, `timings` and `prompt_token_ids`, as they came."""

    def figure(self, *path: str) -> float | None:
        value: JsonValue = self.told
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, int | float) and 0 <= value < 1e15 else None

    @property
    def tokens(self) -> float | None:
        """Never the chunks, which may hold several tokens or none."""
        return self.figure("usage", "completion_tokens")

    @property
    def seconds_per_token(self) -> float | None:
        if self.first_token is None or self.last_token is None or (self.tokens or 0) < 2:
            return None
        return (self.last_token - self.first_token) / ((self.tokens or 0) - 1)


class Traffic(Frozen):
    exchanges: tuple[Exchange, ...]
    seconds: float
    round_trip: float = 0
    """Of a request that costs the idle server nothing, on a new connection."""
    client_load: float = 0
    """The share of the time in which the client was at work, or was kept from it."""
    client_lag: float = 0
    """How late, on average, the client noticed an event."""

    @property
    def answered(self) -> list[Exchange]:
        return [each for each in self.exchanges if each.error is None]
