"""A worker's own computer: its cache, and the tasks that it runs for triage."""

import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing

import structlog

from farm.artifacts.cache import Cache
from farm.artifacts.host_build import host_build
from farm.artifacts.integrity import reading
from farm.artifacts.resolver import Resolver
from farm.config.settings import Settings
from farm.model.artifact import Artifact, Inputs
from farm.model.device import Device
from farm.model.evidence import StepResult
from farm.model.task import TaskSpec
from farm.sdk.engine import Workspace
from workers.attempt.steps import StepRunner
from workers.attempt.survey import plan_steps
from workers.devices.connection import Connection

log = structlog.get_logger()


class Host:
    def __init__(self, settings: Settings) -> None:
        self._artifact_url = settings.artifact_url
        self.cache = Cache(
            settings.cache,
            report=lambda text: log.warning("damaged file in the cache", reason=text),
            fetch=self._fetch if self._artifact_url else None,
        )
        self.surveys = settings.home / "surveys"

    def obtain(self, artifacts: Iterable[Artifact], progress: Callable[[str], None]) -> None:
        """Fetches what was submitted on another host, and replaces what is damaged."""
        for artifact in artifacts:
            if not artifact.device_path:
                self.cache.restore(artifact, progress)

    def share(self, artifact: Artifact) -> None:
        """So that `farm pull` and the dashboard find it from any host."""
        if self._artifact_url:
            from farm.artifacts.shared import SharedStore

            SharedStore(self._artifact_url).upload(artifact, self.cache)

    def fetch_build(self, source: str, progress: Callable[[str], None]) -> Artifact:
        with closing(Connection(Device(transport="local"), self.cache)) as connection:
            return host_build(Resolver(self.cache, progress), source, connection.facts())

    def run(self, task: TaskSpec, inputs: Inputs, stop: Callable[[], bool]) -> tuple[StepResult, ...]:
        """Straight from the cache, with nothing staged."""
        assert inputs.build is not None
        assert inputs.model is not None
        self.obtain([inputs.build], lambda _: None)
        build, connection = self.cache.path(inputs.build), Connection(Device(transport="local"), self.cache)
        programs = build / "bin" if (build / "bin").is_dir() else build
        with closing(connection), tempfile.TemporaryDirectory(prefix="farm-triage-") as folder:
            workspace = Workspace(
                device=connection.facts(),
                programs=str(programs),
                libraries=(str(build / "lib"), str(programs)),
                model=str(self.cache.path(inputs.model)),
                model_is_file=inputs.model.is_file or inputs.model.entry is not None,
                model_facts=inputs.model_facts,
                extras={role: str(self.cache.path(each)) for role, each in inputs.extras.items()},
                files={
                    name: each.device_path or str(self.cache.path(each))
                    for name, each in inputs.job_files.items()
                },
            )
            runner = StepRunner(connection.transport, f"{folder}/work", stop)
            steps = plan_steps(task, inputs, workspace, runner, self.surveys)
            with reading(self.cache, self.cache.hashes(inputs.model.digest)):
                return runner.run_all(task, steps)

    def _fetch(self, artifact: Artifact) -> None:
        from farm.artifacts.shared import SharedStore

        assert self._artifact_url is not None
        SharedStore(self._artifact_url).download(artifact, self.cache)
