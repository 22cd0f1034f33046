"""Every address. Each page has a twin under /api that gives the same view as JSON."""

from collections.abc import Callable
from typing import Annotated, Any, Protocol

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)

from farm.artifacts.collected import collected_file
from farm.config.settings import load_settings
from farm.model.errors import UserError
from farm.model.result import SCHEMA
from farm.report.logs import plain_text
from farm.web.links import PageLinks
from farm.web.rendering import render, static_text
from farm.web.views import Views

_STATIC = {"farm.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}


class View(Protocol):
    def as_json(self) -> dict[str, Any]: ...


def routes(views: Views) -> APIRouter:
    router = APIRouter()

    def add(
        path: str,
        template: str,
        section: str,
        find: Callable[..., View],
        for_page: Callable[..., View] | None = None,
    ) -> None:
        """`find`'s parameters are those of the address. `for_page` may leave parts of the page for later."""

        def as_page(request: Request, view: Annotated[Any, Depends(for_page or find)]) -> Response:
            return page(request, template, section, view=view, live=True)

        def as_json(view: Annotated[Any, Depends(find)]) -> Response:
            return JSONResponse({"schema": SCHEMA, **view.as_json()})

        twin = "/api/fleet" if path == "/" else f"/api{path}"
        router.add_api_route(path, as_page, methods=["GET", "HEAD"], include_in_schema=False)
        router.add_api_route(twin, as_json, name=find.__name__)
        router.add_api_route(twin, as_json, methods=["HEAD"], include_in_schema=False)

    add("/", "fleet.html", "Fleet", views.fleet)
    add("/runs", "runs.html", "Runs", views.runs)
    add("/runs/{run}", "run.html", "Runs", views.run, views.run_page)
    add("/tasks/{task}", "attempt.html", "Runs", views.task)
    add("/attempts/{attempt}", "attempt.html", "Runs", views.attempt)
    add("/trends", "trends.html", "Trends", views.trends)

    @router.get("/matrix", include_in_schema=False)
    def ticked_runs(run: Annotated[list[str] | None, Query()] = None) -> Response:
        """Where the form in the list of runs leads."""
        if not any(run or ()):
            raise HTTPException(400, "No run is ticked. Go back, and tick the runs to show as one matrix.")
        oldest_first = sorted(filter(None, run or ()), key=lambda name: (len(name), name))
        return RedirectResponse(PageLinks("/matrix").run(",".join(oldest_first)), 303)

    @router.get("/api/attempts/{attempt}/log")
    def log(attempt: str) -> Response:
        shown = views.attempt(attempt).shown
        if shown is None or shown.evidence is None:
            raise UserError(f"{attempt} has no log: it is still running, was lost, or `farm gc` removed it.")
        return PlainTextResponse("".join(plain_text(shown.evidence)))

    @router.get("/api/attempts/{attempt}/files/{name:path}")
    def collected(attempt: str, name: str) -> Response:
        shown = views.attempt(attempt).shown
        files = {each.name: each for each in shown.evidence.collected} if shown and shown.evidence else {}
        if name not in files:
            raise UserError(f"{attempt} collected no such file, or `farm gc` removed it.")
        # Always a download: a page that an engine wrote must not run as one of the dashboard's.
        path = collected_file(files[name], load_settings())
        return FileResponse(path, media_type="application/octet-stream", filename=name.rpartition("/")[2])

    @router.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in _STATIC:
            raise HTTPException(404)
        return Response(static_text(name), media_type=_STATIC[name])

    return router


def page(
    request: Request, template: str, section: str | None, status: int = 200, **values: object
) -> Response:
    return HTMLResponse(
        render(template, links=PageLinks(request.url.path), section=section, **values), status
    )
