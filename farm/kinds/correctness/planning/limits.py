"""The limits of one model file: the job's, else measured on this model, else the usual ones."""

from farm.config.job import Reference
from farm.kinds.correctness.checks.limits import (
    UNQUANTIZED,
    Allowance,
    allowance,
    between_builds,
    bits_of,
    calibrated,
)
from farm.kinds.correctness.planning.reference import HostRunner
from farm.model.artifact import Artifact, ModelFacts
from farm.model.errors import UserError
from farm.model.observation import Divergence
from farm.model.prompts import Limits


def usual_limits(quantization: str | None, reference_quantization: str | None) -> Limits:
    name = quantization or "an unknown quantization"
    return _limits(allowance(quantization, reference_quantization or "f16"), f"the usual ones for {name}")


def healthy_twin(host: HostRunner, reference: Artifact, facts: ModelFacts) -> Artifact | None:
    """The reference, quantized here as the model was. None where that cannot be done."""
    kind, resolver = facts.quantization, host.resolver
    if not kind or bits_of(resolver.model_facts(reference).quantization) < UNQUANTIZED:
        return None
    if bits_of(kind) >= UNQUANTIZED:
        return reference
    try:
        twin = resolver.quantize(reference, kind, tool=host.build)
    # Some quantizations need an importance matrix, which only the model's maker has.
    except UserError:
        return None
    # One name covers several mixes of tensor types, and each loses its own amount.
    return twin if resolver.model_facts(twin).weight_bytes == facts.weight_bytes else None


def measured_limits(quantization: str | None, healthy: Divergence) -> Limits:
    basis = f"set by a healthy {quantization} of the reference, which measures {healthy.mean_kl:.3g}"
    return _limits(calibrated(quantization, healthy), basis)


def overridden(limits: Limits, reference: Reference, *, measures_kl: bool = True) -> Limits:
    given = reference.model_dump(exclude={"model"} if measures_kl else {"model", "max_kl"}, exclude_none=True)
    if not given:
        return limits
    basis = f"the job's own for {' and '.join(given)}"
    # Who allows more divergence is not to be stopped by a figure that goes with it.
    follows = (
        {"min_top_agreement": 0, "min_greedy_agreement": 0} if given.get("max_kl", 0) > limits.max_kl else {}
    )
    return limits.model_copy(update=follows | given | {"basis": basis, "is_the_jobs": True})


def _limits(allowed: Allowance, basis: str) -> Limits:
    return Limits(
        max_kl=allowed.kl,
        min_top_agreement=allowed.top_agreement,
        min_greedy_agreement=allowed.greedy_agreement,
        basis=basis,
    )


def baseline_limits(
    quantization: str | None, baseline_quantization: str | None, *, same_file: bool
) -> Limits:
    if not same_file:
        return usual_limits(quantization, baseline_quantization)
    return _limits(between_builds(quantization), "the usual ones for one file on two builds")
