"""Submit jobs, wait for them and read their results. docs/api.md describes it.

from farm.api import Farm

farm = Farm()
run = farm.wait(farm.submit("jobs/smollm.yaml"))
for result in farm.results(run.id):
    print(result.model, result.verdict, result.value("decode_tps"))
"""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from farm.config.settings import load_settings
from farm.model.errors import DeviceError, FarmError, ServiceError, UserError
from farm.model.ids import read_id, show_id
from farm.model.outcome import Outcome
from farm.model.result import Result, Run
from farm.model.verdict import Finding, Metric, Verdict

if TYPE_CHECKING:
    from farm.model.plan import Plan
    from farm.planning.job_file import JobFile
    from farm.store.database import Database

__all__ = [
    "DeviceError",
    "Farm",
    "FarmError",
    "Finding",
    "Metric",
    "Outcome",
    "Result",
    "Run",
    "ServiceError",
    "UserError",
    "Verdict",
]

_EMBEDDED_WAIT_FOR_DEVICE = 60
_FOLLOW_PERIOD = 0.3


class Farm:
    """The embedded store or the fleet, as the environment says. Messages for a person go to `notify`."""

    def __init__(
        self,
        *,
        inventory: str | os.PathLike[str] | None = None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.settings = load_settings(inventory=Path(inventory) if inventory else None)
        self._notify = notify

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "database" in self.__dict__:
            self.database.close()

    @cached_property
    def database(self) -> "Database":
        from farm.store.database import open_database

        return open_database(self.settings.store_url)

    def submit(
        self,
        job: str | os.PathLike[str],
        *,
        variables: Mapping[str, object] | None = None,
        devices: str | Collection[str] = (),
        priority: int | None = None,
        refresh: bool = False,
    ) -> str:
        """Fetches what the job needs and stores its run. Returns the run's id."""
        file = self.read(job, {name: str(value) for name, value in (variables or {}).items()})
        plan = self.plan(file, devices=[devices] if isinstance(devices, str) else devices, refresh=refresh)
        return self.enqueue(plan if priority is None else replace(plan, priority=priority))

    def wait(self, run: str | Run, *, on_step: Callable[[], None] = lambda: None) -> Run:
        """Returns when the run has ended. In embedded mode, this call is what runs it."""
        self.start_logging()
        run = self.run_id(run)
        with ExitStack() as stack:
            for _ in self._follow(run) if self.settings.is_fleet else self._attend(run, stack):
                with suppress(ServiceError):  # A report of progress may miss a beat.
                    on_step()
        return self.run(run)

    def cancel(self, run: str | Run) -> None:
        """Ends the tasks that wait, and has those that run stopped. `wait` tells when they have."""
        from farm.store import runs

        with self.database.write() as tx:
            record = runs.named(tx, _name(run))
            if record.ended_at is None:
                runs.cancel(tx, record.id)
                tx.wake_scheduler()

    def resume(self, run: str | Run) -> int:
        """Puts the run's `lost` and `cancelled` tasks back in line, for `wait`. Returns how many."""
        from farm.store import runs, tasks

        with self.database.write() as tx:
            record = runs.named(tx, _name(run))
            if record.import_hash:
                raise UserError(f"{show_id('run', record.id)} was imported, so there is nothing to run.")
            if revived := tasks.revive(tx, record.id, (Verdict.LOST, Verdict.CANCELLED)):
                runs.reopen(tx, record.id)
        return revived

    def run(self, run: str | Run) -> Run:
        """By its id, or `last`."""
        from farm.report.outcome import read_run
        from farm.store import runs

        with self.database.read() as tx:
            return read_run(tx, runs.named(tx, _name(run)))

    def runs(self, *, limit: int = 20, name: str | None = None) -> list[Run]:
        """The newest first."""
        from farm.report.outcome import with_outcomes
        from farm.store import runs

        with self.database.read() as tx:
            records = runs.newest(tx, limit=limit, name=name)
        if any(each.worker and each.ended_at is None for each in records):
            from workers.submits import release_dead_submits

            release_dead_submits(self.database)
        with self.database.read() as tx:
            return with_outcomes(tx, runs.summaries(tx, records))

    def results(self, run: str | Run) -> Iterator[Result]:
        """One for each task, in the job's order."""
        from farm.store import results

        return results.of_run(self.database, read_id("run", self.run_id(run)))

    # The rest serves the command line, and is private.

    def run_id(self, run: str | Run) -> str:
        from farm.store import runs

        with self.database.read() as tx:
            return show_id("run", runs.named(tx, _name(run)).id)

    def start_logging(self, default_level: str = "warning") -> None:
        import structlog

        from farm.logs import configure_logging

        if not structlog.is_configured():
            configure_logging(self.settings.log_level or default_level, self.settings.log_format)

    def read(self, job: str | os.PathLike[str], variables: Mapping[str, str] | None) -> "JobFile":
        from farm.config.document import Document
        from farm.planning.job_file import read_job

        return read_job(Document.load(Path(job), variables))

    def plan(
        self,
        file: "JobFile",
        *,
        devices: Collection[str] = (),
        refresh: bool = False,
        purpose: Literal["submit", "schedule", "fetch", "dry-run"] = "submit",
        within: float | None = None,
    ) -> "Plan":
        from farm.artifacts.cache import Cache
        from farm.artifacts.resolver import Resolver
        from farm.planning.planner import Request, plan_job
        from farm.planning.sharing import share_files
        from workers.devices.lookup import device_lookup

        self.start_logging()
        settings, embedded = self.settings, not self.settings.is_fleet
        refresh = purpose != "dry-run" and (refresh or file.job.refresh)
        deadline = None if within is None else time.monotonic() + within
        resolver = Resolver(Cache(settings.cache), self._notify, refresh=refresh, deadline=deadline)
        request = Request(
            devices,
            dry_run=purpose == "dry-run",
            needs_answer=embedded and purpose == "submit",
            fetches_all=purpose == "fetch",
            workers_variables=None if embedded else self._workers_variables(),
        )
        lookup = device_lookup(self.database, settings)
        plan = plan_job(file, request, lookup, resolver, lambda text: self._notify(f"warning: {text}"))
        if purpose in ("submit", "schedule"):
            share_files(plan, settings, self._notify)
        if embedded and purpose == "submit" and plan.wait_for_device is None:
            return replace(plan, wait_for_device=_EMBEDDED_WAIT_FOR_DEVICE)
        return plan

    def enqueue(self, plan: "Plan", *, schedule: str | None = None) -> str:
        from farm.store import runs

        worker = None if self.settings.is_fleet else runs.NOBODY
        with self.database.write() as tx:
            return show_id("run", runs.create(tx, plan, worker=worker, schedule=schedule))

    def _workers_variables(self) -> Collection[str]:
        from farm.store import workers

        with self.database.read() as tx:
            return workers.secret_names(tx)

    def _attend(self, run: str, stack: ExitStack) -> Iterator[None]:
        from workers.embedded import EmbeddedRunner

        runner = EmbeddedRunner(self.database, self.settings)
        stack.enter_context(runner.attending())
        return runner.steps(read_id("run", run))

    def _follow(self, run: str) -> Iterator[None]:
        from farm.store import runs

        reachable = True
        while True:
            try:
                with self.database.read() as tx:
                    has_ended = runs.get(tx, read_id("run", run)).ended_at is not None
            except ServiceError as error:
                if reachable:
                    self._notify(f"warning: {error}. Still waiting.")
                reachable = False
            else:
                reachable = True
                yield
                if has_ended:
                    return
            time.sleep(_FOLLOW_PERIOD)


def _name(run: str | Run) -> str:
    return run.id if isinstance(run, Run) else run
