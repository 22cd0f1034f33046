"""A job file, checked against the engines that it names. Nothing here needs a device or a download."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, JsonValue

from farm.config.document import Document
from farm.config.job import EngineEntry, Job, Section
from farm.config.matrix import CELL_FIELDS, Axes, check_size
from farm.config.yaml_tree import Place
from farm.model.errors import did_you_mean
from farm.model.task import Kind
from farm.model.values import Duration, OneOrMany, Param
from farm.sdk.engine import Engine, find_engine

AFFECTS_OUTPUT = (
    *("backend", "precision", "npus", "gpu_layers", "split_mode", "flash_attention"),
    *("cache_type_k", "cache_type_v", "quant_kv", "ar_len"),
)
"""A speed is only vouched for by a correctness task that had the same values for these."""

_NPUS = Annotated[int, Field(ge=1, le=64)]
_FARMS_OWN: dict[Kind, dict[str, Any]] = {
    "benchmark": {"npus": _NPUS, "sustained": Annotated[Duration, Field(gt=0)]},
    "correctness": {"npus": _NPUS},
}
_DEFAULT_LENGTHS = {"prompt_tokens": (128,), "decode_tokens": (32,)}


@dataclass(frozen=True)
class JobEngine:
    name: str
    entry: EngineEntry
    engine: Engine
    settings: dict[str, JsonValue]
    axes: Mapping[Kind, Axes]
    """For each kind of task that the job has."""
    own_params: Mapping[Kind, Mapping[str, Param]]
    place: Place


@dataclass(frozen=True)
class JobFile:
    document: Document
    job: Job
    engines: tuple[JobEngine, ...]

    @property
    def name(self) -> str:
        return self.job.name or self.document.path.stem

    def section(self, kind: Kind) -> Section:
        return _sections(self.job)[kind]

    def check_size(self, device_classes: int) -> None:
        _check_size(self.document, self.job, device_classes)


def read_job(document: Document) -> JobFile:
    job = document.parse(Job, document.data)
    _check_size(document, job, 1)
    _check_baseline(document, job)
    engines = tuple(_read_engine(document, job, name) for name in job.named_engines)
    _check_patterns(document, job, engines)
    return JobFile(document, job, engines)


def _sections(job: Job) -> dict[Kind, Section]:
    sections: dict[Kind, Section | None] = {"benchmark": job.benchmark, "correctness": job.correctness}
    return {kind: section for kind, section in sections.items() if section is not None}


def _check_size(document: Document, job: Job, device_classes: int) -> None:
    sizes = {
        kind: math.prod(len(axis) for axis in (section.model_extra or {}).values() if isinstance(axis, list))
        for kind, section in _sections(job).items()
    }
    files = sum(len(entry.quantize) or 1 for entry in job.models.values())
    with document.blame((max(sizes, key=sizes.__getitem__),)):
        check_size(sum(sizes.values()) * files * len(job.named_engines) * device_classes)


def _check_baseline(document: Document, job: Job) -> None:
    if job.baseline is None:
        return
    if len(job.engines) < 2:
        raise document.error(("baseline",), "a 'baseline' needs two or more 'engines' to compare.")
    if job.baseline not in job.engines:
        hint = did_you_mean(job.baseline, job.engines)
        raise document.error(("baseline",), f"'{job.baseline}' is none of the 'engines'.{hint}")


def _read_engine(document: Document, job: Job, name: str) -> JobEngine:
    entry, place = job.named_engines[name], job.engine_place(name)
    with document.blame((*place, "kind")):
        engine, extra = find_engine(entry.kind), entry.model_extra or {}
    keys = [
        field.alias or key for key, field in (EngineEntry.model_fields | engine.settings.model_fields).items()
    ]
    for key in extra:
        if key not in keys:
            raise document.error(
                (*place, key), f"unknown key '{key}' under {place[-1]}.{did_you_mean(key, keys)}"
            )
    settings = document.parse(engine.settings, extra, place).model_dump(mode="json", exclude_unset=True)
    if not entry.sources and engine.needs_build:
        raise document.error(place, f"'from' is missing under {place[-1]}. Name the build to run.")
    axes: dict[Kind, Axes] = {}
    own_params: dict[Kind, dict[str, Param]] = {}
    for kind, section in _sections(job).items():
        with document.blame(place):
            types = {**engine.parameters(kind, settings), **_FARMS_OWN[kind]}
        reader = _Parameters(document, entry.kind, types, tuple(type(section).model_fields))
        axes[kind] = _with_implied(kind, reader.axes(section.model_extra or {}, (kind,)), types, axes)
        # What only a benchmark can express was checked there.
        wanted = {key: value for key, value in entry.params.items() if key in types or not own_params}
        own_params[kind] = {key: axis[0] for key, axis in reader.axes(wanted, (*place, "params")).items()}
    return JobEngine(name, entry, engine, settings, axes, own_params, place)


@dataclass(frozen=True)
class _Parameters:
    document: Document
    engine_kind: str
    types: Mapping[str, Any]
    other_keys: tuple[str, ...]

    def axes(self, values: Mapping[str, Any], place: Place) -> dict[str, tuple[Param, ...]]:
        return {name: self._axis(name, value, (*place, name)) for name, value in values.items()}

    def _axis(self, name: str, value: Any, place: Place) -> tuple[Param, ...]:
        if name not in self.types:
            hint = did_you_mean(name, [*self.types, *self.other_keys])
            raise self.document.error(
                place, f"unknown key '{name}' under {place[-2]}: {self.engine_kind} cannot express it.{hint}"
            )
        kind: Any = Annotated[tuple[self.types[name], ...], OneOrMany, Field(min_length=1)]  # type: ignore[name-defined]
        return tuple(dict.fromkeys(self.document.parse(kind, value, place)))


def _with_implied(kind: Kind, given: Axes, types: Mapping[str, Any], earlier: Mapping[Kind, Axes]) -> Axes:
    if kind == "benchmark":
        lengths = {} if given.keys() & _DEFAULT_LENGTHS else _DEFAULT_LENGTHS
        return {**{name: axis for name, axis in lengths.items() if name in types}, **given}
    benchmark = earlier.get("benchmark", {})
    inherited = {name: benchmark[name] for name in AFFECTS_OUTPUT if name in benchmark}
    inherited |= {"threads": benchmark["threads"][:1]} if "threads" in benchmark else {}
    return {**{name: axis for name, axis in inherited.items() if name in types}, **given}


def _check_patterns(document: Document, job: Job, engines: tuple[JobEngine, ...]) -> None:
    """A misspelt key would silently pick nothing."""
    known = {*CELL_FIELDS}
    for each in engines:
        known.update(*each.axes.values(), *each.own_params.values())
    patterns = {"exclude": job.exclude, "expect": [expected.cells for expected in job.expect]}
    for section, listed in patterns.items():
        for index, pattern in enumerate(listed):
            for key in pattern.keys() - known:
                message = f"unknown key '{key}' under {section}.{did_you_mean(key, known)}"
                raise document.error((section, index, key), message)
