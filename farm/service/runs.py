"""Finding, following, cancelling and resuming runs. A run is named by its id, or by `last`."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from farm.model.errors import ServiceError, UserError
from farm.model.ids import read_id, show_id
from farm.model.result import Result, Run
from farm.model.verdict import Verdict
from farm.report.outcome import read_run, with_outcomes
from farm.service import Requests
from farm.store import bisections, results, runs, tasks

if TYPE_CHECKING:
    from farm.report.activity import Event

_FOLLOW_PERIOD = 0.3


class Runs(Requests):
    def id_of(self, run: str) -> str:
        with self._database.read() as tx:
            return show_id("run", runs.named(tx, run).id)

    def ids_of(self, names: Sequence[str]) -> list[str]:
        """A name may stand for several, as `r1,r3` and `r1..r5` do."""
        with self._database.read() as tx:
            return list(dict.fromkeys(show_id("run", run) for name in names for run in runs.listed(tx, name)))

    def get(self, run: str) -> Run:
        with self._database.read() as tx:
            return read_run(tx, runs.named(tx, run))

    def newest(self, *, limit: int, name: str | None) -> list[Run]:
        with self._database.read() as tx:
            records = runs.newest(tx, limit=limit, name=name)
        if any(each.worker and each.ended_at is None for each in records):
            from workers.submits import release_dead_submits

            release_dead_submits(self._database)
        with self._database.read() as tx:
            return with_outcomes(tx, runs.summaries(tx, records))

    def results(self, run: str) -> Iterator[Result]:
        return results.of_run(self._database, read_id("run", self.id_of(run)))

    def cancel(self, run: str) -> None:
        with self._database.write() as tx:
            record = runs.named(tx, run)
            if record.ended_at is None:
                runs.cancel(tx, record.id)
                tx.wake_scheduler()

    def resume(self, run: str) -> int:
        with self._database.write() as tx:
            record = runs.named(tx, run)
            if record.import_hash:
                raise UserError(f"{show_id('run', record.id)} was imported, so there is nothing to run.")
            revived = tasks.revive(tx, record.id, (Verdict.LOST, Verdict.CANCELLED))
            search = bisections.find(tx, record.id)
            if search and search.conclusion is None:
                bisections.save(tx, record.id, search.model_copy(update={"host": socket.gethostname()}))
                bisections.set_finished(tx, record.id, finished=False)
            if revived or (search and search.conclusion is None):
                runs.reopen(tx, record.id)
        return revived

    def wait(self, run: str, on_step: Callable[[], None] = lambda: None) -> Run:
        """In embedded mode, this call is what runs it."""
        self._service.start_logging()
        run = self.id_of(run)
        with ExitStack() as stack:
            advance = self._drive(run, stack) if self.is_bisection(run) else lambda: None
            for _ in self._follow(run) if self._settings.is_fleet else self._attend(run, stack):
                with suppress(ServiceError):  # Either may miss a beat.
                    on_step()
                    advance()
        return self.get(run)

    def detach(self, run_id: str) -> None:
        """Has the run go on while nobody waits for it."""
        from workers.submits import attend_in_background

        if not self._settings.is_fleet or self.is_bisection(run_id):
            attend_in_background(run_id, self._settings)

    def activity(self, run_id: str) -> Iterator[tuple[list["Event"], list["Event"]]]:
        """Endless. Each item is what has happened since the one before, and what is under way."""
        from farm.report.activity import Activity

        def news() -> tuple[list["Event"], list["Event"]]:
            with self._database.read() as tx:
                return activity.news(tx), list(activity.under_way.values())

        activity = Activity(read_id("run", run_id))
        with self._database.read() as tx:
            activity.skip_the_past(tx)
        return iter(news, None)  # Unlike a generator, this can be asked again after a ServiceError.

    def is_bisection(self, run_id: str) -> bool:
        with self._database.read() as tx:
            return bisections.find(tx, read_id("run", run_id)) is not None

    def _drive(self, run: str, stack: ExitStack) -> Callable[[], None]:
        from farm.service.attendant import Attendant

        attendant = Attendant(self._database, self._settings, run, self._notify)
        stack.enter_context(attendant.attending())
        return attendant.advance

    def _attend(self, run: str, stack: ExitStack) -> Iterator[None]:
        from workers.embedded import EmbeddedRunner

        runner = EmbeddedRunner(self._database, self._settings)
        stack.enter_context(runner.attending())
        return runner.steps(read_id("run", run))

    def _follow(self, run: str) -> Iterator[None]:
        reachable = True
        while True:
            try:
                with self._database.read() as tx:
                    has_ended = runs.get(tx, read_id("run", run)).ended_at is not None
            except ServiceError as error:
                if reachable:
                    self._warn(f"{error}. Still waiting.")
                reachable = False
            else:
                reachable = True
                yield
                if has_ended:
                    return
            time.sleep(_FOLLOW_PERIOD)
