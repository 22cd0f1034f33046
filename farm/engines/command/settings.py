"""The keys under `engine:` that describe a program farm has never heard of."""

import keyword
import re
import shlex
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from farm.engines.command.expression import Expression
from farm.plugin import BUILT_IN_METRICS, AnyCase, Better, Frozen, Name, Pattern, placeholders

_JSON_PATH = re.compile(r"(?:[^.\[\]]+|\[(?:-?\d+|\*)\])(?:\.[^.\[\]]+|\[(?:-?\d+|\*)\])*")


def _split(value: Any) -> Any:
    if isinstance(value, str):
        words = shlex.split(value)
        if words and "\xa0" in words[0]:
            raise ValueError("the command has no-break spaces, as if copied from a web page. Type them again")
        return words
    if isinstance(value, list | tuple):
        if any(isinstance(word, dict) for word in value):
            raise ValueError('YAML reads a bare {name} as a mapping. Quote it, as in "{model}"')
        return [str(word) if type(word) in (int, float) else word for word in value]
    return value


def _is_json_path(path: str) -> str:
    if not _JSON_PATH.fullmatch(path):
        raise ValueError(f"{path!r} is not a JSON path. Write it like results[0].speed or runs[*].speed")
    return path


def _is_arithmetic(text: str) -> str:
    if not Expression(text).names:
        raise ValueError(f"{text!r} measures nothing. Use a metric, a value or a parameter in it")
    return text


def _is_own_file(name: str) -> str:
    if name.startswith(("/", "~")) or {"", ".."} & set(name.split("/")) or re.search(r"[*?{}\0]", name):
        raise ValueError(
            f"{name!r} is not one file in the attempt's folder. Have the program write to a plain name, "
            "such as profile.json"
        )
    return name


def _can_be_used(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or keyword.iskeyword(name):
        raise ValueError(f"an expr cannot use the name {name!r}. Choose one like start_ms")
    return name


def _true_or_tag(value: Any) -> Any:
    return {"true": True, "false": False}.get(value, value) if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_split), Field(min_length=1)]


class Figure(Frozen):
    """Where a number stands, or how it follows from others."""

    pattern: Pattern | None = None
    path: Annotated[str, AfterValidator(_is_json_path)] | None = Field(None, alias="json")
    expr: Annotated[str, AfterValidator(_is_arithmetic)] | None = None
    prefix: Name | None = None
    """What stands before the JSON on its line."""
    file: Annotated[Name, AfterValidator(_is_own_file)] | None = None
    logcat: Annotated[bool | Name, BeforeValidator(_true_or_tag)] = False
    """A tag, or true for all."""
    duration: Literal["s", "ms", "us"] | None = None
    """The text is a time with its unit, and is wanted in this unit."""

    @property
    def names(self) -> tuple[str, ...]:
        return Expression(self.expr).names if self.expr else ()

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if [self.pattern, self.path, self.expr].count(None) != 2:
            raise ValueError("give either 'pattern', 'json' or 'expr'")
        for key in ("prefix", "file", "logcat", "duration"):
            if self.expr and getattr(self, key):
                raise ValueError(f"an 'expr' reads nothing itself. Move '{key}' to the values that it uses")
        if self.prefix and self.pattern is not None:
            raise ValueError("'prefix' goes with 'json'. Write it into the pattern instead")
        if self.file and self.logcat:
            raise ValueError("give either 'file' or 'logcat'")
        if self.pattern is not None and re.compile(self.pattern).groups > 1:
            raise ValueError("the pattern may capture only the number. Write other groups as (?:...)")
        if (
            self.pattern is not None
            and "(" not in self.pattern
            and re.search(r"(?<!\\)[a-z]{2}", self.pattern)
        ):
            raise ValueError("the pattern must capture the number in brackets, as in 'decode: (\\S+)'")
        return self


class Value(Figure):
    once: bool = False
    """It is printed once for all of the program's own repeats."""


class MetricFigure(Figure):
    unit: Annotated[Name, Field(max_length=24)] | None = None
    better: Annotated[Better, AnyCase] | None = None


