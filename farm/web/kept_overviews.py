"""Which overview a run's page gets: the current one, an earlier one that says so, or none yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from farm.model.bisection import Bisection
from farm.model.verdict import Verdict
from farm.store import attempts, bisections, listing, runs
from farm.store.database import Database, Transaction
from farm.web.run_overview import Overview, overview_of
from farm.web.shown_runs import ShownRuns
from farm.web.view_cache import ViewCache


@dataclass(frozen=True)
class Stamp:
    """It is quick to read, and changes whenever an overview would."""

    revised_at: Sequence[float | None]
    ended_at: Sequence[float | None]
    verdicts: Mapping[Verdict, int]
    """Those that the outcome starts from, which are read a moment before `counts`."""
    counts: Mapping[str, int]
    newest_attempts: Sequence[int]
    searches: Sequence[Bisection | None]


def stamp_of(tx: Transaction, shown: ShownRuns) -> Stamp:
    return Stamp(
        [runs.revised_at(tx, run) for run in shown.numbers],
        [run.ended_at for run in shown.each],
        shown.whole.verdicts,
        listing.counts(tx, listing.Listing(shown.numbers)),
        [attempts.newest_of_run(tx, run) for run in shown.numbers],
        [bisections.find(tx, run) for run in shown.numbers],
    )


@dataclass(frozen=True)
class Kept:
    overview: Overview
    stamp: Stamp
    at: float
    finished: int
    """How many tasks had ended by then."""

    def holds_under(self, stamp: Stamp) -> bool:
        """It may lack the latest results, but none of its own has been judged anew."""
        return self.stamp.revised_at == stamp.revised_at


class KeptOverviews:
    def __init__(self) -> None:
        self._cache = ViewCache[Kept]()

    def at_hand(self, shown: ShownRuns, columns: str | None, stamp: Stamp) -> Kept | None:
        """It never waits."""
        kept = self._cache.peek(self._key(shown, columns))
        return kept if kept and kept.holds_under(stamp) else None

    def get(
        self, database: Database, shown: ShownRuns, columns: str | None, stamp: Stamp, *, may_lag: bool
    ) -> Kept:
        def under(axis: str | None) -> Kept:
            def make() -> Kept:
                with database.read() as tx:
                    now = tx.now
                return Kept(overview_of(database, shown, axis), stamp, now, shown.whole.finished)

            return self._cache.get(
                (shown.ids, axis),
                stamp,
                make,
                lambda kept: kept.holds_under(stamp) if may_lag else kept.stamp == stamp,
            )

        axis = self._key(shown, columns)[1]
        kept = under(axis)
        matrix = kept.overview.matrix
        # The usual columns can change as results arrive.
        return under(columns) if axis != columns and not (matrix and matrix.column_axis == columns) else kept

    def _key(self, shown: ShownRuns, columns: str | None) -> tuple[Sequence[str], str | None]:
        """A cell's link names the columns even if they are the usual ones, which need no second overview."""
        usual = self._cache.peek((shown.ids, None))
        matrix = usual.overview.matrix if usual and shown.is_large else None
        return shown.ids, None if matrix and matrix.column_axis == columns else columns
