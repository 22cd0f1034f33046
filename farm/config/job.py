"""The job file."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, create_model, model_validator

from farm.config.plugins import plugin_names
from farm.config.selector import Selector, When
from farm.config.variables import VARIABLE_NAME
from farm.model.provenance import Labels
from farm.model.secrets import REFERENCE
from farm.model.task import FailureRule, Pairing, ScatterPolicy, ThermalPolicy
from farm.model.values import AnyCase, Duration, Fraction, Frozen, Name, Names, OneOrMany, Word

_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|API_?KEY|ACCESS_KEY)$", re.IGNORECASE)


def looks_secret(name: str, value: str) -> bool:
    """By a variable's name, or by a URL in its value that has a user or a query."""
    return bool(_SECRET_NAME.search(name) or re.search(r"://(?:[^\s/]*@|[^\s?]*\?\S*=)", value))


def shorthand(key: str) -> BeforeValidator:
    """Lets a bare value stand for a mapping with this one key."""
    expand: Callable[[Any], Any] = lambda value: {key: value} if isinstance(value, str | list) else value  # noqa: E731
    return BeforeValidator(expand)


def _storable(env: Mapping[str, str | tuple[str, ...]]) -> Mapping[str, str | tuple[str, ...]]:
    for name, values in env.items():
        if not VARIABLE_NAME.fullmatch(name):
            raise ValueError(f"'{name}' cannot name a variable. Use letters, digits and _")
        for value in [values] if isinstance(values, str) else values:
            if looks_secret(name, value) and not REFERENCE.search(value):
                raise ValueError(
                    f"{name} looks like a secret, and every command is stored and shown. "
                    f"Export it where the job runs, and write 'secrets: [{name}]' in its place"
                )
    return env


def _file_name(name: str) -> str:
    if not VARIABLE_NAME.fullmatch(name):
        raise ValueError("a file's name stands in braces, so use only letters, digits and _")
    if name in ("model", "build", "prompt", "prompt_file", "max_tokens"):
        raise ValueError(f"{{{name}}} has a meaning of its own. Give the file another name")
    return name


def _shell_line(line: object) -> object:
    if isinstance(line, dict):
        raise ValueError("YAML reads this line as keys and values, for its ': ' or '{'. Put quotes around it")
    if isinstance(line, str) and "\0" in line:
        raise ValueError("no command can take the character NUL. Remove it")
    return line


def _inside_the_folder(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or ".." in path.parts or pattern.startswith("~") or not path.parts:
        raise ValueError(
            f"'{pattern}' names nothing inside the attempt's folder. "
            "To collect a file from elsewhere, copy it there in 'teardown'"
        )
    return pattern


Env = Annotated[dict[str, str], AfterValidator(_storable)]
ShellLines = Annotated[tuple[Annotated[Name, BeforeValidator(_shell_line)], ...], OneOrMany]
Args = Annotated[tuple[str, ...], OneOrMany]
Sha256 = Annotated[str, AnyCase, Field(pattern=r"^[0-9a-f]{64}$")]
_EMPTY_MEANS_DEFAULTS = BeforeValidator(lambda value: {} if value is None else value)


class Source(Frozen):
    origin: Name = Field(alias="from")
    when: When = When()
    sha256: Sha256 | None = None


Sources = Annotated[tuple[Annotated[Source, shorthand("from")], ...], OneOrMany]


class EngineEntry(Frozen):
    """Other keys are the engine's own settings."""

    model_config = ConfigDict(extra="allow")

    kind: Word
    sources: Sources = Field(alias="from", default=())
    sha256: Sha256 | None = None
    env: Env = {}
    args: Args = ()
    params: dict[str, str] = {}
    """Parameters for this engine alone, so that two settings of one build can be compared."""
    labels: Labels = {}


class Reference(Frozen):
    model: Name
    max_kl: Annotated[float, Field(gt=0)] | None = None
    min_top_agreement: Fraction | None = None
    min_greedy_agreement: Fraction | None = None


class ModelEntry(Frozen):
    sources: Sources = Field(alias="from", default=())
    glob: Name | None = None
    when: When = When()
    sha256: Sha256 | None = None
    prepare: Name | None = None
    quantize: Annotated[tuple[Word, ...], OneOrMany] = ()
    quantization: Annotated[tuple[Word, ...], OneOrMany] = ()
    """What the file already is. With `glob`, the quantizations to keep."""
    tokenizer: Name | None = None
    reference: Annotated[Reference, shorthand("model")] | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.sources) == bool(self.glob):
            raise ValueError("give either 'from' or 'glob'")
        if len(self.quantization) > 1 and not self.glob:
            raise ValueError("one file has one 'quantization'. To make several, use 'quantize'")
        return self


