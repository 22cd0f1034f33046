"""From an address to its view. A method's parameters are those of the address."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fastapi import Depends

from farm.model.errors import UserError
from farm.model.ids import read_id, show_id
from farm.report.history import Series
from farm.store import results, runs
from farm.store.database import Database
from farm.web.alerts_view import open_alerts
from farm.web.attempt_view import AttemptView, attempt_view
from farm.web.fleet_view import FleetView, RunsView, fleet_view, runs_view
from farm.web.kept_outcomes import KeptOutcomes
from farm.web.kept_overviews import KeptOverviews, stamp_of
from farm.web.parameters import AlertsPageNumber, Labels, PageNumber, Wait
from farm.web.run_overview import NO_OVERVIEW
from farm.web.run_view import Lag, Narrowing, RunView, run_view
from farm.web.shown_runs import MOST_READ_AT_ONCE, read_again, shown_runs
from farm.web.trends_view import TrendsView, lasting_series, trends_view
from farm.web.view_cache import ViewCache


class Views:
    def __init__(self, store: Callable[[], Database]) -> None:
        self._store = store
        self._overviews = KeptOverviews()
        self._outcomes = KeptOutcomes()
        self._series = ViewCache[list[Series]]()

    def fleet(self) -> FleetView:
        database = self._store()
        with database.read() as tx:
            return fleet_view(tx, self._outcomes, is_fleet=not database.is_sqlite)

    def runs(self, page: PageNumber, labels: Labels) -> RunsView:
        with self._store().read() as tx:
            return runs_view(tx, self._outcomes, page, labels)

    def run(self, run: str, narrowing: Annotated[Narrowing, Depends()], page: PageNumber) -> RunView:
        return self.run_page(run, narrowing, page, wait=True)

    def run_page(
        self, run: str, narrowing: Annotated[Narrowing, Depends()], page: PageNumber, wait: Wait
    ) -> RunView:
        """Unless told to wait, a large run's page makes do with the overview at hand, or with none."""
        database, columns = self._store(), narrowing.columns
        with database.read() as tx:
            shown = shown_runs(tx, run)
            stamp = stamp_of(tx, shown)
        kept = self._overviews.at_hand(shown, columns, stamp)
        may_serve = kept is not None and (shown.whole.ended_at is None or kept.stamp == stamp)
        if not shown.is_large:
            kept = self._overviews.get(database, shown, columns, stamp, may_lag=False)
        elif wait or (narrowing.needs_overview and not may_serve):
            kept = self._overviews.get(database, shown, columns, stamp, may_lag=shown.whole.ended_at is None)
            with database.read() as tx:  # That may have taken long, and the counts must be current.
                shown = read_again(tx, shown)
                stamp = stamp_of(tx, shown)
        lag = Lag(kept.at, kept.finished) if kept and kept.stamp != stamp else None
        with database.read() as tx:
            # One run's current overview has its outcome.
            if not shown.is_one or kept is None or lag:
                most_read = None if wait else MOST_READ_AT_ONCE
                shown = replace(shown, each=self._outcomes.onto(tx, shown.each, most_read=most_read))
            return run_view(tx, shown, kept.overview if kept else NO_OVERVIEW, lag, narrowing, page)

    def task(self, task: str) -> AttemptView:
        with self._store().read() as tx:
            return attempt_view(tx, show_id("task", read_id("task", task)))

    def attempt(self, attempt: str) -> AttemptView:
        with self._store().read() as tx:
            return attempt_view(tx, show_id("attempt", read_id("attempt", attempt)))

    def trends(self, page: PageNumber, alerts_page: AlertsPageNumber, job: str | None = None) -> TrendsView:
        database = self._store()
        try:
            every = self._lasting_series(database)
        except UserError:  # A run was deleted while its series were read.
            every = self._lasting_series(database)
        with database.read() as tx:
            return trends_view(every, open_alerts(tx, every), job or None, page, alerts_page)

    def _lasting_series(self, database: Database) -> list[Series]:
        with database.read() as tx:
            existing = {show_id("run", run) for run in results.run_names(tx)}
            stamp = existing, runs.unfinished(tx)
        return self._series.get(
            None,
            stamp,
            lambda: lasting_series(database),
            may_show=lambda kept: all(point.run in existing for series in kept for point in series.points),
        )
