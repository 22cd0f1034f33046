"""Works out on the host what a correctness task must find: ids, reference answers, logits and limits."""

from collections.abc import Sequence
from dataclasses import replace

from farm.artifacts.host_build import HOST_LLAMA
from farm.artifacts.resolver import Resolver
from farm.config.job import ModelEntry, Reference
from farm.config.yaml_tree import Place
from farm.kinds.correctness.planning import model_files
from farm.kinds.correctness.planning.baseline import against_baseline
from farm.kinds.correctness.planning.comparison import TestedModel, with_reference
from farm.kinds.correctness.planning.prompts import job_prompts, planned_prompts
from farm.kinds.correctness.planning.reference import HostRunner
from farm.kinds.correctness.planning.tokenizer import HubTokenizer
from farm.kinds.correctness.section import CorrectnessSection
from farm.model.artifact import Artifact, Inputs
from farm.model.errors import UserError
from farm.model.names import quantization_of
from farm.model.prompts import CorrectnessPlan
from farm.model.task import TaskSpec
from farm.sdk.engine import find_engine
from farm.sdk.kind import Planning, TaskDraft


class CorrectnessPlanner:
    def __init__(self, planning: Planning) -> None:
        self._planning = planning
        self._document, self._resolver, self._warn = planning.document, planning.resolver, planning.warn
        self._section: CorrectnessSection = planning.section
        self._prompts = job_prompts(self._document, self._section)
        self._tokenizers: dict[str, HubTokenizer] = {}
        self._hosts: dict[str, HostRunner] = {}
        self._plans: dict[object, tuple[CorrectnessPlan, dict[str, Artifact]]] = {}

    def complete(self, draft: TaskDraft) -> TaskDraft:
        reads_gguf = find_engine(draft.spec.engine_kind).model_format == "gguf"
        plans = {name: self._plan_once(draft, inputs) for name, inputs in draft.inputs.items()}
        inputs = {
            name: each.model_copy(
                update={
                    "extras": each.extras | plans[name][1],
                    "trusted_build": self._trusted_build(draft.spec.engine, each) if reads_gguf else None,
                }
            )
            for name, each in draft.inputs.items()
        }
        plan, source = next(iter(plans.values()))[0], HOST_LLAMA if reads_gguf else None
        draft = replace(draft, inputs=inputs).with_spec(correctness=plan, trusted_source=source)
        if not (reference := self._baseline_reference(draft.model_entry)):
            return draft
        if draft.spec.engine == self._planning.job.baseline:
            return draft.with_spec(correctness=plan.model_copy(update={"is_reference": True}))
        return against_baseline(draft, plan, reference, self._resolver.cache if self._resolver else None)

    def _baseline_reference(self, name: str) -> Reference | None:
        """The model's reference, if that is the job's baseline and no model of its own."""
        job = self._planning.job
        reference = job.models[name].reference or self._section.reference
        if reference is None or reference.model.lower() != "baseline":
            return None
        if not job.baseline and not (self._document.folder / reference.model).exists():
            raise self._document.error(
                self._place(name, "reference"),
                "'reference: baseline' needs two or more 'engines', and 'baseline:' to name one of them.",
            )
        return reference if job.baseline else None

    def _trusted_build(self, engine: str, inputs: Inputs) -> Artifact | None:
        """Most runs need no triage, so one that is not at hand is left for the worker to fetch."""
        if self._resolver is None or inputs.model is None or inputs.model.device_path:
            return None
        if not self._planning.fetches_all:
            return self._planning.builds.host_build_at_hand(engine)
        try:
            return self._planning.builds.host_build(engine)
        except UserError as error:
            self._warn(f"triage can use only the device's own CPU: {error}")
            return None

    def _plan_once(self, draft: TaskDraft, inputs: Inputs) -> tuple[CorrectnessPlan, dict[str, Artifact]]:
        key = (draft.spec.engine, draft.model_entry, draft.spec.quantization, inputs.model)
        if key not in self._plans:
            self._plans[key] = self._plan(draft.spec, draft.model_entry, inputs)
        return self._plans[key]

    def _plan(self, task: TaskSpec, name: str, inputs: Inputs) -> tuple[CorrectnessPlan, dict[str, Artifact]]:
        """With the files that it needs on the device."""
        engine, entry = find_engine(task.engine_kind), self._planning.job.models[name]
        model, facts = inputs.model, inputs.model_facts
        source = entry.tokenizer or self._section.tokenizer
        reference = entry.reference or self._section.reference
        prompts = planned_prompts(
            self._prompts, self._section.max_tokens, probes=bool(source), anchors=bool(reference)
        )
        plan = CorrectnessPlan(prompts=prompts, has_tokenizer=bool(source))
        if self._baseline_reference(name):
            reference = None
        if self._resolver is None:
            return plan, {}
        files, tokenizer = model_files.read_model_files(self._resolver.cache, model, engine), None
        with self._document.blame(self._place(name, "tokenizer")):
            if source:
                tokenizer = self._tokenizer(self._resolver, source)
                plan = _with_ids(plan, tokenizer, model_files.sound_system_prompts(files, tokenizer))
            faults = tuple(model_files.tokenizer_faults(files, tokenizer))
        plan, extras = plan.model_copy(update={"file_faults": faults}), dict[str, Artifact]()
        if reference:
            port = TestedModel(model, files, facts, facts.quantization or _named_quantization(entry, model))
            with self._document.blame(self._place(name, "reference")):
                host = self._host(self._resolver, self._planning.builds.host_build(task.engine))
                plan, extras = with_reference(plan, port, reference, host, engine, self._document.folder)
        for fault in plan.file_faults:
            self._warn(f"{model.name if model else 'the model'}: {fault.message}")
        return plan, extras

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

    def _place(self, name: str, key: str) -> Place:
        """The model's own line, where it has one."""
        own = ("models", name, key)
        return own if own in self._document.lines else ("correctness", key)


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
