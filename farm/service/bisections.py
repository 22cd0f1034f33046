"""Starting a bisection, from a job or from an alert."""

import socket
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from farm.artifacts import commits
from farm.checks.operators import listed
from farm.model.bisection import Bisection, Build, Cell, Repository
from farm.model.device import DeviceFacts
from farm.model.errors import UserError, did_you_mean
from farm.model.evidence import Evidence
from farm.model.ids import read_id, show_id
from farm.model.metric import BUILT_IN_METRICS
from farm.model.plan import Plan, Pool
from farm.model.provenance import BUILD_LABELS, Provenance
from farm.model.secrets import url_credentials
from farm.model.task import TaskSpec
from farm.planning import bisection as planning
from farm.planning.devices import choose_devices
from farm.planning.inputs import programs_of
from farm.planning.job_file import read_job
from farm.planning.provenance import ci_job
from farm.report.bisection import BisectionView, read_bisection
from farm.report.history.alert_ends import alert_ends, commit_names
from farm.report.task import TaskDetail, task_detail
from farm.service import Requests
from farm.service.attendant import BuildMaker
from farm.service.jobs import EMBEDDED_WAIT_FOR_DEVICE, JobSource
from farm.service.routes import route
from farm.store import bisections, runs, tasks

_BUILDS_NAMED = 100


@dataclass(frozen=True)
class Candidates:
    """The builds to search, as the command line gives them: ready ones, or commits."""

    builds: Sequence[str] = ()
    repo: Path | None = None
    good: str | None = None
    bad: str | None = None
    command: str | None = None
    output: str | None = None

    def repository(self) -> Repository | None:
        if bool(self.builds) == bool(self.repo):
            raise UserError("give either --builds, for ready builds, or --repo, for commits to build.")
        if self.repo is None:
            if self.command or self.output:
                raise UserError("--build and --from go with --repo. Ready builds need only --builds.")
            return None
        if not (self.command and self.output):
            raise UserError("--repo needs --build and --from, as in --build ./build.sh --from build/bin.")
        if PurePosixPath(self.output).is_absolute() or ".." in PurePosixPath(self.output).parts:
            raise UserError(f"--from {self.output}: name a folder inside the repository, such as build/bin.")
        if any(url_credentials(self.command)):
            raise UserError("--build holds a password, and the command is stored. Put it in a variable.")
        path = str(commits.top_of(self.repo))
        return Repository(path=path, command=self.command, output=self.output, folder=str(Path.cwd()))

    def listed(self, repository: Repository | None) -> list[Build]:
        if repository is None:
            return planning.ready_builds(self.builds, self.good, self.bad)
        if self.good is None:
            raise UserError("--repo needs --good, a commit from before the change.")
        return commits.commits_between(Path(repository.path), self.good, self.bad or "HEAD")


