"""Every generated token reads the active weights once, so memory speed is a hard ceiling."""

import re
from collections.abc import Iterator
from functools import cache

from farm.checks.findings import disproof
from farm.kinds.benchmark.plausibility import EARLY_STOP_FIX
from farm.model.names import names_experts
from farm.model.verdict import DECODE, PREFILL, Finding
from farm.sdk.case import Case, figure

# Peak GB/s, by the start of a name. docs/verdicts.md gives each figure's source.
_SOCS = {
    ("SM8350", "Snapdragon 888"): 51.2,
    ("SM8450", "Snapdragon 8 Gen 1"): 51.2,
    ("SM8475", "Snapdragon 8+ Gen 1"): 51.2,
    ("SM8550", "Snapdragon 8 Gen 2"): 67.2,
    ("SM8650", "Snapdragon 8 Gen 3"): 76.8,
    ("SM8750", "Snapdragon 8 Elite"): 85.3,
    ("SM8850", "Snapdragon 8 Elite Gen 5"): 85.3,
    ("MT6983", "Dimensity 9000"): 60.0,
    ("MT6985", "Dimensity 9200"): 68.3,
    ("MT6989", "Dimensity 9300"): 76.8,
    ("MT6991", "Dimensity 9400"): 85.3,
    ("GS201", "Tensor G2"): 51.2,
    ("Tensor G3",): 68.3,
    ("Tensor G4",): 68.3,
    ("s5e9945", "Exynos 2400"): 68.3,
}
_NPUS: dict[tuple[str, ...], float] = {
    ("Ascend310P", "310P"): 204.0,
    ("Ascend910", "910"): 1600.0,
}
_SOC_CACHE_BYTES = 64e6
_NPU_CACHE_BYTES = 200e6
# The share of the weights that a token is sure to read.
_SHARE_OF_A_FILE = 0.5  # an embedding table, of which one row is read, can be half of a small model
_SHARE_IF_COUNTED = 0.9
_SHARE_IF_SPARSE = 1 / 16
_BRAND = re.compile(r"^(?:qualcomm|qti|mediatek|google|samsung|huawei)?(?:snapdragon)?")


def _folded(name: str) -> str:
    return _BRAND.sub("", re.sub(r"[\s_-]", "", name).lower())


def _look_up(table: dict[tuple[str, ...], float], soc: str) -> float | None:
    """`SM8750-AB` is an SM8750, but a later generation never borrows an earlier one's figure."""
    for names, speed in table.items():
        if any(re.match(re.escape(_folded(name)) + "(?!gen)", _folded(soc)) for name in names):
            return speed
    return None


@cache
def known_bandwidth(soc: str) -> float | None:
    return _look_up(_SOCS, soc) or _look_up(_NPUS, soc)


@cache
def is_npu(soc: str) -> bool:
    return _look_up(_NPUS, soc) is not None


def _memory(case: Case) -> tuple[float, float] | None:
    """The GB/s that the task's memory delivers, and the bytes that may sit in cache."""
    device, placement = case.evidence.device, case.observation.placement
    speed = device and (device.memory_bandwidth or known_bandwidth(device.soc or ""))
    if not (device and speed):
        return None
    if not is_npu(device.soc or ""):
        return speed, _SOC_CACHE_BYTES
    if placement.fallback or (case.task.backend and not case.task.wants_accelerator):
        return None  # The NPU's memory says nothing of its server's.
    chips = max(1, len(case.evidence.slots), len(placement.accelerators))
    return speed * chips, _NPU_CACHE_BYTES * chips


def _weights(case: Case) -> tuple[int, float]:
    """Their bytes, and the share of them that a token is sure to read."""
    facts, loaded = case.evidence.inputs.model_facts, case.observation.weight_bytes or 0
    room = _SHARE_IF_SPARSE if case.observation.sparse else 1
    # An engine that loaded far more than farm found in the model's files knows better.
    if facts.bytes_per_token and loaded <= 2 * (facts.weight_bytes or facts.bytes_per_token):
        return facts.bytes_per_token, _SHARE_IF_COUNTED * room
    if names_experts(case.task.model or "") or names_experts(facts.architecture or ""):
        room = _SHARE_IF_SPARSE
    return loaded or facts.weight_bytes or 0, _SHARE_OF_A_FILE * room


def decode_exceeds_bandwidth(case: Case) -> Iterator[Finding]:
    speeds, memory = case.real_speeds, _memory(case)
    if DECODE not in speeds or memory is None:
        return
    (bandwidth, cached), (weights, share), decode = memory, _weights(case), speeds[DECODE]
    # Sequences that are decoded together share one reading of the weights.
    if decode.mean / (case.task.count("sequences") or 1) * (weights * share - cached) <= bandwidth * 1e9:
        return
    cause, fix = "The model probably stopped early (an early end of generation).", EARLY_STOP_FIX
    if decode.tokens_done is not None and decode.tokens_done >= (decode.tokens_claimed or 0):
        cause = "The tokens were counted, so the engine probably skipped work or did not wait for its device."
        fix = "Check the model's answers with a `correctness` job, and that this is the device's SoC."
    prefill = " That does not disprove prefill." if PREFILL in speeds else ""
    yield disproof(
        "exceeds-bandwidth",
        DECODE,
        f"decode {figure(decode.mean)} tok/s × {weights / 1e9:.2f} GB of weights would read "
        f"{figure(decode.mean * weights / 1e9)} GB/s; "
        f"this device's memory delivers {figure(bandwidth)} GB/s. {cause}{prefill}",
        fix,
    )
