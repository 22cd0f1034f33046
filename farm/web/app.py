"""The dashboard and the JSON API as one application."""

from collections.abc import Callable
from functools import partial

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from farm.model.access import TOKEN_PREFIX, Token
from farm.model.errors import FarmError, ForbiddenError, ServiceError, UserError
from farm.model.result import SCHEMA
from farm.report.metrics import StoreCollector
from farm.store import tokens
from farm.store.database import Database
from farm.web.access import Guard
from farm.web.routes import page, routes
from farm.web.views import Views

_HEADINGS = {400: "Bad address", 404: "Not found", 405: "Read-only", 503: "The store cannot be reached"}


def create_app(
    store: Callable[[], Database], *, token: str | None = None, is_public: bool = False
) -> FastAPI:
    """`store` is asked for each request, so that the dashboard can start before its store does."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(openapi_url=None, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.middleware("http")(Guard(token, partial(_find_token, store), is_public=is_public))
    app.include_router(routes(Views(partial(opened, store))))
    app.get("/metrics")(lambda: _metrics(opened(store)))
    for kind in (FarmError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


def opened(store: Callable[[], Database]) -> Database:
    """A store that needs an upgrade is as unusable as one that is down, and no fault of the address."""
    try:
        return store()
    except UserError as error:
        raise ServiceError(str(error)) from None


def _find_token(store: Callable[[], Database], secret: str) -> Token | None:
    if not secret.startswith(TOKEN_PREFIX):
        return None
    with opened(store).read() as tx:
        return tokens.find(tx, secret)


def _metrics(database: Database) -> Response:
    registry = CollectorRegistry()
    registry.register(StoreCollector(database))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


def _explain(request: Request, error: Exception) -> Response:
    status, message = _status_and_message(error, request.method)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"schema": SCHEMA, "error": message}, status, getattr(error, "headers", None))
    # A wall screen may be waiting for its first run.
    live = status == 503 or request.url.path == "/runs/last"
    heading = _HEADINGS.get(status, "Error")
    return page(request, "error.html", None, status, live=live, heading=heading, message=message, code=status)


def _status_and_message(error: Exception, method: str) -> tuple[int, str]:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return 400, f"{'.'.join(map(str, problem['loc'][1:] or problem['loc']))}: {problem['msg']}."
    if isinstance(error, HTTPException):
        return error.status_code, "There is no such page." if error.status_code == 404 else error.detail
    return status_of(error, method), str(error)


def status_of(error: Exception, method: str) -> int:
    if isinstance(error, ServiceError | ForbiddenError):
        return 503 if isinstance(error, ServiceError) else 403
    return 404 if method in ("GET", "HEAD") else 400
