"""Refuses raw arguments that would make a result differ from its label, or make several in one task."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from farm.model.errors import UserError
from farm.model.values import Param

_FLAG = re.compile(r"--?[A-Za-z][\w-]*(?==|$)")
_SEVERAL = re.compile(r".*,.*|[0-9]+-[0-9]+(?:[+*][0-9]+)?", re.DOTALL)
_SWITCHES = {True: ("1", "on", "true"), False: ("0", "off", "false")}

Spellings = Mapping[str, Collection[str]]
"""For each parameter, every flag that sets it."""


class ArgumentError(UserError):
    def __init__(self, flag: str, message: str) -> None:
        super().__init__(message)
        self.flag = flag


def flags_in(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each flag with its value, which is empty for a switch."""
    for word, after in zip(arguments, [*arguments[1:], ""], strict=False):
        if flag := _FLAG.match(word):
            yield flag[0], word[flag.end() + 1 :] or ("" if _FLAG.match(after) else after)


def refuse_overrides(
    arguments: Sequence[str], spellings: Spellings, params: Mapping[str, Param]
) -> tuple[str, ...]:
    """`params` are those that farm passes itself. Returns the arguments, less those that restate one."""
    own = {name: flags for name, flags in spellings.items() if name in params}
    kept = _without_restated(arguments, own, params)
    for flag, value in flags_in(kept):
        if name := _parameter_of(flag, own):
            raise ArgumentError(
                flag,
                f"'args' has {flag}, which overrules '{name}', so the result's label would be false. "
                f"Take it out of 'args', and write '{name}: {_as_yaml(value)}'.",
            )
    return kept


def _without_restated(
    arguments: Sequence[str], spellings: Spellings, params: Mapping[str, Param]
) -> tuple[str, ...]:
    """Less the flags that only repeat a parameter's value, which a benchmark would measure twice."""
    restated = set()
    for at, (flag, value) in enumerate(pairwise(arguments)):
        given = params.get(_parameter_of(flag, spellings) or "")
        if given is not None and value.lower() in (
            _SWITCHES[given] if isinstance(given, bool) else [str(given).lower()]
        ):
            restated |= {at, at + 1}
    return tuple(word for at, word in enumerate(arguments) if at not in restated)


def refuse_sweeps(arguments: Sequence[str], spellings: Spellings, *, single: Collection[str] = ()) -> None:
    """For a program that measures every value of a list. It does not for the flags in `single`."""
    seen: dict[str, str] = {}
    for flag, value in flags_in(arguments):
        name = _parameter_of(flag, spellings)
        values = f"{seen[name or flag]},{value}" if value and (name or flag) in seen else value
        seen[name or flag] = values
        if flag not in single and _SEVERAL.fullmatch(values):
            fix = (
                f"Take it out of 'args', and write '{name}: {_as_yaml(values)}'"
                if name
                else "List the build under 'engines' once for each value, each with its own 'args'"
            )
            raise ArgumentError(
                flag,
                f"'args' has {flag} {values}, which makes several measurements, and a task has one. {fix}.",
            )


def _parameter_of(flag: str, spellings: Spellings) -> str | None:
    plain = flag.replace("_", "-")
    return next((name for name, flags in spellings.items() if flag in flags or plain in flags), None)


def _as_yaml(value: str) -> str:
    """Only numbers are surely spelt alike in a flag and in a job."""
    if re.fullmatch(r"[0-9]+(?:,[0-9]+)+", value):
        return f"[{value.replace(',', ', ')}]"
    return "[…]" if _SEVERAL.fullmatch(value) else value if value.isdigit() else "…"
