"""The process that waits for a bisection also drives it: it makes the builds and adds the rounds."""

import socket
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farm.artifacts.cache import Cache
from farm.artifacts.commits import BuildFailedError, CommitBuilder
from farm.artifacts.deadline import DeadlineError
from farm.artifacts.download import UnreachableError
from farm.config.settings import Settings
from farm.model.artifact import Artifact
from farm.model.bisection import Bisection, Build, Conclusion, Round
from farm.model.errors import ServiceError, UserError
from farm.model.ids import read_id
from farm.model.plan import PlannedTask
from farm.model.task import TaskSpec
from farm.report.bisection import BisectionView, read_bisection
from farm.store import attempts, bisections, runs, tasks
from farm.store.database import Database, Transaction


class BuildMaker:
    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self._sources = CommitBuilder(Cache(settings.cache), notify)
        self._artifact_url = settings.artifact_url
        self._notify = notify

    def with_ends(self, search: Bisection) -> Bisection:
        for which, index in (("good", 0), ("bad", len(search.builds) - 1)):
            search = self.with_builds(search, [index])
            if (build := search.builds[index]).failure:
                raise UserError(f"the {which} end, {build.label}, cannot be used: {build.failure}")
        return search

    def require_inputs(self, specs: Iterable[TaskSpec], job: str) -> None:
        """Without its model, every build would seem to fail."""
        if self._artifact_url:
            return
        inputs = (each.model_copy(update={"build": None}) for spec in specs for each in spec.inputs)
        for file in (file for each in inputs for file in each.files):
            if not self._sources.cache.has(file):
                raise UserError(
                    f"{file.name} is no longer in the cache. Run `farm fetch {job}`, and try again."
                )

    def cancel(self) -> None:
        self._sources.cancel()

    def with_builds(self, search: Bisection, wanted: Iterable[int]) -> Bisection:
        """Each of these then has its artifact, or its failure."""
        builds = list(search.builds)
        for index in wanted:
            known = builds[index].artifact
            if not (known and (known.device_path or self._sources.cache.has(known))):
                builds[index] = self._made(search, builds[index])
        return search.model_copy(update={"builds": tuple(builds)})

    def path_of(self, build: Build) -> str:
        assert build.artifact is not None
        return str(self._sources.cache.path(build.artifact))

    def _made(self, search: Bisection, build: Build) -> Build:
        try:
            artifact = self._artifact(search, build)
        except UserError as error:
            # A folder that is gone, a server that is down or a full disk is no fault of this build.
            is_gone = Path(build.name).is_absolute() and not Path(build.name).exists()
            if is_gone:
                raise UserError(f"{build.name} is gone. Put it back, and run `farm resume`.") from None
            if isinstance(error, UnreachableError | DeadlineError) or (
                search.repository and not isinstance(error, BuildFailedError)
            ):
                raise
            return build.model_copy(update={"failure": str(error)})
        if self._artifact_url and not artifact.device_path:
            from farm.artifacts.shared import share

            share([artifact], self._artifact_url, self._sources.cache, self._notify)
        return build.model_copy(update={"artifact": artifact})

    def _artifact(self, search: Bisection, build: Build) -> Artifact:
        if search.repository:
            return self._sources.commit(search.repository, build, search.programs)
        return self._sources.build(
            build.name, base=Path(), sha256=None, target=search.target, programs=search.programs
        )


