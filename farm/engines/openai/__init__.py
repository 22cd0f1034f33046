"""Any server with OpenAI's API, such as vLLM or MindIE. The job gives the command that starts it."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, NonNegativeInt, PositiveInt

from farm.engines.command.program import parameter_type, program_step, require_build
from farm.engines.command.reading import read_placement
from farm.engines.command.settings import Words
from farm.plugin import (
    POINT_PARAMETERS,
    Engine,
    Frozen,
    Kind,
    Listener,
    Observation,
    Param,
    Pattern,
    Step,
    StepResult,
    TaskSpec,
    Word,
    Workspace,
    decode,
    fill,
    observe_served,
    placeholders,
    served_steps,
    server_capacity,
)
from farm.plugin import Placement as Placement
from farm.plugin import UserError as UserError

_GIVEN = ("model", "build", "port", "max_concurrency", "max_context")
_SAMPLING = {
    "temperature": Annotated[float, Field(ge=0, allow_inf_nan=False)],
    "seed": NonNegativeInt,
    "repeats": PositiveInt,
}


def _starts_one_server(words: tuple[str, ...]) -> tuple[str, ...]:
    used = placeholders(words)
    if "port" not in used:
        raise ValueError(
            "the server must listen where farm says. Add, for instance, --host 127.0.0.1 --port {port}"
        )
    for name in (each for each in used if each in POINT_PARAMETERS):
        raise ValueError(
            f"one start of the server is for every {{{name}}}. Use {{max_concurrency}} or {{max_context}}"
        )
    return words


def _as_json(body: Any) -> Any:
    """A job's values arrive as text. `false`, `1` and `null` are meant as JSON's."""
    if isinstance(body, dict):
        return {key: _as_json(value) for key, value in body.items()}
    if isinstance(body, list):
        return list(map(_as_json, body))
    with suppress(ValueError, TypeError):
        return json.loads(body)
    return body


class OpenAISettings(Frozen):
    serve: Annotated[Words, AfterValidator(_starts_one_server)]
    ready: Annotated[str, Field(pattern=r"^/[!-~]*$")] | None = None
    body: Annotated[dict[str, JsonValue], BeforeValidator(_as_json)] = {}
    fallback: Pattern | None = None
    accelerator: Pattern | None = None


class OpenAI(Engine):
    kinds: Collection[Kind] = ("correctness", "serving")
    serves: Collection[Kind] = kinds
    settings: type[Frozen] = OpenAISettings
    needs_build = False

    def parameters(self, kind: Kind, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        used = placeholders(OpenAISettings.model_validate(settings).serve)
        own = {name: parameter_type(name) for name in used if name not in _GIVEN}
        return {"backend": Word, **own, **(_SAMPLING if kind == "correctness" else {})}

    def steps(self, task: TaskSpec, workspace: Workspace, survey: Mapping[str, StepResult]) -> Sequence[Step]:
        settings = OpenAISettings.model_validate(task.settings)
        require_build(settings.serve, workspace)
        given: tuple[Param, ...] = (
            workspace.model,
            workspace.programs,
            workspace.port,
            *server_capacity(task),
        )
        values = {"npus": 1, **task.params, **workspace.files, **dict(zip(_GIVEN, given, strict=True))}
        server = program_step("server", fill(settings.serve, values) + task.args, workspace)
        return served_steps(task, server, Listener(port=workspace.port, ready=settings.ready), settings.body)

    def observe(self, task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
        if not task.settings:
            return Observation(missing="a server that farm has started")
        settings = OpenAISettings.model_validate(task.settings)
        log = decode(b"\n".join(each.stderr for each in steps if each.step.listener))
        placement = read_placement(log, settings.fallback, settings.accelerator)
        return replace(observe_served(task, steps), placement=placement)
