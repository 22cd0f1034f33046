"""What each device of a class would run for one entry under `models:`."""

import glob
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from farm.artifacts import selection
from farm.artifacts.facts import read_non_model_kind
from farm.config.job import Source
from farm.config.selector import KnownDevice
from farm.model.artifact import Inputs
from farm.model.errors import DeviceError, FarmError
from farm.model.names import non_model_kind, quantization_of, split_model_name
from farm.planning.devices import DeviceClass, DeviceLookup
from farm.planning.inputs import InputResolver, first_match
from farm.planning.job_file import JobEngine, JobFile

_DEEPEST_MODEL = 3
"""As in Hugging Face's cache: snapshots/REVISION/model.gguf."""


@dataclass(frozen=True)
class ModelVariant:
    """One model in one quantization on one engine, with the devices that can have it."""

    engine: JobEngine
    entry_name: str
    model: str | None
    quantization: str | None
    inputs: dict[str, Inputs] = field(default_factory=dict)
    """By the device's name."""


@dataclass(frozen=True)
class _File:
    model: str
    source: Source
    quantization: str | None


class VariantFinder:
    def __init__(self, file: JobFile, resolver: InputResolver, lookup: DeviceLookup) -> None:
        self._file = file
        self._resolver = resolver
        self._lookup = lookup
        self._host_glob = cache(resolver.glob)
        self._kind_of = cache(_non_model_kind)
        self.passed_over: dict[str, None] = {}
        """Why some devices get no task, and why some files are no model."""

    def of(self, engine: JobEngine, entry_name: str | None, devices: DeviceClass) -> list[ModelVariant]:
        found: dict[tuple[str | None, str | None], ModelVariant] = {}
        for device in devices.devices:
            for model, quantization, inputs in self._on_device(engine, entry_name, device):
                new = ModelVariant(engine, entry_name or "", model, quantization)
                found.setdefault((model, quantization), new).inputs[device.name] = inputs
        return list(found.values())

    def _on_device(
        self, engine: JobEngine, name: str | None, device: KnownDevice
    ) -> Iterator[tuple[str | None, str | None, Inputs]]:
        assert device.facts is not None
        document = self._file.document
        build_source = first_match(engine.entry.sources, device, engine)
        if engine.entry.sources and build_source is None:
            where = document.where((*engine.place, "from"))
            self.passed_over[f"{where}: no source of {engine.name} is meant for {device.name}"] = None
            return
        job_files = {}
        for key, sources in self._file.job.files.items():
            if (source := first_match(sources, device, engine)) is None:
                self.passed_over[
                    f"{document.where(('files', key))}: no source of {key} is meant for {device.name}"
                ] = None
                return
            with document.blame(("files", key, sources.index(source))):
                job_files[key] = self._resolver.job_file(source)
        if name is None:
            build = self._resolver.build(engine, build_source, device.facts) if build_source else None
            yield None, None, Inputs(build=build, job_files=job_files)
            return
        entry = self._file.job.models[name]
        with document.blame(("models", name, "glob" if entry.glob else "from")):
            for file in self._files(engine, name, device):
                build = self._resolver.build(engine, build_source, device.facts) if build_source else None
                for wanted in dict.fromkeys(entry.quantize if self._takes_gguf(engine) else ()) or (None,):
                    try:
                        model = self._resolver.model(engine, entry, file.source, wanted)
                    except selection.NotAModelError as error:
                        if entry.glob is None:
                            raise
                        self._pass_over(name, error.reason)
                        break
                    facts = self._resolver.model_facts(model)
                    known = wanted or file.quantization or facts.quantization or quantization_of(model.name)
                    yield (
                        file.model,
                        known,
                        Inputs(build=build, model=model, model_facts=facts, job_files=job_files),
                    )

    def _takes_gguf(self, engine: JobEngine) -> bool:
        """In a job of several kinds of engine, `quantize` is meant for those that read GGUF."""
        formats = {each.engine.model_format for each in self._file.engines}
        return engine.engine.model_format == "gguf" or "gguf" not in formats

    def _files(self, engine: JobEngine, name: str, device: KnownDevice) -> Sequence[_File]:
        entry = self._file.job.models[name]
        wanted = [quantization_of(each) or each for each in entry.quantization]
        if not entry.when.holds(device, (engine.name, engine.entry.kind)):
            return []
        if entry.glob is None:
            source = first_match(entry.sources, device, engine)
            files = [_File(name, source, next(iter(wanted), None))] if source else []
        else:
            matches = self._without_non_models(self._matches(entry.glob, name, device), engine, name)
            files = [file for file in _named(matches) if not wanted or file.quantization in wanted]
        if engine.engine.model_format != "gguf":
            return files
        return [self._inside(file, name, device) for file in files]

    def _without_non_models(self, origins: Sequence[str], engine: JobEngine, name: str) -> Sequence[str]:
        others = {origin: kind for origin in origins if (kind := self._kind_of(origin))}
        # A command may be meant for just such files.
        if engine.engine.model_format != "gguf" and len(others) == len(origins):
            return origins
        for origin, kind in others.items():
            self._pass_over(name, f"{origin} is {kind}, not a model")
        return [origin for origin in origins if origin not in others]

    def _pass_over(self, name: str, reason: str) -> None:
        where = self._file.document.where(("models", name, "glob"))
        self.passed_over[f"{where}: {reason}, so it is passed over"] = None

    def _inside(self, file: _File, name: str, device: KnownDevice) -> _File:
        """The one model of a folder on the device. Whatever cannot be seen from here is left to staging."""
        folder = file.source.origin.rstrip("/")
        if not folder.startswith("device:") or folder.lower().endswith(".gguf"):
            return file
        try:
            patterns = (glob.escape(folder) + "/*" * depth for depth in range(1, _DEEPEST_MODEL + 1))
            found = [path for pattern in patterns for path in self._lookup.glob(device, pattern)]
        except FarmError:
            return file
        inside = [each.removeprefix(f"{folder}/") for each in found if each.startswith(f"{folder}/")]
        models, others = selection.gguf_models(inside, non_model_kind)
        if len(models) != 1:
            return file
        where = self._file.document.where(("models", name))
        selection.only_model(
            folder, models, others, lambda text: self.passed_over.setdefault(f"{where}: {text}")
        )
        source = file.source.model_copy(update={"origin": f"{folder}/{models[0]}"})
        # The file's name tells best, and then those of the folders around it.
        named = quantization_of(f"{folder.rpartition('/')[2]}/{models[0]}")
        return _File(file.model, source, file.quantization or named)

    def _matches(self, pattern: str, name: str, device: KnownDevice) -> Sequence[str]:
        if not pattern.startswith("device:"):
            return self._host_glob(pattern)
        try:
            found, problem = self._lookup.glob(device, pattern), "nothing matches"
        except DeviceError as error:
            found, problem = [], f"cannot look ({error}) for"
        if not found:
            where = self._file.document.where(("models", name, "glob"))
            self.passed_over[f"{where}: {problem} {pattern} on {device.name}"] = None
        return found


def _non_model_kind(origin: str) -> str | None:
    is_local = not origin.startswith(("hf:", "ms:", "s3:", "device:"))
    return read_non_model_kind(Path(origin)) if is_local else non_model_kind(origin)


def _named(origins: Sequence[str]) -> list[_File]:
    names = [split_model_name(origin) for origin in origins]
    counts = Counter(names)
    # Two files of one name, from different folders, must not pass for one.
    return [
        _File(model if counts[model, quantization] == 1 else origin, Source(origin=origin), quantization)
        for origin, (model, quantization) in zip(origins, names, strict=True)
    ]
