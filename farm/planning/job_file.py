"""A job file, checked against the engines that it names. Nothing here needs a device or a download."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Annotated, Any

from pydantic import Field, JsonValue

from farm.config.document import Document
from farm.config.job import EngineEntry, Job, Section, job_model
from farm.config.matrix import CELL_FIELDS, Axes, check_size
from farm.config.plugins import plugin_names
from farm.config.yaml_tree import Place
from farm.model.errors import UserError, did_you_mean
from farm.model.task import Kind
from farm.model.values import OneOrMany, Param
from farm.sdk.engine import Engine, find_engine
from farm.sdk.kind import find_kind

_NPUS = Annotated[int, Field(ge=1, le=64)]


@dataclass(frozen=True)
class JobEngine:
    name: str
    entry: EngineEntry
    engine: Engine
    settings: dict[str, JsonValue]
    axes: Mapping[Kind, Axes]
    """For each kind of task that the job has."""
    own_params: Mapping[Kind, dict[str, Param]]
    place: Place


@dataclass(frozen=True)
class JobFile:
    document: Document
    job: Job
    engines: tuple[JobEngine, ...]
    kinds: tuple[Kind, ...]
    """Each after those that it waits for."""

    @property
    def name(self) -> str:
        return self.job.name or self.document.path.stem

    def uses_models(self, kind: Kind) -> bool:
        return find_kind(kind).uses_models(self.job, self.job.sections[kind])

    def check_size(self, device_classes: int) -> None:
        _check_size(self.document, self.job, device_classes)


def read_job(document: Document) -> JobFile:
    given = document.data if isinstance(document.data, dict) else ()
    # Only the kinds that it uses are loaded, so that a broken plug-in stops no other job.
    sections = {kind: find_kind(kind).section if kind in given else Section for kind in plugin_names("kind")}
    job = document.parse(job_model(**sections), document.data)
    if not job.models and any(find_kind(kind).uses_models(job, each) for kind, each in job.sections.items()):
        raise document.error((), "'models' is missing. Add it.")
    _check_size(document, job, 1)
    _check_baseline(document, job)
    awaited = {
        kind: [each for each in find_kind(kind).waits_for if each in job.sections] for kind in job.sections
    }
    kinds = tuple(TopologicalSorter(awaited).static_order())
    engines = tuple(_read_engine(document, job, name, kinds) for name in job.named_engines)
    _check_patterns(document, job, engines)
    return JobFile(document, job, engines, kinds)


def env_axes(document: Document, job: Job, kind: Kind) -> Axes:
    """The variables whose values are written as a list, even if it holds only one."""
    return {
        name: tuple(dict.fromkeys(values))
        for name, values in job.sections[kind].env.items()
        if isinstance(document.data[kind]["env"][name], list)
    }


def _check_size(document: Document, job: Job, device_classes: int) -> None:
    sizes = {
        kind: math.prod(len(axis) for axis in (section.model_extra or {}).values() if isinstance(axis, list))
        * math.prod(map(len, section.env.values()))
        for kind, section in job.sections.items()
    }
    files = sum(len(entry.quantize) or 1 for entry in job.models.values()) or 1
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


def _read_engine(document: Document, job: Job, name: str, kinds: Sequence[Kind]) -> JobEngine:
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
    types: dict[Kind, dict[str, Any]] = {}
    with document.blame(place):
        for kind in reversed(kinds):
            if kind not in engine.kinds:
                raise UserError(
                    f"{entry.kind} cannot run '{kind}' tasks. It runs: {', '.join(engine.kinds)}."
                )
            types[kind] = {**engine.parameters(kind, settings), "npus": _NPUS, **find_kind(kind).parameters}
    unknown = entry.params.keys() - {key for known in types.values() for key in known}
    axes: dict[Kind, Axes] = {}
    own_params: dict[Kind, dict[str, Param]] = {}
    for kind, known in types.items():
        section = job.sections[kind]
        reader = _Parameters(document, entry.kind, known, tuple(type(section).model_fields))
        given = reader.axes(section.model_extra or {}, (kind,))
        waiting = [axes[other] for other in axes if kind in find_kind(other).waits_for]
        defaults = find_kind(kind).default_axes(given, waiting)
        axes[kind] = {**{key: axis for key, axis in defaults.items() if key in known}, **given}
        taken = {*CELL_FIELDS, *axes[kind], *entry.params}
        for key in env_axes(document, job, kind).keys() & taken:
            raise document.error(
                (kind, "env", key), f"'{key}' already labels the results. Give it one value."
            )
        for key in job.files.keys() & taken - {*CELL_FIELDS}:
            raise document.error(("files", key), f"'{key}' is a parameter too. Give the file another name.")
        wanted = {key: value for key, value in entry.params.items() if key in known or key in unknown}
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


def _check_patterns(document: Document, job: Job, engines: tuple[JobEngine, ...]) -> None:
    """A misspelt key would silently pick nothing."""
    known = {*CELL_FIELDS, *(name for kind in job.sections for name in env_axes(document, job, kind))}
    for each in engines:
        known.update(*each.axes.values(), *each.own_params.values())
    patterns = {"exclude": job.exclude, "expect": [expected.cells for expected in job.expect]}
    for section, listed in patterns.items():
        for index, pattern in enumerate(listed):
            for key in pattern.keys() - known:
                message = f"unknown key '{key}' under {section}.{did_you_mean(key, known)}"
                raise document.error((section, index, key), message)
