"""`reference: baseline`: a build is checked against the baseline's, on the same device."""

from dataclasses import replace

from farm.artifacts.cache import Cache
from farm.config.job import Reference
from farm.engines.llama_cpp.build import PERPLEXITY
from farm.kinds.correctness.planning.limits import baseline_limits, overridden
from farm.kinds.correctness.planning.reference import PASSAGE_FILE
from farm.model.artifact import Artifact, Inputs
from farm.model.prompts import CorrectnessPlan
from farm.model.task import BASELINE_BUILD, BASELINE_MODEL, Baseline
from farm.sdk.engine import PASSAGE, find_engine
from farm.sdk.kind import TaskDraft


def against_baseline(
    draft: TaskDraft, plan: CorrectnessPlan, reference: Reference, cache: Cache | None
) -> TaskDraft:
    """The draft on the devices that can run the baseline too. Where none can, it has no reference."""
    baseline = draft.baseline
    if baseline is None or not (devices := [name for name in draft.inputs if name in baseline.inputs]):
        return draft
    engines = (find_engine(each.spec.engine_kind) for each in (draft, baseline))
    measures_kl = all(PERPLEXITY in engine.programs(draft.spec.kind) for engine in engines)
    passage = cache.add_file(PASSAGE_FILE, name=PASSAGE_FILE.name) if cache and measures_kl else None
    inputs = {name: _with_files(draft.inputs[name], baseline.inputs[name], passage) for name in devices}
    same_file = BASELINE_MODEL not in inputs[devices[0]].extras
    usual = baseline_limits(draft.spec.quantization, baseline.spec.quantization, same_file=same_file)
    task = baseline.spec.model_dump(include=set(Baseline.model_fields))
    # One answer to each prompt is reference enough.
    task["params"]["repeats"] = 1
    plan = plan.model_copy(update={"limits": overridden(usual, reference, measures_kl=measures_kl)})
    return replace(draft, inputs=inputs).with_spec(correctness=plan, baseline=Baseline(**task))


def _with_files(own: Inputs, baseline: Inputs, passage: Artifact | None) -> Inputs:
    model = baseline.model if baseline.model != own.model else None
    files = {BASELINE_BUILD: baseline.build, BASELINE_MODEL: model, PASSAGE: passage}
    return own.model_copy(
        update={"extras": own.extras | {role: file for role, file in files.items() if file}}
    )
