"""What checks conclude: findings, metrics and the verdict."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from farm.model.heat import HeatRecord
from farm.model.operators import OperatorTally
from farm.model.values import Frozen

PREFILL = "prefill_tps"
DECODE = "decode_tps"
PERPLEXITY = "perplexity"
PEAK_MEMORY = "peak_memory_mib"
DEVICE_MEMORY = "device_memory_mib"
TTFT, TPOT, OUTPUT_RATE, LOAD_TIME = "ttft_ms", "tpot_ms", "output_tps", "load_seconds"
FAILED_REQUESTS = "failed_requests"
KL_DIVERGENCE, TOP_AGREEMENT = "kl_divergence", "top_token_agreement"
ENERGY, POWER, IDLE_POWER = "joules_per_token", "watts", "idle_watts"

Better = Literal["lower", "higher"]


class Verdict(StrEnum):
    """In order of precedence: the first that any finding calls for is the verdict."""

    CANCELLED = "cancelled"
    LOST = "lost"
    FAILED = "failed"
    WRONG = "wrong"
    IMPLAUSIBLE = "implausible"
    THROTTLED = "throttled"
    DEGRADED = "degraded"
    OK = "ok"


class Finding(Frozen):
    code: str
    message: str
    verdict: Verdict | None = None
    """The verdict that this calls for. None makes it a note."""
    next_step: str | None = None
    metrics: tuple[str, ...] = ()
    """The metrics that an `implausible` finding disproves. The others stand."""
    retry: Literal["lost", "heat", "elsewhere", "scatter"] | None = None
    """The budget that another attempt would draw on. `elsewhere` is heat that only another device cures."""
    signature: str | None = None
    """A failure's cause without paths, line numbers and times, so that equal causes group."""


class Metric(Frozen):
    mean: float | None
    stdev: float | None = None
    n: int | None = None
    valid: bool = True
    samples: tuple[float, ...] = ()
    unit: str | None = None
    better: Better | None = None
    """These two are set only where the job or the engine states them."""
    source: str | None = Field(None, exclude_if=lambda source: source is None)
    """Where a metric can come from several: `engine`, `derived`, `client`, or a kind of power sensor."""
    follows_from: tuple[str, ...] = Field((), exclude_if=lambda names: not names)
    """The metrics that it was worked out from. It is valid only if they are."""


class Judgement(Frozen):
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    metrics: dict[str, Metric] = {}
    heat: HeatRecord | None = None
    decode_count: Literal["proven", "unproven", "may-stop-early"] = "unproven"
    """How far the tokens behind the decode speed are known, for the checks that see a whole run."""
    operators: tuple[OperatorTally, ...] = ()
    fallbacks: dict[str, int] = {}
    """The operators that ran on the CPU, each with its count in one pass through the model."""
    build_name: str | None = Field(None, exclude_if=lambda name: name is None)
    """The commit or version that the engine printed."""
    version: int
    """The version of the checks that made it."""
