"""Placeholders in a command's words."""

import re
from collections.abc import Mapping, Sequence

from farm.model.errors import UserError
from farm.model.values import Param

# {{name}} is a literal {name}. ${name} and any other braces are not ours.
_PLACEHOLDER = re.compile(r"\{(?P<literal>\{[A-Za-z_]\w*\})\}|(?<!\$)\{(?P<name>[A-Za-z_]\w*)\}")


def placeholders(words: Sequence[str]) -> list[str]:
    names = (match["name"] for word in words for match in _PLACEHOLDER.finditer(word))
    return list(dict.fromkeys(name for name in names if name))


def fill(words: Sequence[str], values: Mapping[str, Param]) -> tuple[str, ...]:
    """In one pass, so that braces in a prompt stay as they are."""

    def value_of(match: re.Match[str]) -> str:
        name = match["name"]
        if name is None:
            return match["literal"]
        if name not in values:
            raise UserError(
                f"the command uses {{{name}}}, which has no value. "
                f"Set '{name}' in the job, or write {{{{{name}}}}} for literal braces."
            )
        value = values[name]
        return str(value).lower() if isinstance(value, bool) else str(value)

    return tuple(_PLACEHOLDER.sub(value_of, word) for word in words)
