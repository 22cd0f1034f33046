"""Marks the requests that a client may make over HTTP. The server and the client both go by these marks."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, get_args, get_origin

from farm.model.access import Role
from farm.service import Requests

PREFIX = "/api/v1"
LARGEST_REQUEST = 1 << 20

Subject = TypeVar("Subject", bound=Requests)
Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Method = Literal["GET", "POST", "PUT", "DELETE"]
Place = Literal["path", "query", "json", "bytes"]


@dataclass(frozen=True)
class Route:
    method: Method
    path: str
    role: Role
    """The least that may ask."""
    most_bytes: int
    request: Callable[..., Any]

    @cached_property
    def signature(self) -> inspect.Signature:
        """Without `self`."""
        whole = inspect.signature(self.request)
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    @property
    def name(self) -> str:
        """As in `runs_cancel`."""
        return self.request.__qualname__.lower().replace("._", ".").replace(".", "_")

    @property
    def is_stream(self) -> bool:
        """Its answer is a line of JSON for each item."""
        return get_origin(self.signature.return_annotation) is Iterator

    @property
    def answer_type(self) -> Any:
        returned = self.signature.return_annotation
        return get_args(returned)[0] if self.is_stream else returned

    def place_of(self, name: str) -> Place:
        kinds = {each.name: each.annotation for each in self.signature.parameters.values()}
        if f"{{{name}}}" in self.path:
            return "path"
        if kinds[name] is bytes:
            return "bytes"
        return "query" if self.method in ("GET", "DELETE") or bytes in kinds.values() else "json"


def route(
    method: Method, path: str, role: Role = "read", most_bytes: int = LARGEST_REQUEST
) -> Callable[
    [Callable[Concatenate[Subject, Arguments], Answer]], Callable[Concatenate[Subject, Arguments], Answer]
]:
    """With FARM_URL set, a call of the request goes to the server, and its body runs there."""
    assert method == "GET" or role != "read", "a read token changes nothing"

    def mark(
        request: Callable[Concatenate[Subject, Arguments], Answer],
    ) -> Callable[Concatenate[Subject, Arguments], Answer]:
        described = Route(method, PREFIX + path, role, most_bytes, request)

        @wraps(request)
        def call(subject: Subject, /, *args: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
            if client := subject.client:
                answer: Answer = client.ask(described, described.signature.bind(*args, **keywords).arguments)
                return answer
            return request(subject, *args, **keywords)

        vars(call)["route"] = described
        return call

    return mark


def routes_of(subject: type[Requests]) -> list[Route]:
    return [each.route for each in vars(subject).values() if hasattr(each, "route")]
