"""One cell of a run's matrix: everything that a worker and the checks need to know of it."""

from typing import Annotated

from pydantic import Field, JsonValue

from farm.model.artifact import Inputs
from farm.model.prompts import CorrectnessPlan
from farm.model.secrets import Secret
from farm.model.values import Duration, Fraction, Frozen, Param, Pattern, Word, number_or_text

Kind = str
"""The name of a kind of task, such as `benchmark`."""

BASELINE_BUILD, BASELINE_MODEL = "baseline-build", "baseline-model"
"""Roles among the inputs' `extras`."""

FARMS_OWN_PARAMETERS = ("npus", "sustained")
"""farm acts on these itself, whatever the engine."""

AFFECTS_OUTPUT = (
    *("backend", "precision", "npus", "gpu_layers", "split_mode", "flash_attention"),
    *("cache_type_k", "cache_type_v", "quant_kv", "ar_len"),
)
"""A check of the output speaks only for the tasks that have its values for these."""


class ThermalPolicy(Frozen):
    retries: Annotated[int, Field(ge=0, le=100)] = 3
    max_wait: Duration = 300
    """The longest that one attempt waits for its device to cool. Never more than the job's timeout."""
    settle: Duration = 20
    """How long readings must stand still to count as a device's idle state."""
    start_below: float | None = None
    """°C on the chip. Replaces the platform's idea of cool."""
    min_battery: Annotated[float, Field(ge=0, le=100)] = 15


class ScatterPolicy(Frozen):
    """Limits on the standard deviation of the repeats, as a share of their mean."""

    note: Fraction = 0.05
    retry: Fraction = 0.25
    retries: Annotated[int, Field(ge=0, le=100)] = 2


class Pairing(Frozen):
    rounds: Annotated[int, Field(ge=2, le=200)] = 12
    precision: Annotated[Fraction, Field(gt=0)] | None = None
    """Without one, the rounds end at ±2% or on a clear change."""


class FailureRule(Frozen):
    """A line of output that matches `pattern` is a failure of the class `code`."""

    code: Word
    pattern: Pattern
    next_step: str | None = None


class Baseline(Frozen):
    """How the job's baseline runs the same task."""

    engine: str
    engine_kind: str
    settings: dict[str, JsonValue] = {}
    params: dict[str, Param] = {}
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}


class TaskSpec(Frozen):
    kind: Kind
    measured: bool = Field(default_factory=lambda stored: stored["kind"] != "correctness")
    """As its kind says. It is stored, so that results can be read where that plug-in is not installed."""
    section: dict[str, JsonValue] = {}
    """The keys of its kind's section that are no parameters."""
    engine: str
    """The engine's name in the job."""
    engine_kind: str
    settings: dict[str, JsonValue] = {}
    """The keys under `engine:` that only this kind of engine knows."""
    model: str | None = None
    quantization: str | None = None
    params: dict[str, Param] = {}
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    env_axes: tuple[str, ...] = ()
    """The variables for which its job lists several values."""
    setup: tuple[str, ...] = ()
    teardown: tuple[str, ...] = ()
    collect: tuple[str, ...] = ()
    secrets: tuple[Secret, ...] = ()
    correctness: CorrectnessPlan | None = None
    baseline: Baseline | None = None
    """Set where the baseline's build is the reference. Its files are among the inputs' `extras`."""
    trusted_source: str | None = None
    """Where triage can fetch a build for the host's CPU, if the inputs have none."""
    thermal: ThermalPolicy = ThermalPolicy.model_construct()
    scatter: ScatterPolicy = ScatterPolicy.model_construct()
    timeout: float = 1200
    failure_rules: tuple[FailureRule, ...] = ()
    expected_failures: tuple[str, ...] = ()
    round: int | None = None
    """Its round in a paired comparison, from 1."""
    shared_start: int | None = Field(None, exclude_if=lambda start: start is None)
    """The tasks of a run that have the same number follow each other, on one start of their server."""
    names_operators: bool = True
    """A wrong or degraded result is followed up. A bisection needs only the verdict."""
    source: str | None = None
    """`FILE:LINE`, if it was imported."""
    inputs: tuple[Inputs, ...] = ()
    """One for each kind of device that may run it."""

    def count(self, name: str) -> int | None:
        """A whole-number parameter such as `threads`, if the task has it."""
        value = self.params.get(name)
        return value if isinstance(value, int) and not isinstance(value, bool) else None

    @property
    def point(self) -> dict[str, Param]:
        """Its place in the matrix, by which results are labelled: its parameters, and its `env_axes`."""
        return self.params | {name: number_or_text(self.env[name]) for name in self.env_axes}

    def on_baseline(self) -> "TaskSpec":
        """The task that gives the reference's answers. It has no use for probes."""
        assert self.baseline is not None
        assert self.correctness is not None
        plan = CorrectnessPlan(prompts=tuple(each for each in self.correctness.prompts if not each.probe))
        return self.model_copy(update={**dict(self.baseline), "baseline": None, "correctness": plan})

    @property
    def backend(self) -> str | None:
        return str(self.params["backend"]) if "backend" in self.params else None

    @property
    def is_greedy(self) -> bool:
        return str(self.params.get("temperature", 0)) in ("0", "0.0")

    @property
    def wants_accelerator(self) -> bool:
        return self.backend is not None and self.backend.lower() not in ("cpu", "blas")
