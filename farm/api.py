"""Submit jobs, wait for them and read their results. docs/api.md describes it.

from farm.api import Farm

farm = Farm()
run = farm.wait(farm.submit("jobs/smollm.yaml"))
for result in farm.results(run.id):
    print(result.model, result.verdict, result.value("decode_tps"))
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

from farm.config.settings import load_settings
from farm.model.errors import DeviceError, FarmError, ServiceError, UserError
from farm.model.outcome import Outcome
from farm.model.result import Result, Run
from farm.model.verdict import Finding, Metric, Verdict
from farm.service import Service

if TYPE_CHECKING:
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


class Farm:
    """The embedded store or the fleet, as the environment says. Messages for a person go to `notify`."""

    def __init__(
        self,
        *,
        inventory: str | os.PathLike[str] | None = None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.settings = load_settings(inventory=Path(inventory) if inventory else None)
        self._service = Service(self.settings, notify)
        # These, `settings` and `database` are private. Tests and benchmarks use them.
        jobs = self._service.jobs
        self.read, self.plan, self.enqueue = jobs.read, jobs.plan, jobs.enqueue

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._service.close()

    @property
    def database(self) -> "Database":
        return self._service.database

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
        devices = [devices] if isinstance(devices, str) else devices
        return self._service.jobs.submit(file, devices=devices, priority=priority, refresh=refresh)

    def wait(self, run: str | Run, *, on_step: Callable[[], None] = lambda: None) -> Run:
        """Returns when the run has ended. In embedded mode, this call is what runs it."""
        return self._service.runs.wait(_name(run), on_step)

    def cancel(self, run: str | Run) -> None:
        """Ends the tasks that wait, and has those that run stopped. `wait` tells when they have."""
        self._service.runs.cancel(_name(run))

    def resume(self, run: str | Run) -> int:
        """Puts the run's `lost` and `cancelled` tasks back in line, for `wait`. Returns how many."""
        return self._service.runs.resume(_name(run))

    def run(self, run: str | Run) -> Run:
        """By its id, or `last`."""
        return self._service.runs.get(_name(run))

    def runs(self, *, limit: int = 20, name: str | None = None) -> list[Run]:
        """The newest first."""
        return self._service.runs.newest(limit=limit, name=name)

    def results(self, run: str | Run) -> Iterator[Result]:
        """One for each task, in the job's order."""
        return self._service.runs.results(_name(run))


def _name(run: str | Run) -> str:
    return run.id if isinstance(run, Run) else run
