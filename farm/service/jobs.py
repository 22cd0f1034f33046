"""From a job file to a stored run."""

import os
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from farm.model.ids import show_id
from farm.model.plan import Plan
from farm.service import Requests
from farm.store import runs, workers

if TYPE_CHECKING:
    from farm.planning.job_file import JobFile

EMBEDDED_WAIT_FOR_DEVICE = 60


class Jobs(Requests):
    def submit(
        self, file: "JobFile", *, devices: Collection[str], priority: int | None, refresh: bool
    ) -> str:
        plan = self.plan(file, devices=devices, refresh=refresh)
        return self.enqueue(plan if priority is None else replace(plan, priority=priority))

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
    ) -> Plan:
        from farm.artifacts.cache import Cache
        from farm.artifacts.resolver import Resolver
        from farm.planning.planner import Request, plan_job
        from workers.devices.lookup import device_lookup

        self._service.start_logging()
        settings, embedded = self._settings, not self._settings.is_fleet
        refresh = purpose != "dry-run" and (refresh or file.job.refresh)
        deadline = None if within is None else time.monotonic() + within
        resolver = Resolver(Cache(settings.cache), self._notify, refresh=refresh, deadline=deadline)
        request = Request(devices, purpose, None if embedded else self._workers_variables())
        plan = plan_job(file, request, device_lookup(self._database, settings), resolver, self._warn)
        if purpose in ("submit", "schedule") and settings.artifact_url:
            from farm.artifacts.shared import share

            share(plan.files, settings.artifact_url, resolver.cache, self._notify)
        if embedded and purpose == "submit" and plan.wait_for_device is None:
            return replace(plan, wait_for_device=EMBEDDED_WAIT_FOR_DEVICE)
        return plan

    def enqueue(self, plan: Plan, *, schedule: str | None = None) -> str:
        worker = None if self._settings.is_fleet else runs.NOBODY
        with self._database.write() as tx:
            return show_id("run", runs.create(tx, plan, worker=worker, schedule=schedule))

    def _workers_variables(self) -> Collection[str]:
        with self._database.read() as tx:
            return workers.secret_names(tx)
