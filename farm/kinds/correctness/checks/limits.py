"""How far from its reference a healthy model may be. bench/damage.py measures what these rest on."""

import re
from dataclasses import dataclass

from farm.model.observation import Divergence

UNQUANTIZED = 16
_USUAL_BITS = 4
_OWN_LOSS_FACTOR = 1.3
_OWN_TOP_MARGIN = 0.12


@dataclass(frozen=True, slots=True)
class Allowance:
    kl: float
    top_agreement: float
    greedy_agreement: float


_BY_BITS = {
    UNQUANTIZED: Allowance(0.005, 0.93, 0.8),
    8: Allowance(0.015, 0.88, 0.7),
    6: Allowance(0.08, 0.78, 0.65),
    5: Allowance(0.2, 0.68, 0.6),
    4: Allowance(0.7, 0.5, 0.5),
    3: Allowance(1.0, 0.45, 0.45),
    2: Allowance(2.0, 0.3, 0.4),
}


def bits_of(quantization: str | None) -> int:
    """The first number in a name such as q4_0, iq3_xs, w4a16 or bf16. Unknown counts as 4."""
    found = re.search(r"[0-9]{1,2}", quantization or "")
    bits = int(found[0]) if found else _USUAL_BITS
    return max((known for known in _BY_BITS if known <= bits), default=min(_BY_BITS))


def allowance(*quantizations: str | None) -> Allowance:
    """For things that each lose something, such as a model, its reference and its cache."""
    lossy = [_BY_BITS[bits] for bits in map(bits_of, quantizations) if bits < UNQUANTIZED]
    parts = lossy or [_BY_BITS[UNQUANTIZED]]
    return Allowance(
        sum(part.kl for part in parts),
        min(part.top_agreement for part in parts),
        min(part.greedy_agreement for part in parts),
    )


def between_builds(quantization: str | None) -> Allowance:
    """For one file. Kernels for quantized weights round their inputs to 8 bits, each in its own way."""
    return _BY_BITS[max(8, bits_of(quantization))]


def calibrated(quantization: str | None, healthy: Divergence) -> Allowance:
    """Around what this very model loses to this quantization, which differs tenfold between models."""
    usual, exact = allowance(quantization), _BY_BITS[UNQUANTIZED]
    top = min(exact.top_agreement, (healthy.top_agreement or 0) - _OWN_TOP_MARGIN)
    return Allowance(healthy.mean_kl * _OWN_LOSS_FACTOR + exact.kl, max(0, top), usual.greedy_agreement)
