"""What `farm serve` offers: the dashboard, and the requests that are marked as routes."""

import inspect
import json
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from functools import cache, partial
from importlib.metadata import version
from itertools import chain, islice
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Path, Query, Request
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, create_model
from starlette.responses import JSONResponse, Response, StreamingResponse

from farm.model.errors import FarmError
from farm.model.result import SCHEMA
from farm.model.values import FOR_A_CLIENT
from farm.service import Requests, Service
from farm.service.bisections import Bisections
from farm.service.devices import Devices
from farm.service.files import Files
from farm.service.history import History
from farm.service.jobs import Jobs
from farm.service.reports import Reports
from farm.service.routes import Route, routes_of
from farm.service.runs import Runs
from farm.service.schedules import Schedules
from farm.service.tokens import Tokens
from farm.web.access import require_role
from farm.web.app import create_app, opened, status_of

SUBJECTS = (Jobs, Files, Runs, Bisections, Reports, History, Devices, Schedules, Tokens)

_BODY = "body"
_PLACES: dict[str, Callable[[], object]] = {
    "path": Path,
    "query": Query,
    "bytes": partial(Body, media_type="application/octet-stream"),
}
_LINES = "application/x-ndjson"
_LINES_AT_ONCE = 200
_ABOUT = "Send a token as `Authorization: Bearer TOKEN`. Each route names the least role that may use it."

_adapter = cache(TypeAdapter)


def create_server(service: Service, *, is_public: bool = False) -> FastAPI:
    """`is_public` says that it listens beyond this computer."""
    app = create_app(lambda: service.database, token=service.settings.web_token, is_public=is_public)
    for subject in SUBJECTS:
        for route in routes_of(subject):
            _add(app, route, _endpoint(service, subject, route))
    described = cache(lambda: _openapi(app))
    for path in ("/openapi.json", "/api/openapi.json"):
        app.get(path, include_in_schema=False)(lambda: JSONResponse(described()))
    return app


def _add(app: FastAPI, route: Route, endpoint: Callable[..., Response]) -> None:
    class Guarded(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

            # FastAPI reads a whole body before it runs any dependency.
            async def guarded(request: Request) -> Response:
                require_role(request, route.role)
                _check_length(request, route.most_bytes)
                return await handle(request)

            return guarded

    answer = "A line of JSON for each item" if route.is_stream else "Its answer"
    app.router.add_api_route(
        route.path,
        endpoint,
        methods=[route.method],
        route_class_override=Guarded,
        name=route.name,
        operation_id=route.name,
        description=f"{inspect.getdoc(route.request) or ''}\n\nRole: {route.role}.".strip(),
        responses={200: {"description": answer, "model": route.answer_type}},
        openapi_extra={"x-role": route.role},
    )


def _endpoint(service: Service, subject: type[Requests], route: Route) -> Callable[..., Response]:
    def as_json(value: object) -> bytes:
        return _adapter(route.answer_type).dump_json(value, context=FOR_A_CLIENT)

    def endpoint(request: Request, **arguments: Any) -> Response:
        own = service.for_caller(request.state.caller, opened(lambda: service.database))
        body = dict(arguments.pop(_BODY, ()))
        answer = route.request(subject(own), **arguments, **body)
        if not route.is_stream:
            return Response(as_json(answer), media_type="application/json")
        # The first is read now, so that a refusal still gets its status.
        first = list(islice(answer, 1))
        return StreamingResponse(_lines(map(as_json, chain(first, answer))), media_type=_LINES)

    vars(endpoint)["__signature__"] = inspect.Signature(list(_parameters(route)))
    return endpoint


def _parameters(route: Route) -> Iterator[inspect.Parameter]:
    """Those of the request, each marked with where FastAPI finds it."""
    named = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    yield named("request", annotation=Request)
    in_body: dict[str, Any] = {}
    for name, each in route.signature.parameters.items():
        if (place := route.place_of(name)) == "json":
            in_body[name] = (each.annotation, ... if each.default is each.empty else each.default)
        else:
            yield named(name, default=each.default, annotation=Annotated[each.annotation, _PLACES[place]()])
    if in_body:
        model = create_model(route.name.title().replace("_", ""), __config__={"extra": "forbid"}, **in_body)
        is_needed = any(default is ... for _, default in in_body.values())
        yield named(_BODY, annotation=model, default=inspect.Parameter.empty if is_needed else model())


def _lines(items: Iterator[bytes]) -> Iterator[bytes]:
    try:
        while batch := list(islice(items, _LINES_AT_ONCE)):
            yield b"\n".join(batch) + b"\n"
    except FarmError as error:
        yield (
            json.dumps({"schema": SCHEMA, "error": str(error), "status": status_of(error, "GET")}).encode()
            + b"\n"
        )


def _check_length(request: Request, most_bytes: int) -> None:
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "a request must state its length in Content-Length.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise HTTPException(413, f"this request may have up to {most_bytes >> 20} MiB.")


def _openapi(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="farm", version=version("farm"), description=_ABOUT, routes=app.routes)
    error = {"type": "object", "properties": {"schema": {"type": "integer"}, "error": {"type": "string"}}}
    document["paths"] = {path: each for path, each in document["paths"].items() if path.startswith("/api/")}
    for operations in document["paths"].values():
        operations.pop("head", None)
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {
                "description": "An error",
                "content": {"application/json": {"schema": error}},
            }
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}]}