class Attendant:
    """Only one process at a time attends to a bisection. Any other just watches it."""

    def __init__(
        self, database: Database, settings: Settings, run: str, notify: Callable[[str], None]
    ) -> None:
        self._database, self._run, self._run_id = database, run, read_id("run", run)
        self._maker, self._notify = BuildMaker(settings, notify), notify
        self._name = uuid.uuid4().hex
        self._told = ""
        with database.read() as tx:
            search, self._job = bisections.find(tx, self._run_id), runs.get(tx, self._run_id).job
            self._is_at_home = search is not None and search.host == socket.gethostname()
            if search and not self._is_at_home and bisections.is_open(tx, self._run_id):
                notify(f"{search.host} makes the builds of {run}. To take that over: farm resume {run}")

    @contextmanager
    def attending(self) -> Iterator[None]:
        over = threading.Event()

        def renew() -> None:
            while True:
                with suppress(ServiceError), self._database.write() as tx:
                    if self._is_ours(tx) and runs.get(tx, self._run_id).cancelled:
                        self._maker.cancel()
                if over.wait(bisections.ATTENDANCE_SECONDS / 5):
                    return

        thread = threading.Thread(target=renew, name="attending", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            with suppress(ServiceError), self._database.write() as tx:
                bisections.leave(tx, self._run_id, self._name)

    def advance(self) -> None:
        """Does nothing while a round is under way."""
        with self._database.read() as tx:
            view = read_bisection(tx, self._run) if self._is_due(tx) else None
        if view is None or not self._commit(view, lambda tx: None):
            return
        state, search = view.state, view.search
        if len(view.history.rounds) < len(search.rounds):
            # A task was lost. The run ends, and `farm resume` tries it again.
            self._commit(view, lambda tx: bisections.set_finished(tx, self._run_id, finished=True))
        elif isinstance(state, Conclusion):
            self._commit(view, lambda tx: self._conclude(tx, search, state))
        else:
            self._tell(view.progress)
            wanted = dict.fromkeys(build for round_ in state.rounds for build in round_.builds)
            self._maker.require_inputs(
                {each.cell: search.cells[each.cell].spec for each in state.rounds}.values(), self._job
            )
            try:
                made = self._maker.with_builds(search, wanted)
            except DeadlineError:
                return
            failed = [made.builds[index] for index in wanted if made.builds[index].failure]
            for build in failed:
                if build.artifact:  # The search rests on it already.
                    raise UserError(f"{build.label} is needed again: {build.failure} Then run `farm resume`.")
                self._notify(f"skipping {build.label}: {build.failure}")
            self._commit(view, lambda tx: self._add(tx, made, () if failed else state.rounds))

    def _is_ours(self, tx: Transaction) -> bool:
        """Also renews the claim."""
        return self._is_at_home and bisections.attend(tx, self._run_id, self._name)

    def _is_due(self, tx: Transaction) -> bool:
        is_idle = not runs.has_work(tx, self._run_id) and bisections.is_open(tx, self._run_id)
        return is_idle and not runs.get(tx, self._run_id).cancelled

    def _commit(self, view: BisectionView, change: Callable[[Transaction], None]) -> bool:
        """Unless the search has moved on meanwhile, or is another process's."""
        with self._database.write() as tx:
            is_ours = self._is_ours(tx) and self._is_due(tx)
            if is_ours := is_ours and bisections.find(tx, self._run_id) == view.search:
                change(tx)
        return is_ours

    def _conclude(self, tx: Transaction, search: Bisection, conclusion: Conclusion) -> None:
        bisections.save(tx, self._run_id, search.model_copy(update={"conclusion": conclusion}))
        bisections.set_finished(tx, self._run_id, finished=True)

    def _add(self, tx: Transaction, search: Bisection, rounds: Iterable[Round]) -> None:
        added = [
            round_.model_copy(update={"tasks": self._add_tasks(tx, search, round_)}) for round_ in rounds
        ]
        bisections.save(tx, self._run_id, search.model_copy(update={"rounds": (*search.rounds, *added)}))
        tx.wakes_scheduler = True

    def _add_tasks(self, tx: Transaction, search: Bisection, round_: Round) -> tuple[int, ...]:
        cell, planned = search.cells[round_.cell], list[PlannedTask]()
        for build in (search.builds[index] for index in round_.builds):
            inputs = tuple(each.model_copy(update={"build": build.artifact}) for each in cell.spec.inputs)
            spec = cell.spec.model_copy(update={"engine": build.label, "inputs": inputs})
            planned.append(PlannedTask(spec, 0, (len(planned) - 1,) if planned else (), group=0))
        ids = tasks.insert_planned(tx, self._run_id, [cell.pool_id], planned)
        # Every round of a cell goes where its last one ran.
        earlier = [each.tasks[-1] for each in search.rounds if each.cell == round_.cell]
        for attempt in attempts.of_task(tx, earlier[-1])[-1:] if earlier else ():
            bisections.keep_on(tx, cell.pool_id, attempt.device_id or "")
            for task_id in ids:
                tasks.pin(tx, task_id, attempt.device_id, attempt.slots)
        return tuple(ids)

    def _tell(self, progress: str) -> None:
        if progress != self._told:
            self._notify(progress)
            self._told = progress
