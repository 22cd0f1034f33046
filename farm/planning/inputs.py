"""Builds and model files, from the sources that a job names. Each is resolved once."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from farm.artifacts.builds import QUANTIZER
from farm.artifacts.download import public_url
from farm.artifacts.host_build import HOST_LLAMA, HOST_PROGRAMS, host_build
from farm.artifacts.resolver import Resolver
from farm.config.job import ModelEntry, Source
from farm.config.selector import KnownDevice
from farm.model.artifact import Artifact, ModelFacts
from farm.model.device import Device, DeviceFacts
from farm.model.errors import UserError
from farm.model.task import Kind
from farm.planning.job_file import JobEngine, JobFile
from farm.sdk.engine import find_engine


def first_match(sources: Sequence[Source], device: KnownDevice, engine: JobEngine) -> Source | None:
    return next((each for each in sources if each.when.holds(device, (engine.name, engine.entry.kind))), None)


def programs_of(engine_kind: str, kinds: Iterable[Kind]) -> tuple[str, ...]:
    """What to keep of a build for these kinds of task. Empty means all of it."""
    lists = [find_engine(engine_kind).programs(kind) for kind in kinds]
    return tuple(sorted({name for names in lists for name in names})) if all(lists) else ()


class InputResolver:
    def __init__(self, file: JobFile, resolver: Resolver, host: DeviceFacts) -> None:
        self._file = file
        self._base = file.document.folder
        self._resolver = resolver
        self._host = host
        self._builds: dict[object, Artifact] = {}
        self._model = cache(self._resolve_model)
        self._job_file = cache(resolver.file)
        self._own_host_build = cache(self._find_own_host_build)
        self._standard_host_build: Artifact | None = None

    def build(self, engine: JobEngine, source: Source, target: DeviceFacts) -> Artifact:
        # One artifact for all kinds of task, so that a device gets one copy.
        programs = programs_of(engine.entry.kind, engine.axes)
        key = (engine.name, source, target.system, target.arch, target.glibc)
        if key not in self._builds:
            with self._file.document.blame((*engine.place, "from", engine.entry.sources.index(source))):
                self._builds[key] = self._build(engine, source, target, programs)
        return self._builds[key]

    def model(
        self, engine: JobEngine, entry: ModelEntry, source: Source, quantization: str | None
    ) -> Artifact:
        model = self._model(source.origin, source.sha256 or entry.sha256, entry.prepare)
        if quantization:
            return self._resolver.quantize(model, quantization, tool=self.host_build(engine.name))
        return self._resolver.as_gguf(model) if engine.engine.model_format == "gguf" else model

    def job_file(self, source: Source) -> Artifact:
        return self._job_file(source.origin, base=self._base, sha256=source.sha256)

    def model_facts(self, model: Artifact) -> ModelFacts:
        return self._resolver.model_facts(model)

    def glob(self, pattern: str) -> Sequence[str]:
        return self._resolver.glob(pattern, base=self._base)

    def host_build(self, engine: str) -> Artifact:
        """llama.cpp for this computer. In a comparison it is the baseline's, so that all get one model."""
        if build := self.host_build_at_hand(engine):
            return build
        self._standard_host_build = host_build(self._resolver, HOST_LLAMA, self._host)
        return self._standard_host_build

    def host_build_at_hand(self, engine: str) -> Artifact | None:
        """The same, unless it would have to be fetched."""
        return self._own_host_build(self._file.job.baseline or engine) or self._standard_host_build

    def _build(
        self, engine: JobEngine, source: Source, target: DeviceFacts, programs: Sequence[str]
    ) -> Artifact:
        sha256 = source.sha256 or engine.entry.sha256
        return self._resolver.build(
            source.origin, base=self._base, sha256=sha256, target=target, programs=programs
        )

    def _resolve_model(self, origin: str, sha256: str | None, prepare: str | None) -> Artifact:
        model = self._resolver.model(origin, base=self._base, sha256=sha256)
        secrets = self._file.document.secret_values
        return self._resolver.prepare(model, prepare, base=self._base, secrets=secrets) if prepare else model

    def _find_own_host_build(self, engine_name: str) -> Artifact | None:
        engine = next(each for each in self._file.engines if each.name == engine_name)
        this_computer = KnownDevice("", Device(transport="local"), self._host)
        source = first_match(engine.entry.sources, this_computer, engine)
        if source and engine.engine.model_format == "gguf" and not source.origin.startswith("device:"):
            try:
                own = self._build(engine, source, self._host, HOST_PROGRAMS)
                done = self._resolver.run_on_host(own, QUANTIZER, ["--help"])
                if b"usage" in (done.stdout + done.stderr).lower():
                    return own
            except UserError:
                pass  # A build for another kind of machine, or one without the tools.
        return None


class DryRunResolver(InputResolver):
    """For a dry run: nothing is downloaded, copied or converted."""

    def __init__(self, file: JobFile, resolver: Resolver, host: DeviceFacts) -> None:
        super().__init__(file, resolver, host)
        self.missing: dict[Path, None] = {}
        """Local paths that a real run would not find."""

    def build(self, engine: JobEngine, source: Source, target: DeviceFacts) -> Artifact:
        return self._named(source, is_file=False)

    def model(
        self, engine: JobEngine, entry: ModelEntry, source: Source, quantization: str | None
    ) -> Artifact:
        return self._named(source, is_file=engine.engine.model_format == "gguf" or bool(quantization))

    def job_file(self, source: Source) -> Artifact:
        return self._named(source, is_file=True)

    def model_facts(self, model: Artifact) -> ModelFacts:
        return ModelFacts()

    def _named(self, source: Source, *, is_file: bool) -> Artifact:
        origin = public_url(source.origin) if "://" in source.origin else source.origin
        path = self._base / Path(origin).expanduser()
        if ":" not in origin and not path.exists():
            self.missing[path] = None
        on_device = origin.removeprefix("device:") if origin.startswith("device:") else None
        name = PurePosixPath(origin).name
        return Artifact(digest="", name=name, is_file=is_file, origin=origin, device_path=on_device)
