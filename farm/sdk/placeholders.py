"""Placeholders in a command's words, and in lines of shell."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence

from farm.model.errors import UserError
from farm.model.secrets import REFERENCE
from farm.model.values import Param

# {{name}} is a literal {name}. ${name} and any other braces are not ours.
_PLACEHOLDER = re.compile(r"\{(?P<literal>\{[A-Za-z_]\w*\})\}|(?<!\$)\{(?P<name>[A-Za-z_]\w*)\}")

_SHELL_PART = re.compile(r"""\\.|(?<!\S)#.*|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|(?:[^\\'"#]|(?<=\S)#)+""")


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


def fill_known(text: str, values: Mapping[str, str]) -> str:
    """Other braces stay as they are, since a chat template or an awk program has its own."""

    def value_of(match: re.Match[str]) -> str:
        if match["literal"] and match["literal"][1:-1] in values:
            return match["literal"]
        return values.get(match["name"], match[0])

    return _PLACEHOLDER.sub(value_of, text)


def fill_shell(line: str, paths: Mapping[str, str], variable_of: Callable[[str], str]) -> str:
    """Each path, and each secret's variable, arrives as one word, inside quotes or outside them."""

    def filled(part: re.Match[str]) -> str:
        quote = part[0][0] if part[0][0] in "'\"" else ""
        words = {
            name: path if (word := shlex.quote(path)) == path else f"{quote}{word}{quote}"
            for name, path in paths.items()
        }
        text = fill_known(part[0], words)
        return REFERENCE.sub(lambda secret: f'{quote}"${variable_of(secret[1])}"{quote}', text)

    return _SHELL_PART.sub(filled, line)
