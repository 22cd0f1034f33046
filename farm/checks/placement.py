"""Where the model really ran, by the engine's own words."""

from collections.abc import Iterator

from farm.model.heat import Processor
from farm.model.observation import Placement
from farm.model.verdict import Finding, Verdict
from farm.sdk.case import Case

# A healthy offload has 2 to 6 splits, and each further device adds two. One operator that falls back adds
# two for every layer, so even a small model then has dozens.
_HEALTHY_SPLITS = 6
_MOST_SPLITS = 16
_LEAST_WEIGHT_SHARE = 1 / 3  # the embedding table stays with the host, and is sometimes counted twice
_NPU_NAMES = ("npu", "cann", "htp", "hexagon", "qnn")


def ran_on(case: Case) -> frozenset[Processor]:
    """The processors whose clocks decide the speed."""
    placement = case.observation.placement
    names = " ".join(placement.accelerators or [case.task.backend or ""]).lower()
    accelerator: Processor = "npu" if any(name in names for name in _NPU_NAMES) else "gpu"
    unasked = case.task.backend is None and placement.accelerators and placement.layers_offloaded != 0
    if not (case.task.wants_accelerator or unasked):
        return frozenset({"cpu"})
    # What fell back did its work on the CPU, beside whatever the accelerator still did.
    return frozenset({accelerator, "cpu"} if any(_shortfalls(case)) else {accelerator})


def check_placement(case: Case) -> Iterator[Finding]:
    placement = case.observation.placement
    if not _accelerator_expected(case):
        if fallbacks := _fallbacks(case):
            message = f"{case.task.backend} takes only some operators, as it is meant to. {fallbacks}"
            yield Finding(code="operators-on-cpu", message=message)
        if case.evidence.imported and case.task.backend is None and not placement.load_log:
            yield _unknown("The log does not show where the model ran.")
        return
    shortfalls = list(_shortfalls(case))
    yield from shortfalls
    shows_offload = placement.accelerators or placement.layers_offloaded or (placement.graph_splits or 0) > 1
    asked = case.task.backend or "an accelerator"
    if not shortfalls and not shows_offload:
        yield _unknown(f"The output does not show whether the model ran on {asked}.")
    elif not shortfalls and placement.unread:
        yield Finding(
            code="placement-unknown",
            message=f"The model was loaded on {asked}, but farm could not read "
            f"{' or '.join(placement.unread)} in this build's log. Part of the work may have run on the CPU.",
            next_step="Read the load log, which `farm logs` prints.",
        )


def _accelerator_expected(case: Case) -> bool:
    placement = case.observation.placement
    if case.task.backend is not None:
        return case.task.wants_accelerator
    if placement.fallback or (placement.accelerators and placement.layers_offloaded != 0):
        return True
    # In an excerpt, the only trace may be the splits: one token at a time, a CPU alone has one.
    return not placement.load_log and (placement.graph_splits or 0) > 1


def _shortfalls(case: Case) -> Iterator[Finding]:
    placement, asked = case.observation.placement, case.task.backend or "the accelerator"
    if placement.fallback:
        yield _degraded("cpu-fallback", f"It ran on the CPU, not on {asked}: “{placement.fallback.strip()}”")
    elif placement.layers_offloaded == 0 or (placement.load_log and not _holds_weights(placement)):
        yield _degraded("cpu-fallback", f"It ran on the CPU: the load log puts no weights on {asked}.")
    elif placement.other_device:
        yield _degraded("other-device", f"It ran on {', '.join(placement.accelerators)}, not on {asked}.")
    elif not case.task.count("cpu_moe_layers"):
        yield from _partial(case, asked)
        yield from _splits(case, asked)


def _holds_weights(placement: Placement) -> bool:
    return bool(placement.accelerators or placement.accelerator_bytes)


def _partial(case: Case, asked: str) -> Iterator[Finding]:
    placement = case.observation.placement
    offloaded, layers = placement.layers_offloaded, placement.layers
    on_device, on_host = placement.accelerator_bytes, placement.host_bytes
    chosen = case.task.count("gpu_layers")
    if offloaded is not None and layers and offloaded < layers:
        if chosen is None or offloaded < chosen:
            yield _degraded("partial-offload", f"Only {offloaded} of {layers} layers are on {asked}.")
    elif on_device is not None and on_host and on_device < _LEAST_WEIGHT_SHARE * (on_device + on_host):
        yield _degraded(
            "partial-offload",
            f"Only {on_device / 2**20:,.0f} MiB of weights are on {asked}, against "
            f"{on_host / 2**20:,.0f} MiB on the host. The backend probably lacks this quantization.",
        )


def _splits(case: Case, asked: str) -> Iterator[Finding]:
    placement, fallbacks = case.observation.placement, _fallbacks(case)
    splits, layers = placement.graph_splits or 0, placement.layers
    if layers and placement.layers_offloaded == layers:
        # With layers left on the host, a batch visits the accelerator for each, and its count says nothing.
        splits = max(splits, placement.batch_splits or 0)
    most = min(_MOST_SPLITS, max(_HEALTHY_SPLITS, layers or _MOST_SPLITS))
    if splits > most + 2 * len(placement.accelerators):
        yield Finding(
            code="graph-splits",
            verdict=Verdict.DEGRADED,
            message=f"{splits} graph splits, where a full offload has 2 to 6: operators that {asked} lacks "
            f"ran on the CPU. {fallbacks}".rstrip(),
            next_step="`farm matrix` ranks these operators by the models that each holds back."
            if fallbacks
            else "Run with GGML_SCHED_DEBUG=2 to list the operators that fall back.",
        )


def _fallbacks(case: Case) -> str:
    counts = case.operators.fallbacks if case.operators else {}
    named = ", ".join(f"{operator} ×{count:,}" for operator, count in counts.items())
    return named and f"On the CPU, in one pass through the model: {named}."


def _degraded(code: str, message: str) -> Finding:
    next_step = "Check that the build has this backend, and that the device's driver can be loaded."
    return Finding(code=code, message=message, verdict=Verdict.DEGRADED, next_step=next_step)


def _unknown(message: str) -> Finding:
    return Finding(
        code="placement-unknown",
        message=message,
        next_step="Keep the engine's whole load log. For `command`, set `accelerator` or `fallback`.",
    )
