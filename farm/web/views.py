"""From an address to its view. A method's parameters are those of the address."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Query

from farm.model.ids import read_id, show_id
from farm.report.history import Series
from farm.store import alerts, runs
from farm.store.database import Database
from farm.web.attempt_view import AttemptView, attempt_view
from farm.web.fleet_view import FleetView, RunsView, fleet_view, runs_view
from farm.web.run_overview import Overview, overview_of
from farm.web.run_view import Narrowing, RunView, run_view
from farm.web.trends_view import TrendsView, lasting_series, trends_view
from farm.web.view_cache import KeptOutcomes, ViewCache, stamp_of

PageNumber = Annotated[int, Query(ge=1)]


class Views:
    def __init__(self, store: Callable[[], Database]) -> None:
        self._store = store
        self._overviews = ViewCache[Overview]()
        self._outcomes = KeptOutcomes()
        self._series = ViewCache[list[Series]]()

    def fleet(self) -> FleetView:
        database = self._store()
        with database.read() as tx:
            return fleet_view(tx, self._outcomes, is_fleet=not database.is_sqlite)

    def runs(self, page: PageNumber = 1) -> RunsView:
        with self._store().read() as tx:
            return runs_view(tx, self._outcomes, page)

    def run(self, run: str, narrowing: Annotated[Narrowing, Depends()], page: PageNumber = 1) -> RunView:
        database, columns = self._store(), narrowing.columns
        with database.read() as tx:
            found = runs.summaries(tx, [runs.named(tx, run)])[0]
            stamp = stamp_of(tx, found)
        overview = self._overviews.get(
            (found.id, columns), stamp, lambda: overview_of(database, found, columns)
        )
        with database.read() as tx:
            return run_view(tx, found, overview, narrowing, page)

    def task(self, task: str) -> AttemptView:
        with self._store().read() as tx:
            return attempt_view(tx, show_id("task", read_id("task", task)))

    def attempt(self, attempt: str) -> AttemptView:
        with self._store().read() as tx:
            return attempt_view(tx, show_id("attempt", read_id("attempt", attempt)))

    def trends(self, job: str | None = None, page: PageNumber = 1) -> TrendsView:
        database = self._store()
        with database.read() as tx:
            stamp, open_alerts = (runs.newest(tx, limit=1), runs.unfinished(tx)), alerts.newest(tx)
        return trends_view(
            self._series.get(None, stamp, lambda: lasting_series(database)), open_alerts, job, page
        )