def _agree_with_built_in(metrics: dict[str, MetricFigure]) -> dict[str, MetricFigure]:
    for name, figure in metrics.items():
        if (
            (known := BUILT_IN_METRICS.get(name))
            and known.better
            and figure.better not in (None, known.better)
        ):
            raise ValueError(
                f"{name} is in {known.unit}, where {known.better} is better. "
                "Remove 'better', or give the metric another name"
            )
        if known and figure.duration not in (None, known.unit):
            fix = f"Write 'duration: {known.unit}'" if known.unit in ("s", "ms") else "Remove 'duration'"
            raise ValueError(f"{name} is not in {figure.duration}. {fix}")
    return metrics


class CommandSettings(Frozen):
    run: Words | None = None
    metrics: Annotated[dict[Name, MetricFigure], AfterValidator(_agree_with_built_in)] = {}
    values: dict[Annotated[str, AfterValidator(_can_be_used)], Value] = {}
    """Numbers for an `expr` to use, which are not reported."""
    tokens_prompted: Figure | None = None
    tokens_generated: Figure | None = None
    """The tokens that each repeat really decoded."""
    fallback: Pattern | None = None
    accelerator: Pattern | None = None
    generate: Words | None = None
    answer: Pattern | None = None
    token_ids: Pattern | None = None

    @property
    def placeholders(self) -> list[str]:
        return placeholders(self.run or ())

    @property
    def _counts(self) -> dict[str, Figure]:
        counts = {"tokens_prompted": self.tokens_prompted, "tokens_generated": self.tokens_generated}
        return {name: figure for name, figure in counts.items() if figure}

    @property
    def figures(self) -> list[Figure]:
        return [*self._counts.values(), *self.values.values(), *self.metrics.values()]

    @property
    def named(self) -> dict[str, Figure]:
        """All that an `expr` may use, besides parameters."""
        return {**self._counts, **self.values, **self.metrics}

    def inputs(self, figure: Figure) -> list[str]:
        """Every name that it rests on, directly or through others."""
        named, found = self.named, list(figure.names)
        for name in found:
            found.extend([each for each in named[name].names if each not in found] if name in named else [])
        return found

    def holds_for_every_repeat(self, name: str) -> bool:
        figure = self.named.get(name)
        if figure is None or (isinstance(figure, Value) and figure.once):
            return True
        return bool(figure.expr) and all(map(self.holds_for_every_repeat, figure.names))

    @model_validator(mode="after")
    def _can_be_computed(self) -> Self:
        parameters = [name for name in self.placeholders if name not in ("model", "build")]
        known = [*self._counts, *self.values, *self.metrics, *parameters]
        owned = [*self._counts.items(), *self.values.items(), *self.metrics.items()]
        uses = [(owner, name) for owner, figure in owned for name in figure.names]
        for owner, name in uses:
            if name not in known:
                close = get_close_matches(name, known, 1)
                raise ValueError(
                    f"the expr of {owner} uses '{name}', which is no metric, value or parameter of 'run'. "
                    + (f"Write '{close[0]}', or add it under 'values'" if close else "Add it under 'values'")
                )
        for name in (*self.values, *(name for _, name in uses)):
            if known.count(name) > 1:
                raise ValueError(f"'{name}' names two of the metrics, values and parameters. Rename one")
        try:
            TopologicalSorter({name: figure.names for name, figure in self.named.items()}).prepare()
        except CycleError as error:
            circle = " needs ".join(reversed(error.args[1]))
            raise ValueError(f"{circle}. Read one of them with 'pattern' or 'json'") from None
        return self

    @model_validator(mode="after")
    def _has_something_to_do(self) -> Self:
        if self.run is None and self.generate is None:
            raise ValueError("a command engine needs 'run' for a benchmark, or 'generate' for correctness")
        if self.run is not None and not self.metrics:
            raise ValueError("'run' needs 'metrics', such as decode_tps: {pattern: 'decode: (\\S+)'}")
        return self
