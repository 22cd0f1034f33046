"""Runs a trusted model on the host's CPU. Each result is computed once, and kept in the cache."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from farm.artifacts.host_build import host_threads
from farm.artifacts.resolver import Resolver
from farm.engines.llama_cpp import LlamaCpp
from farm.engines.llama_cpp.build import PERPLEXITY
from farm.model.artifact import Artifact
from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.model.evidence import Step, StepResult
from farm.model.observation import Divergence, Observation
from farm.model.prompts import CorrectnessPlan, PlannedPrompt
from farm.model.task import TaskSpec
from farm.sdk.engine import LOGITS, PASSAGE, Workspace

PASSAGE_FILE = Path(__file__).with_name("passage.txt")
# Raise it when a change alters what is computed, so that cached results are made again.
_VERSION = "1"


@dataclass(frozen=True)
class HostRunner:
    resolver: Resolver
    build: Artifact

    @cached_property
    def measures_divergence(self) -> bool:
        return any(PurePosixPath(name).name == PERPLEXITY for name in self.resolver.cache.files(self.build))

    def answer(self, model: Artifact, prompt: PlannedPrompt) -> str:
        """The greedy one."""

        def make(output: Path) -> None:
            output.write_bytes(self._observe(model, [prompt], {}).answers[0].text)

        made = self.resolver.derive(
            self._key("answer", model, prompt.text, prompt.max_tokens), "answer", make
        )
        return self.resolver.cache.path(made).read_text(encoding="utf-8", errors="replace")

    def logits(self, model: Artifact) -> Artifact:
        """The passage's ids and the model's logits on them, in llama-perplexity's format."""

        def make(output: Path) -> None:
            workspace = _workspace(self._path(model), {LOGITS: str(output), PASSAGE: str(PASSAGE_FILE)})
            (result,) = map(self._run, LlamaCpp().steps(_task([]), workspace, self._survey))
            if result.exit_status or not output.is_file():
                raise _failure(model, [result])

        key = self._key("logits", model, self.resolver.cache.sha256(PASSAGE_FILE))
        return self.resolver.derive(key, "reference.logits", make)

    def divergence(self, model: Artifact, logits: Artifact) -> Divergence:
        def make(output: Path) -> None:
            found = self._observe(model, [], {LOGITS: self._path(logits)}).divergence
            assert found is not None
            output.write_text(f"{found.mean_kl} {found.top_agreement or 0}")

        made = self.resolver.derive(self._key("divergence", model, logits.digest), "divergence", make)
        return Divergence(*map(float, self.resolver.cache.path(made).read_text().split()))

    def _key(self, what: str, model: Artifact, *more: object) -> tuple[str, ...]:
        return ("reference", what, _VERSION, self.build.digest, model.digest, *map(str, more))

    def _path(self, artifact: Artifact) -> str:
        return str(self.resolver.cache.path(artifact))

    def _observe(
        self, model: Artifact, prompts: Sequence[PlannedPrompt], extras: dict[str, str]
    ) -> Observation:
        """By the very steps that a device runs."""
        engine, task = LlamaCpp(), _task(prompts)
        steps = engine.steps(task, _workspace(self._path(model), extras), self._survey)
        results = [self._run(step) for step in steps]
        seen = engine.observe(task, results)
        if seen.missing or any(result.exit_status for result in results):
            raise _failure(model, results)
        return seen

    @cached_property
    def _survey(self) -> dict[str, StepResult]:
        present = {PurePosixPath(name).name for name in self.resolver.cache.files(self.build)}
        steps = LlamaCpp().survey(_task([]), _workspace("", {LOGITS: ""}))
        return {step.name: self._run(step) for step in steps if PurePosixPath(step.argv[0]).name in present}

    def _run(self, step: Step) -> StepResult:
        with tempfile.TemporaryDirectory(prefix="farm-reference-") as folder:
            for name, text in step.files.items():
                Path(folder, name).write_bytes(text.encode())
            args = [str(Path(folder, word)) if word in step.files else word for word in step.argv[1:]]
            done = self.resolver.run_on_host(self.build, PurePosixPath(step.argv[0]).name, args)
        return StepResult(step=step, exit_status=done.returncode, stdout=done.stdout, stderr=done.stderr)


def _task(prompts: Sequence[PlannedPrompt]) -> TaskSpec:
    return TaskSpec(
        kind="correctness",
        engine="reference",
        engine_kind="llama.cpp",
        params={"backend": "cpu", "threads": host_threads()},
        correctness=CorrectnessPlan(prompts=tuple(prompts)),
    )


def _workspace(model: str, extras: dict[str, str]) -> Workspace:
    return Workspace(DeviceFacts(platform="linux", system="linux"), "bin", (), model, extras=extras)


def _failure(model: Artifact, results: Sequence[StepResult]) -> UserError:
    lines = b"".join(result.stderr for result in results).decode(errors="replace").strip().splitlines()
    said = "".join(f"\n  {line[:300]}" for line in lines[-6:])
    return UserError(f"the reference {model.name} does not run on this host. Name one that does.{said}")
