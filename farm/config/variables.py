"""`${NAME}`, `${NAME:-default}` and `${NAME:?what to set it to}` in a file's values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from farm.config.plugins import plugin_names
from farm.config.yaml_tree import Place
from farm.model.errors import did_you_mean
from farm.model.secrets import URL_CREDENTIAL, is_secret, private_parts, reference

VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)

_VARIABLE = re.compile(r"\$(\$)(?=\{)|\$\{(?P<name>[A-Za-z_]\w*)(?::?(?P<kind>[-?])(?P<rest>[^}]*))?\}")
_FOR_THE_SHELL = ("FARM_INPUT", "FARM_OUTPUT")
_AS_PASSWORD = re.compile(r"://[^\s/:@]*:\$\{(\w+)[^\s/}]*\}@")


@dataclass(frozen=True)
class FoundSecret:
    line: int
    origin: Literal["environment", "--set", "text"]
    value: str | None = field(repr=False)


class Variables:
    """Substitutes after parsing, so that a value can never change the file's structure."""

    def __init__(self, path: Path, given: Mapping[str, str], environment: Mapping[str, str]) -> None:
        self._path = path
        self._given = given
        self._values = {**environment, **given}
        self._used: set[str] = set()
        self._missing: dict[str, tuple[int, str]] = {}
        self.unset_at: set[Place] = set()
        self._listed: set[str] = set()
        self._private: set[str] = set()
        self.secrets: dict[str, FoundSecret] = {}
        self.exposed_secrets: list[tuple[int, str]] = []
        self.filled_in_secrets: list[str] = []

    @property
    def from_environment(self) -> frozenset[str]:
        return frozenset(name for name in self._used - self._given.keys() if self._values.get(name))

    @property
    def public(self) -> dict[str, str]:
        """The values that were used, but for secrets and for what went into a URL's login or query."""
        names = sorted(self._used - self._private - self.secrets.keys())
        return {
            name: value for name in names if (value := self._values.get(name)) and not is_secret(name, value)
        }

    def expand(self, text: str, line: int, place: Place) -> str | list[str]:
        """In a job's commands, a secret becomes a reference. The job's `secrets` must come first."""
        passwords = _AS_PASSWORD.findall(text)
        expanded = _VARIABLE.sub(lambda match: self._value(match, line, place, passwords), text)
        for part in private_parts(expanded):
            named = (match["name"] for match in _VARIABLE.finditer(text))
            self._private.update(name for name in named if self._values.get(name, "") in part)
        if is_in_command(place) and "://" in expanded:
            expanded = URL_CREDENTIAL.sub(lambda match: self._without_credential(match, line), expanded)
        # `--set THREADS=[2,4]` makes an axis out of `threads: ${THREADS}`.
        if _VARIABLE.fullmatch(text) and re.fullmatch(r"\[[\w\s.,+-]+\]", expanded):
            return [item.strip() for item in expanded[1:-1].split(",")]
        return expanded

    def list_secret(self, name: str, line: int) -> None:
        self._listed.add(name)
        self._used.add(name)
        self._refer_to(name, line)

    def _refer_to(self, name: str, line: int) -> str:
        origin: Literal["environment", "--set"] = "--set" if self._given.get(name) else "environment"
        self.secrets.setdefault(name, FoundSecret(line, origin, self._values.get(name)))
        return reference(name)

    def _without_credential(self, match: re.Match[str], line: int) -> str:
        group = match.lastgroup or 0
        written = {found.value: name for name, found in self.secrets.items() if found.origin == "text"}
        name = written.get(match[group], f"URL_SECRET_{len(written) + 1}")
        self.secrets.setdefault(name, FoundSecret(line, "text", match[group]))
        text, (start, end) = match.string, match.span(group)
        return text[match.start() : start] + reference(name) + text[end : match.end()]

    def _value(self, match: re.Match[str], line: int, place: Place, passwords: list[str]) -> str:
        name = match["name"]
        if name is None:
            return "$"
        if name in _FOR_THE_SHELL:
            return match[0]
        self._used.add(name)
        value = self._values.get(name)
        # Several words that hold a URL must stay several, so only that URL's credential is taken out.
        one_word = value if value and len(value.split()) == 1 else ""
        if name in self._listed or (value and (name in passwords or is_secret(name, one_word))):
            if is_in_command(place):
                return self._refer_to(name, line)
            self._private.add(name)
            self.filled_in_secrets.append(value or "")
            if is_stored(place):
                self.exposed_secrets.append((line, name))
        if value:
            return value
        if match["kind"] == "-":
            return match["rest"]
        advice = (
            f"{match['rest'].rstrip('.')}." if match["rest"] else f"For the plain text, write $${{{name}}}."
        )
        message = f"{self._path}:{line}: {name} is not set: pass --set {name}=… or export it. {advice}"
        self._missing.setdefault(name, (line, message))
        self.unset_at.add(place)
        return ""

    def problems(self) -> list[tuple[int, str]]:
        """With their lines: every variable that had no value, and any that was given in vain."""
        in_vain = [
            f"{self._path}: --set {name} has no effect, because the file has no ${{{name}}}."
            + did_you_mean(name, self._used)
            for name in self._given
            if name not in self._used
        ]
        return [*((0, each) for each in in_vain), *self._missing.values()]


def is_in_command(place: Place) -> bool:
    """Whether a job's value is part of what runs on the device."""
    match place:
        case ("engine", key, *_) | ("engines", _, key, *_):
            return key in ("run", "generate", "args", "env")
        case ("setup" | "teardown", *_):
            return True
        case (kind, "args" | "env", *_):
            return kind in plugin_names("kind")
    return False


def is_stored(place: Place) -> bool:
    """All of a job's values are, but for those that say where to get a file and how to make it."""
    match place:
        case (
            ("files", *_)
            | ("models", _)
            | ("models", _, "from" | "glob" | "prepare" | "tokenizer" | "reference", *_)
        ):
            return False
        case ("engine", key, *_) | ("engines", _, key, *_):
            return key != "from"
        case ("correctness", key, *_):
            return key not in ("tokenizer", "reference", "prompts_from")
    return True
