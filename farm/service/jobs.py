"""From a job file to a stored run. A client plans its own jobs, and the server only checks the plan."""

import os
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from farm.config.document import Document
from farm.model.errors import ForbiddenError
from farm.model.ids import show_id
from farm.model.plan import Plan
from farm.model.verdict import Verdict
from farm.service import Requests
from farm.service.routes import route
from farm.store import devices as device_store
from farm.store import runs, workers

if TYPE_CHECKING:
    from farm.planning.job_file import JobFile

EMBEDDED_WAIT_FOR_DEVICE = 60
LARGEST_PLAN = 64 << 20

JobSource = str | os.PathLike[str] | Mapping[str, Any]


class Jobs(Requests):
    def submit(
        self,
        file: "JobFile",
        *,
        devices: Collection[str],
        priority: int | None,
        refresh: bool,
        labels: Mapping[str, str] | None = None,
        note: str | None = None,
    ) -> str:
        from farm.planning.provenance import check_remarks, ci_job, with_remarks

        check_remarks(file.job.labels | dict(labels or {}), note)
        plan = self.plan(file, devices=devices, refresh=refresh)
        plan = with_remarks(plan, labels or {}, note, ci_job(), file.document)
        return self.enqueue(plan if priority is None else replace(plan, priority=priority))

    def document(self, job: JobSource, variables: Mapping[str, str] | None) -> Document:
        return (
            Document.from_mapping(job, variables)
            if isinstance(job, Mapping)
            else Document.load(Path(job), variables)
        )

    def read(self, job: JobSource, variables: Mapping[str, str] | None) -> "JobFile":
        from farm.planning.job_file import read_job

        return read_job(self.document(job, variables))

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
        from farm.planning.submission import without_host_work

        self._service.start_logging()
        is_fleet = self._asked_of_server(purpose) if self.client else self._settings.is_fleet
        refresh = purpose != "dry-run" and (refresh or file.job.refresh)
        deadline = None if within is None else time.monotonic() + within
        resolver = Resolver(Cache(self._settings.cache), self._notify, refresh=refresh, deadline=deadline)
        variables = None if not is_fleet else () if self.client else self._workers_variables()
        request = Request(devices, purpose, variables, over_http=self.client is not None)
        plan = plan_job(file, request, self._service.devices.lookup(), resolver, self._warn)
        plan = without_host_work(plan) if self.client and purpose == "submit" else plan
        if purpose in ("submit", "schedule"):
            self._service.files.deliver(plan.files)
        if not is_fleet and purpose == "submit" and plan.wait_for_device is None:
            return replace(plan, wait_for_device=EMBEDDED_WAIT_FOR_DEVICE)
        return plan

    def enqueue(self, plan: Plan, *, schedule: str | None = None) -> str:
        if self.client:
            from farm.planning.provenance import public_text

            # A path need not be UTF-8, and JSON must.
            return self.accept(
                replace(plan, name=public_text(plan.name, None), job=public_text(plan.job, None))
            )
        with self._database.write() as tx:
            return show_id(
                "run", runs.create(tx, self.signed(plan), worker=self.first_worker, schedule=schedule)
            )

    @route("POST", "/runs", "submit", LARGEST_PLAN)
    def accept(self, plan: Plan) -> str:
        """Stores a client's plan as a run, and answers with its id. The farm must have its files."""
        from farm.config.secret_values import encrypted
        from farm.planning import submission
        from farm.planning.secrets import KEY_FILE

        with self._database.read() as tx:
            known = {each.id for each in device_store.all_ever(tx) if each.listed_at is not None}
        submission.check_submission(plan, known)
        plan = submission.without_host_work(plan)
        self._service.files.require(plan.files)
        if not self._settings.is_fleet:
            plan = submission.with_stored_secrets(
                plan, cache(partial(encrypted, key_file=self._settings.home / KEY_FILE))
            )
        return self.enqueue(replace(plan, provenance=plan.provenance.model_copy(update={"rerun_of": None})))

    def rerun(
        self, run: str, verdicts: Sequence[Verdict], labels: Mapping[str, str], note: str | None
    ) -> str:
        from farm.planning.provenance import check_remarks, public_text

        check_remarks(labels, note)
        labels = {name: public_text(value, None) for name, value in labels.items()}
        return self._rerun(run, list(verdicts), labels, note and public_text(note, None))

    @route("POST", "/runs/{run}/rerun", "submit")
    def _rerun(
        self,
        run: str,
        verdicts: Sequence[Verdict] = (),
        labels: dict[str, str] | None = None,
        note: str | None = None,
    ) -> str:
        """A new run of the tasks with these verdicts, or of all, with the same files."""
        from farm.planning.provenance import with_remarks
        from farm.planning.rerun import plan_again
        from farm.planning.submission import without_host_work

        run = self._service.runs.id_of(run)
        with self._database.read() as tx:
            record = runs.named(tx, run)
            plan = plan_again(tx, record, verdicts)
        if not self._caller.owns(record.provenance):
            if any(task.spec.secrets for task in plan.tasks):
                raise ForbiddenError(
                    f"{show_id('run', record.id)} uses someone else's secrets. Submit its job with your own."
                )
            plan = without_host_work(plan)
        self._service.files.require(plan.files)
        # Its builds are those of the first run's commit, whichever CI job this process is part of.
        return self.enqueue(with_remarks(plan, labels or {}, note, plan.provenance.ci))

    def signed(self, plan: Plan) -> Plan:
        by = {"submitted_by": self._caller.name, "by_token": self._caller.by_token}
        return replace(plan, provenance=plan.provenance.model_copy(update=by))

    @property
    def first_worker(self) -> str | None:
        """Whose a new run is, until a process takes it up."""
        if self._settings.is_fleet:
            return None
        return runs.FOR_THE_SCHEDULER if self._caller.by_token else runs.NOBODY

    def _asked_of_server(self, purpose: str) -> bool:
        """Whether it has a fleet. A token that cannot submit should not wait for downloads to learn that."""
        about = self._service.tokens.about()
        if purpose == "submit" and not about.caller.may("submit"):
            raise ForbiddenError(
                "to submit, FARM_TOKEN must hold a token with the role submit. Ask for one: "
                "`farm token add NAME --role submit`."
            )
        if purpose == "submit" and not about.has_scheduler:
            self._warn("the farm has no scheduler just now. The run waits until `farm scheduler` runs there.")
        return about.is_fleet

    def _workers_variables(self) -> Collection[str]:
        with self._database.read() as tx:
            return workers.secret_names(tx)
