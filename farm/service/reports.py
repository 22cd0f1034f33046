"""Questions about results, tasks and the queue."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Annotated

from pydantic import Field

from farm.model.comparison import DEFAULT_MARGIN, Comparison
from farm.model.errors import ServiceError, UserError
from farm.model.ids import is_run_name, read_id
from farm.model.provenance import read_label_filter
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.report.axes import axis_named
from farm.report.best import Choice, Limit, choose
from farm.report.comparison.sides import compare_named
from farm.report.matrix import Matrix, build_matrix
from farm.report.queue import Waiting, waiting_tasks
from farm.report.selection import Selection
from farm.report.status import Status, read_status
from farm.report.task import TaskDetail, task_detail
from farm.service import Requests
from farm.service.routes import route
from farm.store import devices, results, runs


class Reports(Requests):
    def results(self, selection: Selection) -> Iterator[Result]:
        match, labels = (
            [f"{name}={pattern}" for name, patterns in each.items() for pattern in patterns]
            for each in (selection.patterns, selection.labels)
        )
        return self._results(
            selection.runs, selection.names, selection.since, list(selection.verdicts), match, labels
        )

    @route("GET", "/results")
    def _results(
        self,
        runs: Sequence[str] = (),
        names: Sequence[str] = (),
        since: Annotated[float, Field(allow_inf_nan=False)] | None = None,
        verdicts: Sequence[Verdict] = (),
        match: Sequence[str] = (),
        labels: Sequence[str] = (),
    ) -> Iterator[Result]:
        """With no `runs`, of all. `match` takes FIELD=PATTERN, as in model=qwen* or threads=4."""
        patterns: dict[str, list[str]] = {}
        for axis, _, pattern in (each.partition("=") for each in match):
            patterns.setdefault(axis_named(axis), []).append(pattern)
        ids = self._service.runs.ids_of(runs)
        return Selection(ids, names, since, verdicts, patterns, read_label_filter(labels)).results(
            self._database
        )

    @route("GET", "/tasks/{task}")
    def task(self, task: str) -> TaskDetail:
        """With its attempts and their evidence. An attempt's id gives that attempt alone."""
        with self._database.read() as tx:
            return task_detail(tx, task)

    def repro_script(self, task: str) -> str:
        from farm.artifacts.cache import Cache
        from workers.repro import repro_script

        with self._database.read() as tx:
            detail = task_detail(tx, task)
            ran = [
                each
                for each in detail.attempts
                if each.evidence and (each.evidence.steps or each.evidence.setup_steps)
            ]
            device = devices.find(tx, ran[-1].record.device_id or "") if ran else None
        if source := detail.result.source:
            raise UserError(
                f"{detail.result.task} was imported from {source}, so its commands are not known."
            )
        if device is None:
            raise UserError(
                f"{task} has no commands to repeat: its engine has not run, or `farm gc` has removed the "
                f"evidence. See `farm show {task}`."
            )
        return repro_script(detail.result, ran[-1], device.entry, Cache(self._settings.cache))

    @route("GET", "/comparison")
    def compare(
        self,
        baseline: str,
        candidate: str | None = None,
        scope: str = "",
        *,
        margin: Annotated[float, Field(gt=0, lt=1)] = DEFAULT_MARGIN,
    ) -> Comparison:
        """The sides are those of `farm compare`, and `scope` is its --run."""
        scope = self._with_mine(scope)
        if candidate is None or not self._is_a_name(baseline, candidate, scope):
            baseline, candidate = self._with_mine(baseline), candidate and self._with_mine(candidate)
        return compare_named(self._database, baseline, candidate, scope, margin=margin)

    def _is_a_name(self, baseline: str, candidate: str, scope: str) -> bool:
        """In `farm compare upstream mine`, `mine` is an engine or a device, if one has that name."""
        others = [side for side in (baseline, candidate) if side.strip() != "mine"]
        if len(others) != 1 or is_run_name(re.split(r"[,.]", others[0])[0]):
            return False
        with self._database.read() as tx:
            searched = runs.listed(tx, scope) if scope else [each.id for each in runs.newest(tx, limit=100)]
            return any(
                "mine" in (each.engine, each.device) for run in searched for each in results.in_run(tx, run)
            )

    def best(self, runs: Sequence[str], by: str | None, limits: Sequence[Limit]) -> Choice:
        return choose(chain.from_iterable(map(self._service.runs.results, runs)), by, limits)

    def matrix(
        self,
        runs: Sequence[str],
        against: Sequence[str],
        rows: str,
        columns: str,
        aliases: Mapping[str, str],
        value: str | None = None,
    ) -> Matrix:
        now, earlier = (chain.from_iterable(map(self._service.runs.results, ids)) for ids in (runs, against))
        return build_matrix(
            now,
            rows=rows,
            columns=columns,
            aliases=aliases,
            against=earlier if against else None,
            value=value,
        )

    @route("GET", "/report")
    def html(self, runs: Sequence[str]) -> str:
        """One self-contained page."""
        from farm.web.report import html_report

        return html_report(self._database, ",".join(self._service.runs.ids_of(runs)))

    @route("GET", "/queue")
    def queue(
        self, *, run_id: str | None = None, limit: Annotated[int, Field(ge=1, lt=2**31)] = 50
    ) -> list[Waiting]:
        with self._database.read() as tx:
            return waiting_tasks(tx, run_id=read_id("run", run_id) if run_id else None, limit=limit)

    @route("GET", "/status")
    def status(self) -> tuple[str, Status, list[str]]:
        """The store's address, what it holds, and what needs a person."""
        with self._database.read() as tx:
            found = read_status(tx)
        problems = list(found.problems(is_fleet=self._settings.is_fleet))
        if self._settings.is_fleet:
            from workers.fleet.broker import Broker

            try:
                Broker(self._settings.broker_url).check()
            except (ServiceError, UserError) as error:
                problems.insert(0, str(error))
        return self._database.address, found, problems
