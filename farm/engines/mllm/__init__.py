"""mllm: its QNN ahead-of-time runners on Qualcomm's NPU, and its CPU benchmark."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from farm.engines.mllm import answers, blocks, commands, speeds
from farm.plugin import (
    AnyCase,
    Block,
    Engine,
    Frozen,
    Kind,
    Observation,
    Step,
    StepResult,
    TaskSpec,
    Workspace,
    decode,
)

# No `threads`: the CPU benchmark parses that flag and never uses it.
_SHARED = {
    "backend": Annotated[Literal["npu", "qnn", "htp", "cpu"], AnyCase],
    "repeats": PositiveInt,
    "context": PositiveInt,
    "ar_len": PositiveInt,
}
_LENGTHS = {"prompt_tokens": NonNegativeInt, "decode_tokens": NonNegativeInt}
_VERSION = re.compile(r"MLLM Build Version *: *(\S+)")


class Mllm(Engine):
    settings: type[Frozen] = commands.MllmSettings
    spellings: Mapping[str, Collection[str]] = commands.FLAGS
    own_template = "<|im_start|>user\n<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"

    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**_LENGTHS, **_SHARED} if kind == "benchmark" else _SHARED

    def survey(self, task: TaskSpec, workspace: Workspace) -> Sequence[Step]:
        return commands.survey_files(workspace)

    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        return commands.plan(task, workspace, survey)

    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        observe = answers.observe_answers if task.kind == "correctness" else speeds.observe_speeds
        # Only the CPU benchmark prints it, and what a model says must not pass for it.
        found = _VERSION.search(decode(steps[0].stdout)) if steps and task.kind == "benchmark" else None
        return replace(observe(task, steps), build_name=found[1] if found else None)

    def recognises(self, line: str) -> bool:
        return blocks.recognises(line)

    def continues(self, before: str, after: str) -> bool:
        return blocks.continues(before, after)

    def blocks(self, lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
        return blocks.blocks(lines)