class Section(Frozen):
    """Other keys are parameters, and a list of values is an axis of the matrix."""

    model_config = ConfigDict(extra="allow")

    args: Args = ()
    env: Annotated[
        dict[str, Annotated[tuple[str, ...], OneOrMany, Field(min_length=1)]], AfterValidator(_storable)
    ] = {}


class ExpectedFailure(Frozen):
    """`failure` is a finding's code or a verdict. Other keys narrow it down, as in `exclude`."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, Names] = Field(init=False)

    failure: Word

    @property
    def cells(self) -> Mapping[str, tuple[str, ...]]:
        return self.__pydantic_extra__


class Job(Frozen):
    """`job_model` adds a section for each kind of task."""

    name: Name | None = None
    labels: Labels = {}
    devices: Selector = Selector()
    once_per: Annotated[Literal["model", "device", "job"], AnyCase] = "model"
    engine: Annotated[EngineEntry, shorthand("kind")] | None = None
    engines: dict[Name, EngineEntry] = {}
    baseline: Name | None = None
    paired: Pairing = Pairing()
    secrets: Names = ()
    models: Annotated[dict[Name, Annotated[ModelEntry, shorthand("from")]], Field(min_length=1)] = {}
    files: dict[Annotated[str, AfterValidator(_file_name)], Annotated[Sources, Field(min_length=1)]] = {}
    setup: ShellLines = ()
    teardown: ShellLines = ()
    collect: Annotated[tuple[Annotated[Name, AfterValidator(_inside_the_folder)], ...], OneOrMany] = ()
    exclude: Annotated[tuple[Annotated[dict[str, Names], Field(min_length=1)], ...], OneOrMany] = ()
    expect: Annotated[tuple[Annotated[ExpectedFailure, shorthand("failure")], ...], OneOrMany] = ()
    failure_rules: Annotated[tuple[FailureRule, ...], OneOrMany] = ()
    thermal: ThermalPolicy = ThermalPolicy()
    scatter: ScatterPolicy = ScatterPolicy()
    timeout: Annotated[Duration, Field(gt=0)] = 1200
    deadline: Annotated[Duration, Field(gt=0)] | None = None
    wait_for_device: Duration | None = None
    refresh: bool = False
    priority: Annotated[int, Field(ge=-1000, le=1000)] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.engine is None) == (not self.engines):
            raise ValueError("give either 'engine' or 'engines'")
        if not self.sections:
            kinds = ", ".join(f"'{kind}'" for kind in plugin_names("kind"))
            raise ValueError(f"there is nothing to run. Add one or more of {kinds}")
        return self

    @property
    def sections(self) -> dict[str, Section]:
        return {kind: value for kind, value in self if isinstance(value, Section)}

    @property
    def named_engines(self) -> Mapping[str, EngineEntry]:
        return {self.engine.kind: self.engine} if self.engine else self.engines

    def engine_place(self, name: str) -> tuple[str, ...]:
        return ("engine",) if self.engine else ("engines", name)


@cache
def job_model(**sections: type[Section]) -> type[Job]:
    fields: dict[str, Any] = {
        kind: (Annotated[section | None, _EMPTY_MEANS_DEFAULTS], None)
        for kind, section in sections.items()
        if kind not in Job.model_fields
    }
    return create_model("Job", __base__=Job, **fields)
