"""Questions about results, tasks, history, alerts and the queue."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from farm.model.artifact import Artifact
from farm.model.comparison import Comparison
from farm.model.errors import ServiceError, UserError, did_you_mean
from farm.model.ids import read_id
from farm.model.result import Result
from farm.report.best import Choice, Limit, choose
from farm.report.comparison.sides import compare_named
from farm.report.matrix import Matrix, build_matrix
from farm.report.queue import Waiting, waiting_tasks
from farm.report.selection import Selection
from farm.report.status import Status, read_status
from farm.report.task import TaskDetail, task_detail
from farm.service import Requests
from farm.store import alerts, devices, results

if TYPE_CHECKING:
    from farm.report.history import Series


class Reports(Requests):
    def results(self, selection: Selection) -> Iterator[Result]:
        return selection.results(self._database)

    def task(self, name: str) -> TaskDetail:
        with self._database.read() as tx:
            return task_detail(tx, name)

    def save_collected(self, file: Artifact, target: Path) -> None:
        """The target appears whole or not at all."""
        from farm.artifacts.collected import collected_file

        source = collected_file(file, self._settings)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent) as folder:
            shutil.copyfile(source, Path(folder, "part")).replace(target)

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

    def compare(self, baseline: str, candidate: str | None, scope: str, *, margin: float) -> Comparison:
        return compare_named(self._database, baseline, candidate, scope, margin=margin)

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

    def html(self, run: str) -> str:
        from farm.web.report import html_report

        return html_report(self._database, run)

    def history(self, name: str | None, limit: int) -> list["Series"]:
        from farm.report.history import trends

        with self._database.read() as tx:
            known = set(results.run_names(tx).values())
        if name and name not in known:
            raise UserError(f"no run is of a job named '{name}'.{did_you_mean(name, known)}")
        return trends(self._database, name=name, limit=limit)

    def newest_alerts(self, *, limit: int, acknowledged: bool) -> Sequence[alerts.Alert]:
        with self._database.read() as tx:
            return alerts.newest(tx, limit=limit, acknowledged=acknowledged)

    def acknowledge(self, numbers: Sequence[str], note: str | None) -> int:
        """One of `numbers` may be `all`. Returns how many were open."""
        ids = {n: int(n) if n.isdecimal() and len(n) < 19 else 0 for n in numbers if n != "all"}
        with self._database.write() as tx:
            known = alerts.existing(tx, list(ids.values()))
            if missing := [word for word, number in ids.items() if number not in known]:
                raise UserError(f"there is no alert {missing[0]}. `farm alerts` lists their numbers.")
            return alerts.acknowledge(tx, None if "all" in numbers else known, note)

    def queue(self, *, run_id: str | None = None, limit: int = 50) -> list[Waiting]:
        with self._database.read() as tx:
            return waiting_tasks(tx, run_id=read_id("run", run_id) if run_id else None, limit=limit)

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
