"""The keys under `engine:` that describe a program farm has never heard of."""

import re
import shlex
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from farm.plugin import BUILT_IN_METRICS, AnyCase, Better, Frozen, Name, Pattern

_JSON_PATH = re.compile(r"(?:[^.\[\]]+|\[(?:-?\d+|\*)\])(?:\.[^.\[\]]+|\[(?:-?\d+|\*)\])*")


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return shlex.split(value)
    if isinstance(value, list | tuple):
        if any(isinstance(word, dict) for word in value):
            raise ValueError('YAML reads a bare {name} as a mapping. Quote it, as in "{model}"')
        return [str(word) if type(word) in (int, float) else word for word in value]
    return value


def _is_json_path(path: str) -> str:
    if not _JSON_PATH.fullmatch(path):
        raise ValueError(f"{path!r} is not a JSON path. Write it like results[0].speed or runs[*].speed")
    return path


Words = Annotated[tuple[str, ...], BeforeValidator(_split), Field(min_length=1)]


class Figure(Frozen):
    """Where a number stands in the output."""

    pattern: Pattern | None = None
    path: Annotated[str, AfterValidator(_is_json_path)] | None = Field(None, alias="json")

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if (self.pattern is None) == (self.path is None):
            raise ValueError("give either 'pattern' or 'json'")
        if self.pattern is not None and re.compile(self.pattern).groups > 1:
            raise ValueError("the pattern may capture only the number. Write other groups as (?:...)")
        if (
            self.pattern is not None
            and "(" not in self.pattern
            and re.search(r"(?<!\\)[a-z]{2}", self.pattern)
        ):
            raise ValueError("the pattern must capture the number in brackets, as in 'decode: (\\S+)'")
        return self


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
    return metrics


class CommandSettings(Frozen):
    run: Words | None = None
    metrics: Annotated[dict[Name, MetricFigure], AfterValidator(_agree_with_built_in)] = {}
    tokens_generated: Figure | None = None
    """The tokens that each repeat really decoded."""
    fallback: Pattern | None = None
    accelerator: Pattern | None = None
    generate: Words | None = None
    answer: Pattern | None = None
    token_ids: Pattern | None = None

    @model_validator(mode="after")
    def _has_something_to_do(self) -> Self:
        if self.run is None and self.generate is None:
            raise ValueError("a command engine needs 'run' for a benchmark, or 'generate' for correctness")
        if self.run is not None and not self.metrics:
            raise ValueError("'run' needs 'metrics', such as decode_tps: {pattern: 'decode: (\\S+)'}")
        return self
