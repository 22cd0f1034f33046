"""llama.cpp: llama-bench for speeds; the generation program and llama-perplexity for correctness."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from farm.engines.llama_cpp import blocks, build, commands, options, output, stages
from farm.engines.llama_cpp.arguments import checked_arguments
from farm.plugin import (
    Block,
    Engine,
    Kind,
    Observation,
    Step,
    StepResult,
    TaskSpec,
    Workspace,
)


class LlamaCpp(Engine):
    model_format: str | None = "gguf"

    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        return options.parameters(kind)

    def programs(self, kind: Kind) -> Sequence[str]:
        return (build.BENCH if kind == "benchmark" else build.PERPLEXITY, build.COMPLETION, build.CLI)

    def survey(self, task: TaskSpec, workspace: Workspace) -> Sequence[Step]:
        return build.survey_steps(task, workspace)

    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        task = task.model_copy(update={"args": checked_arguments(task)})
        plan = commands.benchmark_steps if task.kind == "benchmark" else commands.correctness_steps
        return plan(task, workspace, build.Build(workspace.programs, survey))

    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        return output.observe(task, steps)

    def recognises(self, line: str) -> bool:
        return stages.stage_of(line) is not None

    def continues(self, before: str, after: str) -> bool:
        return stages.continues(before, after)

    def blocks(self, lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
        return blocks.cut(lines)
