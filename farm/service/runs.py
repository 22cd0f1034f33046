"""Finding, following, cancelling, resuming and deleting runs. One is named by its id, `last` or `mine`."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Annotated

from pydantic import Field

from farm.model.errors import ForbiddenError, ServiceError, UserError
from farm.model.ids import read_id, show_id
from farm.model.provenance import read_label_filter
from farm.model.result import Result, Run, RunState
from farm.model.verdict import Verdict
from farm.report.activity import Activity, News, read_news
from farm.report.outcome import read_run, with_outcomes
from farm.service import Requests
from farm.service.routes import route
from farm.store import bisections, results, runs, tasks
from farm.store.database import Transaction
from farm.store.runs import RunRecord

_FOLLOW_PERIOD = 0.3

_Id = Annotated[int, Field(ge=0, lt=2**62)]


class Runs(Requests):
    def id_of(self, run: str) -> str:
        found = self.ids_of([run])
        if len(found) > 1:
            raise UserError(f"'{run}' names several runs. Name one.")
        return found[0]

    @route("GET", "/run-ids")
    def ids_of(self, names: Sequence[str] = ()) -> list[str]:
        """A name may stand for several, as `r1,r3` and `r1..r5` do."""
        names = [self._with_mine(name) for name in names]
        with self._database.read() as tx:
            return list(dict.fromkeys(show_id("run", run) for name in names for run in runs.listed(tx, name)))

    @route("GET", "/runs/{run}")
    def get(self, run: str) -> Run:
        with self._database.read() as tx:
            return read_run(tx, self._named(tx, run))

    @route("GET", "/runs/{run}/job")
    def job_text(self, run: str) -> str | None:
        with self._database.read() as tx:
            return runs.job_text(tx, self._named(tx, run).id)

    @route("GET", "/runs/{run}/state")
    def state(self, run: str) -> RunState:
        """Far quicker than the whole run."""
        with self._database.read() as tx:
            record = self._named(tx, run)
            return runs.states(tx, [record])[record.id]

    def link(self, run_id: str) -> str | None:
        """To its page, where the server's address is known."""
        return f"{self.client.url}/runs/{run_id}" if self.client else None

    @route("GET", "/runs")
    def newest(
        self,
        *,
        limit: Annotated[int, Field(ge=1, lt=2**31)] = 20,
        name: str | None = None,
        labels: Sequence[str] = (),
    ) -> list[Run]:
        """Each of `labels` is NAME=PATTERN."""
        with self._database.read() as tx:
            records = runs.newest(tx, limit=limit, name=name, labels=read_label_filter(labels))
        if self._caller.may("submit") and any(each.worker and each.ended_at is None for each in records):
            from workers.submits import release_dead_submits

            release_dead_submits(self._database)
        with self._database.read() as tx:
            return with_outcomes(tx, runs.summaries(tx, records))

    @route("GET", "/runs/{run}/results")
    def results(self, run: str) -> Iterator[Result]:
        return results.of_run(self._database, read_id("run", self.id_of(run)))

    @route("POST", "/runs/{run}/cancel", "submit")
    def cancel(self, run: str) -> None:
        with self._database.write() as tx:
            record = self._own(tx, run, "cancel")
            if record.ended_at is None:
                runs.cancel(tx, record.id)
                self._leave_to_scheduler(tx, record)
                tx.wakes_scheduler = True

    @route("POST", "/runs/{run}/resume", "submit")
    def resume(self, run: str) -> int:
        """Puts its lost and cancelled tasks back in line. Answers with their number."""
        with self._database.write() as tx:
            record = self._own(tx, run, "resume")
            if record.import_hash:
                raise UserError(f"{show_id('run', record.id)} was imported, so there is nothing to run.")
            search = bisections.find(tx, record.id)
            if search and self._caller.by_token:
                raise UserError(
                    f"{show_id('run', record.id)} is a bisection, whose builds the server does not make. "
                    "Resume it on a host with the store."
                )
            revived = tasks.revive(tx, record.id, (Verdict.LOST, Verdict.CANCELLED))
            if search and search.conclusion is None:
                bisections.save(tx, record.id, search.model_copy(update={"host": socket.gethostname()}))
                bisections.set_finished(tx, record.id, finished=False)
            if revived or (search and search.conclusion is None):
                runs.reopen(tx, record.id)
            if revived or record.ended_at is None:
                self._leave_to_scheduler(tx, record)
        return revived

    @route("DELETE", "/runs", "submit")
    def delete(self, names: Sequence[str]) -> None:
        """With their results, logs and alerts: all of these runs, or none."""
        with self._database.write() as tx:
            records = [self._own(tx, name, "delete") for name in names]
            for record in records:
                if record.ended_at is None:
                    name = show_id("run", record.id)
                    advice = (
                        f"It is cancelled: wait for it with `farm watch {name}`."
                        if record.cancelled
                        else f"Stop it first, with `farm cancel {name}`."
                    )
                    raise UserError(f"{name} has not ended. {advice}")
                runs.remove(tx, record.id)

    def wait(self, run: str, on_step: Callable[[], None] = lambda: None) -> Run:
        """On the embedded store, this call is what runs it."""
        self._service.start_logging()
        run = self.id_of(run)
        with ExitStack() as stack:
            advance = self._drive(run, stack) if not self.client and self.is_bisection(run) else lambda: None
            for _ in self._attend(run, stack) if self.runs_here else self._follow(run):
                with suppress(ServiceError):  # Either may miss a beat.
                    on_step()
                    advance()
        return self.get(run)

    @property
    def runs_here(self) -> bool:
        """Whether it is the process that waits for a run that runs its tasks."""
        return not (self.client or self._settings.is_fleet)

    def detach(self, run_id: str) -> None:
        """Has the run go on while nobody waits for it."""
        if self.runs_here or (not self.client and self.is_bisection(run_id)):
            from workers.submits import attend_in_background

            attend_in_background(run_id, self._settings)

    def activity(self, run_id: str) -> Activity:
        return Activity(lambda after, also: self._news(run_id, after, also))

    @route("GET", "/runs/{run}/activity")
    def _news(self, run: str, after: _Id | None = None, also: Sequence[_Id] = ()) -> News:
        """The phases of the attempts after one, and of some others. With no `after`, of those under way."""
        with self._database.read() as tx:
            return read_news(tx, read_id("run", run), after, also)

    @route("GET", "/runs/{run}/is-bisection")
    def is_bisection(self, run: str) -> bool:
        with self._database.read() as tx:
            return bisections.find(tx, self._named(tx, run).id) is not None

    def _named(self, tx: Transaction, run: str) -> RunRecord:
        return (
            runs.get(tx, runs.newest_of(tx, self._caller))
            if run.strip().lower() == "mine"
            else runs.named(tx, run)
        )

    def _own(self, tx: Transaction, run: str, verb: str) -> RunRecord:
        record = self._named(tx, run)
        if not self._caller.owns(record.provenance):
            raise ForbiddenError(
                f"{show_id('run', record.id)} was not submitted with the token {self._caller.name}, "
                f"so only an admin can {verb} it."
            )
        return record

    def _leave_to_scheduler(self, tx: Transaction, record: RunRecord) -> None:
        if self._caller.by_token and not self._settings.is_fleet:
            runs.leave_to_scheduler(tx, record.id)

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
        told = None
        while True:
            try:
                state = self.state(run)
            except ServiceError as error:
                trouble: str | None = f"{error}. Still waiting."
            else:
                yield
                if state in ("done", "cancelled"):
                    return
                is_left = self.client and state == "interrupted"
                trouble = (
                    f"nothing runs {run} just now. It needs `farm scheduler` on the server."
                    if is_left
                    else None
                )
            if trouble and not told:
                self._warn(trouble)
            told = trouble
            time.sleep(_FOLLOW_PERIOD)
