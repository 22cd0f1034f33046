"""Adds to a plan what the reference model says: its answers, its logits, and the limits."""

import math
from collections import ChainMap
from dataclasses import dataclass
from pathlib import Path

from farm.artifacts.integrity import reading
from farm.config.job import Reference
from farm.engines.llama_cpp.build import PERPLEXITY
from farm.kinds.correctness.planning.limits import healthy_twin, measured_limits, overridden, usual_limits
from farm.kinds.correctness.planning.model_files import ModelFiles, other_settings
from farm.kinds.correctness.planning.reference import HostRunner
from farm.model.artifact import Artifact, ModelFacts
from farm.model.errors import UserError
from farm.model.prompts import CorrectnessPlan
from farm.sdk.engine import LOGITS, Engine


@dataclass(frozen=True)
class TestedModel:
    """The model that is to be checked."""

    model: Artifact | None
    files: ModelFiles
    facts: ModelFacts
    quantization: str | None


def with_reference(
    plan: CorrectnessPlan,
    tested: TestedModel,
    reference: Reference,
    host: HostRunner,
    engine: Engine,
    base: Path,
) -> tuple[CorrectnessPlan, dict[str, Artifact]]:
    """The plan, and the files that its task needs on the device."""
    if reference.model.startswith("device:"):
        raise UserError("the reference runs on the host. Name a host's copy, a URL or hf:.")
    resolver, path = host.resolver, host.resolver.cache.path
    trusted = resolver.as_gguf(resolver.model(reference.model, base=base, sha256=None))
    limits, extras = usual_limits(tested.quantization, resolver.model_facts(trusted).quantization), {}
    faults = [*plan.file_faults, *other_settings(tested.files, path(trusted))]
    if PERPLEXITY in engine.programs("correctness") and host.measures_divergence:
        logits = extras[LOGITS] = host.logits(trusted)
        twin = None if reference.max_kl else healthy_twin(host, trusted, tested.facts)
        if twin and twin is not trusted and math.isfinite((healthy := host.divergence(twin, logits)).mean_kl):
            limits = measured_limits(tested.quantization, healthy)
        if twin and tested.model and twin.digest != tested.model.digest:
            from farm.kinds.correctness.planning.weights import other_weights

            files = (resolver.cache.hashes(each.digest) for each in (tested.model, twin, trusted))
            with reading(resolver.cache, dict(ChainMap(*files))):
                faults += other_weights(path(tested.model), twin=path(twin), reference=path(trusted))
    prompts = tuple(
        each if each.probe else each.model_copy(update={"reference_answer": host.answer(trusted, each)})
        for each in plan.prompts
    )
    limits = overridden(limits, reference, measures_kl=LOGITS in extras)
    found = {"prompts": prompts, "limits": limits, "file_faults": tuple(faults)}
    return plan.model_copy(update=found), extras
