"""A command line from a job file, as the engines `command` and `openai` both take it."""

import posixpath
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeInt, PositiveInt

from farm.plugin import Param, Step, UserError, Word, Workspace, number_or_text, placeholders

_COMMON = {
    "prompt_tokens": NonNegativeInt,
    "decode_tokens": NonNegativeInt,
    "threads": PositiveInt,
    "repeats": PositiveInt,
    "context": PositiveInt,
    "backend": Word,
}
_ANY = Annotated[Param, BeforeValidator(number_or_text)]


def parameter_type(name: str) -> Any:
    return _COMMON.get(name, _ANY)


def require_build(words: Sequence[str], workspace: Workspace) -> None:
    if "build" in placeholders(words) and not workspace.programs:
        raise UserError("the command uses {build}, and the engine has none. Add 'from' under engine.")


def program_step(name: str, argv: tuple[str, ...], workspace: Workspace) -> Step:
    if not workspace.programs:
        return Step(name=name, argv=argv)
    program = argv[0]
    if "/" in program:
        inside = program.removeprefix("./")
        if workspace.programs.endswith("/bin"):
            inside = inside.removeprefix("bin/")
        program = posixpath.join(workspace.programs, inside)
    # The build comes first on the PATH, and an interpreter such as `sh` is still found after it.
    return Step(name=name, argv=(program, *argv[1:]), env={"PATH": workspace.programs})
