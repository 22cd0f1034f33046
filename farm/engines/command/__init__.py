"""Any program as an engine: the job file gives its command line, and says where its figures stand."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from farm.engines.command.benchmark import read_benchmark, runs_wanted
from farm.engines.command.program import parameter_type, program_step, require_build
from farm.engines.command.reading import read_answers
from farm.engines.command.run import as_number
from farm.engines.command.settings import CommandSettings, Words
from farm.engines.command.sources import with_fresh_sources
from farm.plugin import (
    Engine,
    Frozen,
    Kind,
    Observation,
    Param,
    Step,
    StepResult,
    TaskSpec,
    UserError,
    Workspace,
    fill,
    flags_in,
    placeholders,
    questions,
    refuse_overrides,
)
from farm.plugin import Word as Word
from farm.plugin import number_or_text as number_or_text

_PROMPT_FILE = "prompt.txt"
_GIVEN = {
    "benchmark": ("model", "build"),
    "correctness": ("model", "build", "prompt", "prompt_file", "max_tokens"),
}


class Command(Engine):
    settings: type[Frozen] = CommandSettings
    needs_build = False

    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        # Only the commands count, so that a mistake in a metric hides none among the parameters.
        commands = {
            key: TypeAdapter[Any](Words | None).validate_python(settings.get(key))
            for key in ("run", "generate")
        }
        used = placeholders(_words(kind, CommandSettings.model_construct(None, **commands)))
        names = [*used, "backend", "repeats"]
        return {name: parameter_type(name) for name in names if name not in _GIVEN[kind]}

    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        settings = CommandSettings.model_validate(task.settings)
        words = _words(task.kind, settings)
        used = placeholders(words)
        require_build(words, workspace)
        _refuse_overrides(task, words)
        values = {**task.params, **workspace.files, "model": workspace.model, "build": workspace.programs}
        if task.kind == "benchmark":
            return _runs(
                settings, task, program_step("run", fill(words, values) + task.args, workspace), workspace
            )
        steps = []
        for question in questions(task):
            prompt = question.prompt
            asked: dict[str, Param] = {
                "prompt": prompt.text,
                "prompt_file": _PROMPT_FILE,
                "max_tokens": prompt.max_tokens,
            }
            step = program_step(question.step, fill(words, {**values, **asked}) + task.args, workspace)
            if "prompt_file" in used:
                step = step.model_copy(update={"files": {_PROMPT_FILE: prompt.text}})
            elif "prompt" not in used:
                step = step.model_copy(update={"stdin": prompt.text})
            steps.append(step)
        return steps

    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        if not task.settings:
            return Observation(missing="figures that the engine's 'metrics' describe")
        settings = CommandSettings.model_validate(task.settings)
        if task.kind == "benchmark":
            return read_benchmark(settings, task, steps)
        return read_answers(settings, task, steps)


def _words(kind: Kind, settings: CommandSettings) -> tuple[str, ...]:
    key, words = ("run", settings.run) if kind == "benchmark" else ("generate", settings.generate)
    if words is None:
        raise UserError(f"a {kind} task needs '{key}' under engine: the command to run.")
    return words


def _runs(settings: CommandSettings, task: TaskSpec, step: Step, workspace: Workspace) -> list[Step]:
    for name in (name for figure in settings.figures for name in figure.names):
        if name not in settings.named and as_number(task.params.get(name)) is None:
            value = repr(task.params[name]) if name in task.params else "a file"
            raise UserError(f"an expr uses '{name}', which is {value}. Only a number can stand there.")
    step, count = with_fresh_sources(step, settings, workspace), runs_wanted(settings, task)
    if count == 1:
        return [step]
    return [step.model_copy(update={"name": f"repeat-{repeat + 1}"}) for repeat in range(count)]


def _refuse_overrides(task: TaskSpec, words: Sequence[str]) -> None:
    """Only of numbers: an unknown program may well take a flag such as -D several times."""
    flags = {value: flag for flag, value in flags_in(words)}
    numbers = [word for pair in flags_in(task.args) if pair[1].isdigit() for word in pair]
    counts = (name for name in task.params if task.count(name) is not None and f"{{{name}}}" in flags)
    refuse_overrides(numbers, {name: (flags[f"{{{name}}}"],) for name in counts}, task.params)
