"""A YAML file that remembers its lines, so that every error can name one."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, to_jsonable_python

from farm.config.variables import VARIABLE_NAME, FoundSecret, Variables
from farm.config.yaml_tree import Place, TreeReader, compose, read_bytes
from farm.model.errors import UserError, did_you_mean

Parsed = TypeVar("Parsed")

_MAPPING = Path("job")
_MOST_ERRORS = 50
_WANTED = {
    "dict_type": "keys and values",
    "model_type": "keys and values",
    "tuple_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


@dataclass(frozen=True)
class Mistake:
    line: int
    text: str
    """With its file and line."""
    place: Place = ()
    of_key: bool = False
    """It is one whatever the value."""


class MistakesError(UserError):
    """Each once, in the order of their lines."""

    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        self.mistakes = sorted({each.text: each for each in mistakes}.values(), key=lambda each: each.line)
        texts = [each.text for each in self.mistakes[:_MOST_ERRORS]]
        more = len(self.mistakes) - len(texts)
        super().__init__("\n".join(texts) + (f"\n… and {more:,} more." if more else ""))


class _Reader(TreeReader):
    """Can read a job's `secrets` ahead of its values."""

    def __init__(self, path: Path, variables: Variables) -> None:
        super().__init__(path, variables.expand)
        self._variables = variables

    def list_secrets(self, root: yaml.Node) -> None:
        entries = self._entries(root, 0) if isinstance(root, yaml.MappingNode) else {}
        if "secrets" in entries:
            line, node = entries["secrets"]
            # As they are written: a ${NAME} here would put the value where a name is shown.
            for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
                if not isinstance(item, yaml.ScalarNode) or not VARIABLE_NAME.fullmatch(item.value):
                    raise UserError(
                        f"{self._path}:{line}: 'secrets' takes only the names of variables, "
                        "as in secrets: [HF_TOKEN]."
                    )
                self._variables.list_secret(item.value, line)


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    lines: Mapping[Place, int]
    from_environment: frozenset[str] = frozenset()
    """The variables whose values came from there."""
    secrets: Mapping[str, FoundSecret] = field(default_factory=dict)
    """Those that a job lists, and those for which `data` holds a reference."""
    exposed_secrets: Sequence[tuple[int, str]] = ()
    """The line and name of each that stands where no reference can."""
    filled_in_secrets: Sequence[str] = field(default=(), repr=False)
    """The values that `data` holds as they are."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those that it used, without its secrets."""
    content: bytes = field(default=b"", repr=False)
    variable_mistakes: Sequence[Mistake] = ()
    """They wait to be told with the others: `parse` refuses a document that has any."""
    unset_at: frozenset[Place] = frozenset()
    """The values that lack a variable."""

    @classmethod
    def load(cls, path: Path, variables: Mapping[str, str] | None = None) -> "Document":
        return cls.from_bytes(path, read_bytes(path), variables)

    @classmethod
    def from_bytes(cls, path: Path, content: bytes, variables: Mapping[str, str] | None = None) -> "Document":
        root = compose(path, content)
        if root is None:
            raise UserError(f"{path}:1: the file is empty. Is it the right one?")
        substitution = Variables(path, variables or {}, os.environ)
        reader = _Reader(path, substitution)
        reader.list_secrets(root)
        data = reader.read(root)
        secrets = substitution.secrets, substitution.exposed_secrets, substitution.filled_in_secrets
        return cls(
            path,
            data,
            reader.lines,
            substitution.from_environment,
            *secrets,
            substitution.public,
            content,
            variable_mistakes=[Mistake(*each) for each in substitution.problems()],
            unset_at=frozenset(substitution.unset_at),
        )

    @classmethod
    def from_mapping(cls, data: Mapping[str, Any], variables: Mapping[str, str] | None = None) -> "Document":
        """Its paths start from the current folder."""
        try:
            plain = to_jsonable_python(data, fallback=_plain)
        except ValueError as error:
            raise UserError(f"the job holds what no job file could: {error}") from None
        text = yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
        return cls.from_bytes(_MAPPING, text.encode(), variables)

    @property
    def text(self) -> str:
        return self.content.decode(yaml.reader.Reader(self.content).encoding).removeprefix("\ufeff")

    @property
    def secret_values(self) -> list[str]:
        return [*self.filled_in_secrets, *(each.value for each in self.secrets.values() if each.value)]

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def where(self, place: Place) -> str:
        """`file:line` of the deepest part of `place` that the file has. A mapping has keys for lines."""
        known = self._known(place)
        if self.path is _MAPPING:
            return f"{self.path}:{'.'.join(map(str, known)) or 'top'}"
        return f"{self.path}:{self.lines.get(known, 1)}"

    def _known(self, place: Place) -> Place:
        known: Place = ()
        for part in place:
            if (*known, part) in self.lines:
                known = (*known, part)
        return known

    def mistake(self, place: Place, message: str, *, of_key: bool = False) -> Mistake:
        line = self.lines.get(self._known(place), 1)
        return Mistake(line, f"{self.where(place)}: {message}", place, of_key)

    def refusal(self, mistakes: Iterable[Mistake]) -> MistakesError:
        """With the mistakes of its variables, and without those that only follow from them."""
        own = (each for each in mistakes if each.of_key or not self._lacks_a_variable(each.place))
        return MistakesError([*self.variable_mistakes, *own])

    def _lacks_a_variable(self, place: Place) -> bool:
        # The checks of an `env` speak of it as a whole.
        wholes = {each[:-1] if each[-2:-1] == ("env",) else each for each in self.unset_at}
        return place in wholes or any(place[: len(each)] == each for each in self.unset_at)

    def error(self, place: Place, message: str) -> UserError:
        return self.refusal([self.mistake(place, message)])

    @contextmanager
    def blame(self, place: Place) -> Iterator[None]:
        """Puts this place in front of any UserError from the block."""
        try:
            yield
        except UserError as error:
            if str(error).startswith(f"{self.path}:"):
                raise
            raise self.error(place, str(error)) from None

    def parse(self, kind: type[Parsed], value: Any, place: Place = ()) -> Parsed:
        """Validates `value`, which stands at `place`, as a model or any other type."""
        try:
            parsed = TypeAdapter(kind).validate_python(value)
        except ValidationError as failure:
            # A misspelt key also counts as a missing one, and the misspelling says it better.
            errors = sorted(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
            told = (self._describe(kind, place, error) for error in errors if not _is_echo(error, errors))
            raise self.refusal(told) from None
        if self.variable_mistakes:
            raise self.refusal(())
        return parsed

    def _describe(self, kind: Any, base: Place, error: ErrorDetails) -> Mistake:
        place = (*base, *error["loc"])
        keys = [part for part in place if isinstance(part, str) and part != "[key]"]
        key = f"'{keys[-1]}'" if keys else "the file"
        under = f" under {'.'.join(keys[:-1])}" if len(keys) > 1 else ""
        if error["type"] == "extra_forbidden":
            known = _keys_at(kind, error["loc"][:-1])
            message = f"unknown key {key}{under}.{did_you_mean(keys[-1], known)}"
            if " " in keys[-1] or error["input"] is None or "text" in known:
                message += " If it is part of a text, put the text in quotes."
        elif error["type"] == "missing":
            message = f"{key} is missing{under}. Add it."
        elif error["type"] == "value_error":
            message = f"{'.'.join(keys) + ': ' if keys else ''}{error['ctx']['error']}."
        elif error["input"] is None:
            message = f"{key}{under} has no value. Give it one, or remove it."
        else:
            wanted = _WANTED.get(error["type"])
            problem = f"should be {wanted}" if wanted else error["msg"].partition(" ")[2]
            message = f"{key}{under} {problem}, not {_shown(error['input'])}."
        return self.mistake(place, message, of_key=error["type"] == "extra_forbidden")


def _plain(value: Any) -> Any:
    """Other mappings than dict, ranges, and the numbers and arrays of numpy and pandas."""
    if isinstance(value, Mapping | range):
        return dict(value) if isinstance(value, Mapping) else list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise ValueError(f"a {type(value).__name__}. Use text, numbers, paths, lists and dicts.")


def _is_echo(error: ErrorDetails, errors: list[ErrorDetails]) -> bool:
    parent = error["loc"][:-1] if error["type"] == "missing" else error["loc"]
    return error["type"] in ("missing", "too_short") and any(
        other is not error and other["type"] != "missing" and other["loc"][: len(parent)] == parent
        for other in errors
    )


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "empty" if not value else "a list" if isinstance(value, list) else "keys and values"
    return repr(str(value)[:60])


def _keys_at(kind: Any, place: Place) -> list[str]:
    """The valid keys of the model that is reached by following `place` from `kind`."""
    model = _model_in(kind)
    if model is None:
        return []
    fields = {each.alias or name: each for name, each in model.model_fields.items()}
    for depth, part in enumerate(place):
        annotation = fields[part].annotation if isinstance(part, str) and part in fields else None
        if _model_in(annotation):
            named_entries = getattr(annotation, "__origin__", None) is dict
            return _keys_at(annotation, place[depth + 1 + named_entries :])
    return list(fields)


def _model_in(kind: Any) -> type[BaseModel] | None:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_model_in, get_args(kind))), None)
