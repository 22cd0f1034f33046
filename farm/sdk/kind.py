"""What a kind of task provides, in the order in which a task meets it: job file, plan, attempt, verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from farm.config.document import Document
from farm.config.job import Job, Section
from farm.config.matrix import Axes
from farm.config.plugins import load_plugin
from farm.model.artifact import Artifact, Inputs
from farm.model.evidence import Evidence, Step, StepResult
from farm.model.metric import MetricType
from farm.model.observation import Measurement
from farm.model.operators import OperatorGoal
from farm.model.result import JudgedTask
from farm.model.task import Kind, TaskSpec
from farm.model.verdict import Finding
from farm.sdk.case import Case

if TYPE_CHECKING:
    from farm.artifacts.resolver import Resolver


@dataclass(frozen=True)
class TaskDraft:
    """A task while it is being planned."""

    spec: TaskSpec
    inputs: Mapping[str, Inputs]
    """For each device that may run it, by name."""
    model_entry: str
    """Its key under `models:`."""
    baseline: "TaskDraft | None" = None
    """The same task on the job's baseline, unless it is that one."""

    def with_spec(self, **fields: object) -> "TaskDraft":
        return replace(self, spec=self.spec.model_copy(update=fields))


class HostBuilds(Protocol):
    """llama.cpp for the CPU of the computer that plans. `engine` is a name in the job."""

    def host_build(self, engine: str) -> Artifact: ...

    def host_build_at_hand(self, engine: str) -> Artifact | None:
        """None if it would have to be fetched."""


@dataclass(frozen=True)
class Planning:
    """One job's planning, as a kind sees it."""

    document: Document
    job: Job
    section: Any
    """The kind's own, as its `section` model."""
    resolver: "Resolver | None"
    """None in a dry run, which downloads and runs nothing."""
    builds: HostBuilds
    warn: Callable[[str], None]
    fetches_all: bool = False
    """`farm fetch` also wants what only a failed check would need."""


class RunningAttempt(Protocol):
    """An attempt that holds its slot, as a kind sees it."""

    evidence: Evidence
    is_on_host: bool
    """The device is the worker's own computer."""

    def report(self, phase: str, detail: str = "") -> None: ...

    def record(self, **fields: Any) -> None:
        """Sets fields of the evidence."""

    def plan(
        self, task: TaskSpec, build: str = "build", model: str = "model", more: Mapping[str, str] = ...
    ) -> list[Step]:
        """The steps of any task, with the staged files of these roles, and `more` among its `extras`."""

    def run(self, task: TaskSpec, steps: Sequence[Step]) -> tuple[StepResult, ...]:
        """Up to the first step that fails. They are not timed, and join the evidence only by `record`."""

    def run_operator_steps(self, goal: OperatorGoal, seconds: float) -> None:
        """The engine's `operator_steps`, for at most this long. Each joins the evidence as it ends."""

    def measure_energy(self) -> None:
        """Runs the engine once more, beside the device's power sensors, and records what they read."""

    def fetch_host_build(self, source: str) -> Artifact: ...

    def run_on_host(self, task: TaskSpec, build: Artifact) -> tuple[StepResult, ...]:
        """Runs a task with the attempt's model on the worker's own computer."""


class TaskKind:
    """Every member has a default. The name of its entry point is that of its section in a job."""

    section: type[Section] = Section
    """The model of its own keys. Any other key in the section is a parameter of the engine."""

    parameters: Mapping[str, Any] = {}
    """Those that farm acts on itself, whatever the engine, each with its type."""

    metrics: Sequence[MetricType] = ()
    """Gives its metrics their units and directions."""

    measured: bool = True
    """It is run for its metrics: it waits for a cool device, is judged for heat, and is run in pairs."""

    waits_for: Sequence[Kind] = ()
    """The kinds that run first. If one of those tasks is `wrong`, this one is not run."""

    vary_in_one_start: Sequence[str] = ()
    """Tasks that differ only in these parameters share one start of their server."""

    runs_own_steps: bool = False
    """`after_steps` runs the engine, and `check` is asked even if a step has failed."""

    def uses_models(self, job: Job, section: Any) -> bool:
        """Otherwise its tasks are planned once for each engine, with no model."""
        return True

    def split(self, draft: TaskDraft, slots: int) -> Sequence[TaskDraft]:
        """May divide the work of a completed draft, which so many slots could share."""
        return [draft]

    def default_axes(self, given: Axes, waiting: Sequence[Axes]) -> Axes:
        """Axes to add, where the engine can express them. `waiting` has those of the kinds that wait."""
        return {}

    def planner(self, planning: Planning) -> Callable[[TaskDraft], TaskDraft]:
        """What completes each of the job's drafts. It may raise UserError."""
        section = planning.section
        own = section.model_dump(mode="json", exclude={*Section.model_fields, *section.model_extra})
        return lambda draft: draft.with_spec(section=own) if own else draft

    def before_steps(self, attempt: RunningAttempt) -> Mapping[str, str] | None:
        """May run other steps first. What it returns replaces the `extras` of the task's workspace."""
        return None

    def after_steps(self, attempt: RunningAttempt) -> None:
        """May run more steps, to explain the result."""

    def measure(self, case: Case) -> Mapping[str, Measurement]:
        """Metrics that follow from the evidence. The engine's own figure of the same name goes first."""
        return {}

    def check(self, case: Case) -> Iterable[Finding]:
        """For an attempt in which the engine did not fail. It does no I/O."""
        return ()

    def explain_failure(self, case: Case) -> Iterable[Finding]:
        """Notes for an attempt in which the engine failed."""
        return ()

    def check_sweep(self, tasks: Sequence[JudgedTask]) -> Iterable[tuple[int, Finding]]:
        """At a run's end, for the tasks of one engine, model, backend and class of device. Gives keys."""
        return ()


@cache
def find_kind(name: Kind) -> TaskKind:
    kind: TaskKind = load_plugin("kind", name)()
    return kind
