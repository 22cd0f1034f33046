"""Alibaba's MNN: llm_bench for speeds, and llm_demo for answers."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from farm.engines.mnn import bench, blocks, demo, options
from farm.engines.mnn.model import OWN_CONFIG, chat_setup, read_model, survey_model
from farm.plugin import (
    IMPORTED,
    Block,
    ChatSetup,
    Engine,
    Frozen,
    Kind,
    Observation,
    Step,
    StepResult,
    TaskSpec,
    UserError,
    Workspace,
    dsp_environment,
)

_DEMO_OUTPUT = re.compile(
    rb"(?:config|model) path is |(?:prompt|decode) tokens num *= |(?:prefill|decode) speed *= "
)
_SPECULATIVE = re.compile(r'"speculative_type": "(?!none"|")')


class Mnn(Engine):
    settings: type[Frozen] = options.MnnSettings
    spellings: Mapping[str, Collection[str]] = options.SPELLINGS

    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        return options.parameters(kind, options.tool_for(kind, settings))

    def programs(self, kind: Kind) -> Sequence[str]:
        return (options.BENCH, options.DEMO) if kind == "benchmark" else (options.DEMO,)

    def survey(self, task: TaskSpec, workspace: Workspace) -> Sequence[Step]:
        uses_bench = options.tool_for(task.kind, task.settings) == options.BENCH
        return survey_model(workspace) + ([bench.survey_bench(workspace)] if uses_bench else [])

    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        if task.kind == "benchmark" and not (task.count("prompt_tokens") or task.count("decode_tokens")):
            raise UserError("the benchmark measures nothing. Set prompt_tokens or decode_tokens above 0.")
        model = read_model(task, workspace, survey)
        if options.tool_for(task.kind, task.settings) == options.BENCH:
            steps = [bench.plan_bench(task, workspace, model, survey)]
        else:
            steps = demo.plan_demo(task, workspace, model)
        if model.on_qnn or options.backend_name(task, workspace.device) == "hexagon":
            return [step.model_copy(update={"env": dsp_environment(workspace)}) for step in steps]
        return steps

    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        if task.kind == "correctness":
            return demo.observe_answers(task, steps)
        is_demo = task.settings.get("tool") == options.DEMO or any(
            result.step.name == IMPORTED and _DEMO_OUTPUT.search(result.stdout) for result in steps
        )
        seen = demo.observe_speeds(task, steps) if is_demo else bench.observe_bench(task, steps)
        configs = (result.step.files.get(OWN_CONFIG, "") for result in steps)
        return replace(seen, sparse=any(map(_SPECULATIVE.search, configs)), knows_count=True)

    def chat_setup(self, read: Callable[[str], bytes]) -> ChatSetup:
        return chat_setup(read)

    def recognises(self, line: str) -> bool:
        return blocks.recognises(line)

    def continues(self, before: str, after: str) -> bool:
        return blocks.continues(before, after)

    def blocks(self, lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
        return blocks.blocks(lines)
