"""One plan for each engine and model file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from farm.artifacts.resolver import Resolver
from farm.config.document import Document
from farm.config.job import Correctness, ModelEntry, Reference
from farm.config.yaml_tree import Place
from farm.kinds.correctness.planning import model_files
from farm.kinds.correctness.planning.comparison import TestedModel, with_reference
from farm.kinds.correctness.planning.prompts import job_prompts, planned_prompts
from farm.kinds.correctness.planning.reference import HostRunner
from farm.kinds.correctness.planning.tokenizer import HubTokenizer
from farm.model.artifact import Artifact, ModelFacts
from farm.model.errors import UserError
from farm.model.names import quantization_of
from farm.model.prompts import CorrectnessPlan
from farm.sdk.engine import Engine


@dataclass(frozen=True)
class Checked:
    plan: CorrectnessPlan
    extras: dict[str, Artifact] = field(default_factory=dict)


class CorrectnessPlanner:
    def __init__(
        self,
        document: Document,
        section: Correctness,
        resolver: Resolver | None,
        warn: Callable[[str], None],
        *,
        has_baseline: bool = False,
    ) -> None:
        """Without a resolver it downloads and runs nothing, as a dry run needs."""
        self._document = document
        self._section = section
        self._resolver = resolver
        self._warn = warn
        self._has_baseline = has_baseline
        self._prompts = job_prompts(document, section)
        self._tokenizers: dict[str, HubTokenizer] = {}
        self._hosts: dict[str, HostRunner] = {}

    def baseline_reference(self, entry: ModelEntry) -> Reference | None:
        """The model's reference, if that is the job's baseline and no model of its own."""
        reference = entry.reference or self._section.reference
        if reference is None or reference.model.lower() != "baseline":
            return None
        if not self._has_baseline and not (self._document.folder / reference.model).exists():
            raise self._document.error(
                self._place(entry, "reference"),
                "'reference: baseline' needs two or more 'engines', and 'baseline:' to name one of them.",
            )
        return reference if self._has_baseline else None

    def plan(
        self,
        *,
        engine: Engine,
        entry: ModelEntry,
        model: Artifact | None,
        facts: ModelFacts,
        host_build: Callable[[], Artifact],
    ) -> Checked:
        source = entry.tokenizer or self._section.tokenizer
        reference = entry.reference or self._section.reference
        prompts = planned_prompts(
            self._prompts, self._section.max_tokens, probes=bool(source), anchors=bool(reference)
        )
        plan = CorrectnessPlan(prompts=prompts, has_tokenizer=bool(source))
        if self.baseline_reference(entry):
            reference = None
        if self._resolver is None:
            return Checked(plan)
        files, tokenizer = model_files.read_model_files(self._resolver.cache, model, engine), None
        with self._document.blame(self._place(entry, "tokenizer")):
            if source:
                tokenizer = self._tokenizer(self._resolver, source)
                plan = _with_ids(plan, tokenizer, model_files.sound_system_prompts(files, tokenizer))
            faults = tuple(model_files.tokenizer_faults(files, tokenizer))
        plan, extras = plan.model_copy(update={"file_faults": faults}), dict[str, Artifact]()
        if reference:
            port = TestedModel(model, files, facts, facts.quantization or _named_quantization(entry, model))
            with self._document.blame(self._place(entry, "reference")):
                host = self._host(self._resolver, host_build())
                plan, extras = with_reference(plan, port, reference, host, engine, self._document.folder)
        for fault in plan.file_faults:
            self._warn(f"{model.name if model else 'the model'}: {fault.message}")
        return Checked(plan, extras)

    def _tokenizer(self, resolver: Resolver, source: str) -> HubTokenizer:
        if source not in self._tokenizers:
            folder = resolver.cache.path(resolver.tokenizer(source, base=self._document.folder))
            try:
                self._tokenizers[source] = HubTokenizer(folder)
            except UserError as error:
                raise UserError(f"{source}: {error}") from None
            if self._tokenizers[source].template is None:
                self._warn(
                    f"{source} has no chat template, so the engine must feed each prompt as it stands."
                )
        return self._tokenizers[source]

    def _host(self, resolver: Resolver, build: Artifact) -> HostRunner:
        return self._hosts.setdefault(build.digest, HostRunner(resolver, build))

    def _place(self, entry: ModelEntry, key: str) -> Place:
        """The model's own line where it has one. Its entry does not know its name."""
        if own := getattr(entry, key):
            wanted = own.model if isinstance(own, Reference) else own
            for name, written in self._document.data["models"].items():
                if isinstance(written, dict) and wanted in str(written.get(key)):
                    return ("models", name, key)
        return ("correctness", key)


def _with_ids(plan: CorrectnessPlan, tokenizer: HubTokenizer, systems: Sequence[str]) -> CorrectnessPlan:
    prompts = tuple(
        each.model_copy(
            update={
                "ids": tokenizer.ids(each.text),
                "system_ids": {s: tokenizer.ids(each.text, s) for s in systems},
            }
        )
        for each in plan.prompts
    )
    return plan.model_copy(
        update={"prompts": prompts, "pieces": tokenizer.pieces(each.text for each in prompts)}
    )


def _named_quantization(entry: ModelEntry, model: Artifact | None) -> str | None:
    if len(entry.quantization) == 1:
        return entry.quantization[0]
    return quantization_of(model.name) if model else None
