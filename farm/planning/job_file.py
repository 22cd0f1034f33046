"""A job file, checked against the engines that it names. Nothing here needs a device or a download."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from graphlib import TopologicalSorter
from typing import Annotated, Any

from pydantic import Field, JsonValue

from farm.config.document import Document, Mistake, MistakesError
from farm.config.job import EngineEntry, Job, Section, job_model
from farm.config.matrix import CELL_FIELDS, Axes, check_size
from farm.config.plugins import plugin_names
from farm.config.salvage import salvaged
from farm.config.yaml_tree import Place
from farm.model.errors import UserError, did_you_mean
from farm.model.task import Kind
from farm.model.values import OneOrMany, Param
from farm.sdk.engine import Engine, find_engine
from farm.sdk.kind import find_kind
from farm.sdk.spellings import parameter_hint, parameter_meant

_NPUS = Annotated[int, Field(ge=1, le=64)]
_COMMON_PARAMETERS = ("prompt_tokens", "decode_tokens", "threads", "backend", "repeats", "concurrency")
_PATTERNS = ("exclude", "expect")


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
    """Refuses it with all its mistakes at once."""
    return _JobReader(document).read()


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


class _JobReader:
    """Goes on after a mistake with what is valid, and is silent on what only follows from one."""

    def __init__(self, document: Document) -> None:
        self._whole = document
        self._document = replace(document, variable_mistakes=(), unset_at=frozenset())
        self._data: dict[str, Any] = document.data if isinstance(document.data, dict) else {}
        self._mistakes: list[Mistake] = []
        self._unknown: dict[Place, tuple[list[str], str]] = {}
        """For each parameter, the kinds of engine that cannot express it, and a hint."""
        self._parameters: set[str] = set()
        """Those that the job has, or seems to mean."""
        self._flags: dict[str, Collection[str]] = {}

    def read(self) -> JobFile:
        job = self._job()
        needs_models = (find_kind(kind).uses_models(job, each) for kind, each in job.sections.items())
        if not job.models and self._is_sound((), "models", *job.sections) and any(needs_models):
            self._add((), "'models' is missing. Add it.")
        if job.sections:
            with self._noting():
                _check_size(self._document, job, 1)
        self._check_baseline(job)
        awaited = {
            kind: [each for each in find_kind(kind).waits_for if each in job.sections]
            for kind in job.sections
        }
        kinds = tuple(TopologicalSorter(awaited).static_order())
        engines = [self._engine(job, name, kinds) for name in job.named_engines]
        for place, (engine_kinds, hint) in self._unknown.items():
            why = f"{' and '.join(dict.fromkeys(engine_kinds))} cannot express it"
            self._add(place, f"unknown key '{place[-1]}' under {place[-2]}: {why}.{hint}", of_key=True)
        self._check_patterns(job, engines)
        if self._mistakes or self._whole.variable_mistakes:
            raise self._whole.refusal(self._mistakes)
        return JobFile(self._whole, job, tuple(filter(None, engines)), kinds)

    def _add(self, place: Place, message: str, *, of_key: bool = False) -> None:
        self._mistakes.append(self._document.mistake(place, message, of_key=of_key))

    @contextmanager
    def _noting(self, place: Place = ()) -> Iterator[None]:
        try:
            with self._document.blame(place):
                yield
        except MistakesError as error:
            self._mistakes += error.mistakes

    def _is_sound(self, place: Place, *keys: str) -> bool:
        """Whether none of these keys under `place` has a mistake, or seems to be misspelt."""
        below = [each for each in self._mistakes if each.place[: len(place)] == place and each.place != place]
        return not any(
            (key := each.place[len(place)]) in keys
            or (each.of_key and get_close_matches(str(key).lower(), keys))
            for each in below
        )

    def _job(self) -> Job:
        # Only the kinds that it uses are loaded, so that a broken plug-in stops no other job.
        kinds = plugin_names("kind")
        model = job_model(
            **{each: find_kind(each).section if each in self._data else Section for each in kinds}
        )
        with self._noting():
            return self._document.parse(model, self._document.data)
        if not isinstance(self._document.data, dict):
            raise self._whole.refusal(self._mistakes)
        # The checks of the whole wait for valid parts, so they get stand-ins for those.
        outline: dict[str, Any] = {kind: {} for kind in kinds if kind in self._data}
        outline |= {"engine": "any"} if self._data.get("engine") else {}
        outline |= {"engines": {"any": {"kind": "any"}}} if self._data.get("engines") else {}
        if self._is_sound((), *{*kinds, "engine", "engines"} - outline.keys()):
            with self._noting():
                self._document.parse(job_model(**dict.fromkeys(kinds, Section)), outline)
        return salvaged(model, self._data)

    def _check_baseline(self, job: Job) -> None:
        names = self._data.get("engines")
        if job.baseline is None or not (isinstance(names, dict) or self._is_sound((), "engines")):
            return
        if not names or len(names) < 2:
            self._add(("baseline",), "a 'baseline' needs two or more 'engines' to compare.")
        elif job.baseline not in names:
            hint = did_you_mean(job.baseline, names)
            self._add(("baseline",), f"'{job.baseline}' is none of the 'engines'.{hint}")

    def _engine(self, job: Job, name: str, kinds: Sequence[Kind]) -> JobEngine | None:
        """None where its parameters cannot be known."""
        entry, place, engine = job.named_engines[name], job.engine_place(name), None
        with self._noting((*place, "kind")):
            engine = find_engine(entry.kind)
        if engine is None:
            return None
        self._flags.update(engine.spellings)
        settings, are_valid = self._settings(entry, engine, place)
        if not entry.sources and engine.needs_build and self._is_sound(place, "from"):
            self._add(place, f"'from' is missing under {place[-1]}. Name the build to run.")
        types: dict[Kind, dict[str, Any]] = {}
        for kind in reversed(kinds):
            if kind not in engine.kinds:
                runs = ", ".join(engine.kinds)
                self._add(place, f"{entry.kind} cannot run '{kind}' tasks. It runs: {runs}.")
                continue
            with self._noting(place) if are_valid else suppress(UserError, ValueError, LookupError):
                types[kind] = {
                    **engine.parameters(kind, settings),
                    "npus": _NPUS,
                    **find_kind(kind).parameters,
                }
        read = JobEngine(name, entry, engine, settings, {}, {}, place)
        is_whole = len(types) == len(kinds) and self._is_sound((), *set(plugin_names("kind")) - {*kinds})
        if is_whole and types:
            every = {key: each for known in types.values() for key, each in known.items()}
            unknown = {key: value for key, value in entry.params.items() if key not in every}
            self._axes(read, unknown, every, (*place, "params"))
        read = self._with_parameters(job, read, types)
        return read if is_whole else None

    def _settings(self, entry: EngineEntry, engine: Engine, place: Place) -> tuple[dict[str, Any], bool]:
        """Whether they are valid. If not, these are the keys that have no mistake."""
        fields = EngineEntry.model_fields | engine.settings.model_fields
        keys, extra = [field.alias or key for key, field in fields.items()], entry.model_extra or {}
        unknown = [key for key in extra if key not in keys]
        for key in unknown:
            hint = did_you_mean(key, keys)
            if not get_close_matches(key.lower(), keys, cutoff=0.8) and (
                meant := parameter_meant(key, [*engine.spellings, *_COMMON_PARAMETERS], engine.spellings)
            ):
                hint = f" Did you mean '{meant}'?" * (meant != key)
                hint += " That parameter goes under 'params' or 'benchmark'."
            self._add((*place, key), f"unknown key '{key}' under {place[-1]}.{hint}", of_key=True)
        known = {key: value for key, value in extra.items() if key in keys}
        is_misspelt = any(get_close_matches(key.lower(), {*keys} - {*known}) for key in unknown)
        try:
            parsed = self._document.parse(engine.settings, known, place)
        except MistakesError as error:
            written = [each for each in error.mistakes if known.keys() & each.place[len(place) :][:1]]
            self._mistakes += written if is_misspelt else error.mistakes
            faulty = {each.place[len(place)] for each in written}
            return {key: value for key, value in known.items() if key not in faulty}, False
        return parsed.model_dump(mode="json", exclude_unset=True), not is_misspelt

    def _with_parameters(self, job: Job, read: JobEngine, types: Mapping[Kind, dict[str, Any]]) -> JobEngine:
        axes: dict[Kind, Axes] = {}
        own_params: dict[Kind, dict[str, Param]] = {}
        for kind, known in types.items():
            section = job.sections[kind]
            given = self._axes(read, section.model_extra or {}, known, (kind,), type(section).model_fields)
            waiting = [axes[other] for other in axes if kind in find_kind(other).waits_for]
            defaults = find_kind(kind).default_axes(given, waiting)
            axes[kind] = {**{key: axis for key, axis in defaults.items() if key in known}, **given}
            self._parameters.update(axes[kind])
            taken = {*CELL_FIELDS, *axes[kind], *read.entry.params}
            for key in sorted(env_axes(self._document, job, kind).keys() & taken):
                self._add((kind, "env", key), f"'{key}' already labels the results. Give it one value.")
            for key in sorted(job.files.keys() & taken - {*CELL_FIELDS}):
                self._add(("files", key), f"'{key}' is a parameter too. Give the file another name.")
            wanted = {key: value for key, value in read.entry.params.items() if key in known}
            own = self._axes(read, wanted, known, (*read.place, "params"))
            own_params[kind] = {key: axis[0] for key, axis in own.items()}
        return replace(read, axes=axes, own_params=own_params)

    def _axes(
        self,
        read: JobEngine,
        values: Mapping[str, Any],
        types: Mapping[str, Any],
        place: Place,
        other_keys: Collection[str] = (),
    ) -> dict[str, tuple[Param, ...]]:
        axes = {}
        for name, value in values.items():
            at, known, flags = (*place, name), [*types, *other_keys], read.engine.spellings
            if name not in types:
                hint = parameter_hint(name, known, flags)
                self._unknown.setdefault(at, ([], hint))[0].append(read.entry.kind)
                meant = parameter_meant(name, known, flags)
                self._parameters.update([meant] if meant else get_close_matches(name, known, 1) or [name])
                continue
            self._parameters.add(name)
            kind: Any = Annotated[tuple[types[name], ...], OneOrMany, Field(min_length=1)]  # type: ignore[valid-type]
            if not any(each.place[: len(at)] == at for each in self._mistakes):
                with self._noting():
                    axes[name] = tuple(dict.fromkeys(self._document.parse(kind, value, at)))
        return axes

    def _check_patterns(self, job: Job, engines: Sequence[JobEngine | None]) -> None:
        """A misspelt key would silently pick nothing."""
        known = {*CELL_FIELDS, *self._parameters}
        known.update(name for kind in job.sections for name in env_axes(self._document, job, kind))
        if not (engines and all(engines) and len(engines) >= len(self._data.get("engines") or ())):
            # Any key that the file has elsewhere may then be a parameter, and so may a default one.
            known.update(_COMMON_PARAMETERS, self._keys_outside(_PATTERNS))
        faulty = {each.place[:2] for each in self._mistakes if each.place[1:2] == ("env",)}
        known.update(str(at[-1]) for at in self._document.lines if at[:-1] in faulty)
        for section in _PATTERNS:
            listed = self._data.get(section)
            for index, pattern in enumerate(listed if isinstance(listed, list) else [listed]):
                for key in pattern if isinstance(pattern, dict) else ():
                    if key not in known and (section, key) != ("expect", "failure"):
                        hint = parameter_hint(key, sorted(known), self._flags)
                        self._add(
                            (section, index, key), f"unknown key '{key}' under {section}.{hint}", of_key=True
                        )

    def _keys_outside(self, sections: Collection[str]) -> set[str]:
        places = (each for each in self._document.lines if len(each) > 1 and each[0] not in sections)
        return {key for each in places if isinstance(key := each[-1], str)}
