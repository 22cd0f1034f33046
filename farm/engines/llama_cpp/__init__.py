"""llama.cpp: llama-bench for speeds; the generation program and llama-perplexity for correctness."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from farm.engines.llama_cpp import blocks, build, commands, options, output, stages
from farm.engines.llama_cpp.arguments import FLAGS, checked_arguments
from farm.engines.llama_cpp.operators import output as operator_log
from farm.engines.llama_cpp.operators.report import read_report
from farm.engines.llama_cpp.operators.steps import first_step, operator_steps
from farm.plugin import (
    Block,
    Engine,
    Kind,
    Observation,
    OperatorGoal,
    Step,
    StepResult,
    TaskSpec,
    Workspace,
)


class LlamaCpp(Engine):
    kinds: Collection[Kind] = ("benchmark", "correctness", "operators", "serving")
    serves: Collection[Kind] = ("serving",)
    model_format: str | None = "gguf"
    spellings: Mapping[str, Collection[str]] = FLAGS

    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        return options.parameters(kind)

    def programs(self, kind: Kind) -> Sequence[str]:
        if kind == "serving":
            return (build.SERVER,)
        own = {"benchmark": [build.BENCH], "operators": [build.BENCH, build.OPERATORS]}
        return (*own.get(kind, [build.PERPLEXITY, build.OPERATORS]), build.COMPLETION, build.CLI)

    def survey(self, task: TaskSpec, workspace: Workspace) -> Sequence[Step]:
        return build.survey_steps(task, workspace)

    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        task = task.model_copy(update={"args": checked_arguments(task)})
        if task.kind == "operators":
            return [first_step(task, workspace)]
        plans = {"benchmark": commands.benchmark_steps, "serving": commands.serving_steps}
        plan = plans.get(task.kind, commands.correctness_steps)
        return plan(task, workspace, build.Build(workspace.programs, survey))

    def operator_steps(
        self, goal: OperatorGoal, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]
    ) -> Generator[Step, StepResult, None]:
        task = task.model_copy(update={"args": checked_arguments(task)})
        return operator_steps(goal, task, workspace, build.Build(workspace.programs, survey))

    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        if task.kind == "operators":
            return Observation(operators=read_report(steps))
        return output.observe(task, steps)

    def recognises(self, line: str) -> bool:
        return stages.stage_of(line) is not None or operator_log.is_own_line(line)

    def continues(self, before: str, after: str) -> bool:
        if operator_log.is_own_line(before) or operator_log.is_own_line(after):
            return not ("backends passed" in before or stages.stage_of(after) is stages.Stage.COMMAND)
        return stages.continues(before, after)

    def blocks(self, lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
        if not any(map(operator_log.is_own_line, map(itemgetter(1), lines))):
            return blocks.cut(lines)
        own = [at for at, (_, text) in enumerate(lines) if operator_log.is_own_line(text)]
        # Whatever else one heading holds lies before or after the operator tests, which may end in a crash.
        later = (at for at in range(own[-1], len(lines)) if stages.begins_a_run(lines[at][1]))
        start, end = own[0], next(later, len(lines))
        before = (each for each in blocks.cut(lines[:start]) if not each.unread)
        return chain(before, operator_log.cut(lines[start:end]), blocks.cut(lines[end:]))