class Bisections(Requests):
    def start(
        self,
        job: JobSource | None,
        alert: int | None,
        candidates: Candidates,
        *,
        variables: Mapping[str, str],
        devices: Collection[str],
        engine: str | None,
        metric: str | None,
    ) -> str:
        """Returns its run."""
        if job is not None and alert is None:
            return self._of_job(job, candidates, variables, devices, engine, metric)
        if job is not None or alert is None:
            raise UserError(
                "name either a job file or an --alert, as in: farm bisect job.yaml --builds 'builds/*'"
            )
        if variables or devices or engine:
            raise UserError(
                "--alert repeats the alert's own task, so it takes no --set, --device or --engine."
            )
        return self._of_alert(alert, candidates, metric)

    def _of_job(
        self,
        job: JobSource,
        candidates: Candidates,
        variables: Mapping[str, str],
        devices: Collection[str],
        engine: str | None,
        metric: str | None,
    ) -> str:
        """The job is planned on the good build, so all builds get one model."""
        from workers.devices.lookup import device_lookup

        lookup = device_lookup(self._database, self._settings)
        repository = candidates.repository()
        builds, document = candidates.listed(repository), self._service.jobs.document(job, variables)
        unbuilt, name = planning.with_build(document, engine, builds[0].name)
        file = read_job(unbuilt)
        searched = next(each for each in file.engines if name in (None, each.name))
        programs = programs_of(searched.entry.kind, file.kinds)
        # A mistake in the inventory should not wait for two builds.
        choose_devices(file, lookup, devices, lambda _: None, needs_answer=False)
        search = Bisection(
            builds=tuple(builds),
            cells=(),
            target=lookup.host(),
            programs=programs,
            repository=repository,
            metric=metric,
        )
        if repository:
            maker = BuildMaker(self._settings, self._notify)
            search = maker.with_ends(search)
            file = read_job(planning.with_build(document, engine, maker.path_of(search.builds[0]))[0])
        plan = self._service.jobs.plan(file, devices=devices)
        cells = [(task.spec, plan.pools[task.pool]) for task in planning.cells_of(plan, name)]
        if not cells:
            raise UserError(f"no device gets a task of {searched.name}. Check `when` and `exclude`.")
        self._check_metric(metric, [spec for spec, _ in cells])
        target = self._service.devices.facts().get(next(iter(cells[0][1].members), ""), search.target)
        return self._start(search.model_copy(update={"target": target}), plan, cells)

    def _of_alert(self, number: int, candidates: Candidates, metric: str | None) -> str:
        """The cell is the alert's own task, on the device that ran it."""
        repository, ends = candidates.repository(), alert_ends(self._database, number)
        with self._database.read() as tx:
            good, bad = task_detail(tx, ends.good), task_detail(tx, ends.bad)
            task, attempt = tasks.get(tx, read_id("task", ends.bad)), bad.attempts[-1].record
            job = runs.get(tx, task.run_id).job
        names = [
            given or self._build_of(detail, option, candidates, repository)
            for given, detail, option in ((candidates.good, good, "--good"), (candidates.bad, bad, "--bad"))
        ]
        if repository and names[0] == names[1]:
            raise UserError(
                f"both ends of alert {number} seem to be commit {names[0]}, so something else may have "
                "changed. If they are not, name them with --good and --bad."
            )
        builds = replace(candidates, good=names[0], bad=names[1]).listed(repository)
        assert isinstance(attempt.facts, DeviceFacts)
        search = Bisection(
            builds=tuple(builds),
            cells=(),
            target=attempt.facts,
            programs=programs_of(task.spec.engine_kind, [task.spec.kind]),
            repository=repository,
            metric=metric or ends.metric,
            seeks_improvement=ends.is_improvement,
        )
        pool = Pool(attempt.device or "", {attempt.device_id or "": attempt.inputs_index})
        wait = None if self._settings.is_fleet else EMBEDDED_WAIT_FOR_DEVICE
        return self._start(search, Plan(ends.name, job, (), (), wait_for_device=wait), [(task.spec, pool)])

    @route("GET", "/runs/{run}/bisection")
    def view(self, run: str) -> BisectionView | None:
        run = self._service.runs.id_of(run)
        with self._database.read() as tx:
            return read_bisection(tx, run)

    def _start(self, search: Bisection, plan: Plan, cells: Sequence[tuple[TaskSpec, Pool]]) -> str:
        maker = BuildMaker(self._settings, self._notify)
        maker.require_inputs([spec for spec, _ in cells], plan.job)
        search = maker.with_ends(search).model_copy(update={"host": socket.gethostname()})
        if not search.repository:
            self._notify(
                f"the builds, in order: {listed([each.label for each in search.builds], _BUILDS_NAMED)}"
            )
        # No one commit or version names its builds.
        labels = {name: value for name, value in plan.provenance.labels.items() if name not in BUILD_LABELS}
        provenance = Provenance(labels=labels, variables=plan.provenance.variables, ci=ci_job())
        empty = Plan(f"bisect {plan.name}", plan.job, (), (), plan.priority, None, plan.wait_for_device)
        empty = self._service.jobs.signed(replace(empty, provenance=provenance, job_text=plan.job_text))
        plain = {"round": None, "shared_start": None, "names_operators": False, "expected_failures": ()}
        with self._database.write() as tx:
            run_id = runs.create(tx, empty, worker=self._service.jobs.first_worker)
            own = [
                Cell(spec=spec.model_copy(update=plain), pool_id=runs.add_pool(tx, run_id, pool))
                for spec, pool in cells
            ]
            bisections.create(tx, run_id, search.model_copy(update={"cells": tuple(own)}))
        return show_id("run", run_id)

    def _check_metric(self, metric: str | None, specs: Sequence[TaskSpec]) -> None:
        if metric is None:
            return
        if not any(spec.measured for spec in specs):
            raise UserError(f"--metric {metric}: this job measures nothing. Add a 'benchmark' to it.")
        # Only a plug-in's own metrics are unknown until it has run.
        stated = specs[0].settings.get("metrics")
        known = [*BUILT_IN_METRICS, *(stated if isinstance(stated, dict) else ())]
        if metric not in known:
            self._warn(f"--metric {metric} is not one that farm knows.{did_you_mean(metric, known)}")

    def _build_of(
        self, detail: TaskDetail, option: str, candidates: Candidates, repository: Repository | None
    ) -> str | None:
        """Among ready builds, None stands for the first or the last. Either way, the ends are confirmed."""
        attempt, task = detail.attempts[-1], detail.result.task
        with self._database.read() as tx:
            spec = tasks.get(tx, read_id("task", task)).spec
        # `farm gc` may have removed the logs, and the build's source still tells something.
        evidence = attempt.evidence or Evidence(task=spec, inputs=spec.inputs[attempt.record.inputs_index])
        if repository is None:
            origin = evidence.inputs.build.origin if evidence.inputs.build else None
            return next(
                (
                    each.name
                    for each in planning.ready_builds(candidates.builds, None, None)
                    if each.name == origin
                ),
                None,
            )
        path = Path(repository.path)
        if commit := next(
            filter(
                None, (commits.commit_named(path, each) for each in commit_names(evidence, detail.result))
            ),
            None,
        ):
            self._notify(f"{task} ran commit {commit[:12]}")
        elif commit := commits.commit_at(path, attempt.record.leased_at):
            self._warn(
                f"{task} does not name its commit, so {option} is {commit[:12]}, the newest at that time."
            )
        else:
            raise UserError(f"{task} does not name a commit of {path}. Give it with {option}.")
        return commit
