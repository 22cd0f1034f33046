"""What an attempt records. It is never changed, so it can be judged again."""

from typing import Literal

from pydantic import Field

from farm.model.artifact import Artifact, Inputs
from farm.model.device import DeviceFacts
from farm.model.energy import Obstacle, PowerSample, PowerSource
from farm.model.heat import GateRecord, HeatHistory, Reading
from farm.model.serving import Listener, Requests, Traffic
from farm.model.task import TaskSpec
from farm.model.values import Frozen, Param

IMPORTED = "imported"
"""The name of the one step of an imported log, whose `stdout` holds both streams."""
CUT_MARK = b"\n[farm: output was cut here]\n"

Ending = Literal["completed", "cancelled", "interrupted", "lost", "unserved", "refused", "busy", "broken"]
Role = Literal["setup", "background", "measured", "teardown"]


def _is_none(value: object) -> bool:
    return value is None


class Step(Frozen):
    """One command, run in the attempt's own empty folder on the device."""

    name: str
    argv: tuple[str, ...]
    env: dict[str, str] = {}
    """Set for the program alone. A search path, such as LD_LIBRARY_PATH, goes before the inherited one."""
    stdin: str = ""
    files: dict[str, str] = {}
    """Text files to write into the folder first, by name."""
    collect: tuple[str, ...] = ()
    """Files to read back from the folder afterwards, where they exist."""
    varies: bool = False
    """In a survey: it asks about the device's present state, so its answer is never remembered."""
    role: Role = "measured"
    """Set-up and background steps start first, in their order, and only the latter go on beside the
    measured steps. Tear-down steps come last, whatever has happened.
    """
    timeout: float | None = None
    """Among an engine's `operator_steps`: a limit of its own, within that of the task."""
    listener: Listener | None = Field(None, exclude_if=_is_none)
    """It makes a background step a server: farm waits until it is ready, and samples its memory."""
    requests: Requests | None = Field(None, exclude_if=_is_none)
    """In place of running the command, the worker sends these to that server."""


class StepResult(Frozen):
    step: Step
    exit_status: int | None = None
    """128 + N after signal N. None when it never ended by itself, or in an imported log."""
    stdout: bytes = b""
    stderr: bytes = b""
    collected: dict[str, bytes] = {}
    system_log: bytes = b""
    """What the device logged meanwhile (logcat, in its `threadtime` layout)."""
    started: float | None = None
    seconds: float | None = None
    timed_out: bool = False
    dropped_bytes: int = 0
    """Output cut from the middle of the streams, to keep it bounded."""
    read_before_cut: bool = False
    """The engine's parser saw the whole output, and reads the same from what is left."""
    lap: int = 0
    """A sustained benchmark repeats its steps, lap after lap."""
    ready_after: float | None = Field(None, exclude_if=_is_none)
    """The seconds that a server took. Its `stderr` has both streams, and while it runs it has no status."""
    traffic: Traffic | None = Field(None, exclude_if=_is_none)


class Control(Frozen):
    """The same steps on a trusted CPU, run because the output was wrong."""

    where: str
    steps: tuple[StepResult, ...]


class EnergyRecord(Frozen):
    """The device at rest from `idle_from` to `began`, and then the engine's second run until `ended`."""

    source: PowerSource | None = None
    wraps_at: tuple[float, ...] = ()
    """For each counter, where it is known."""
    samples: tuple[PowerSample, ...] = ()
    idle_from: float = 0
    began: float = 0
    ended: float = 0
    params: dict[str, Param] = {}
    """Those of the second run."""
    steps: tuple[StepResult, ...] = ()
    obstacle: Obstacle | None = None
    detail: str = ""


class Uncollected(Frozen):
    name: str
    """A file's path, or a pattern that matched none."""
    refusal: str | None = None
    """Why a file that was there has not been kept."""


class Evidence(Frozen):
    task: TaskSpec
    inputs: Inputs = Inputs.model_construct()
    device: DeviceFacts | None = None
    slots: tuple[str, ...] = ()
    preamble: str = ""
    """The platform's shell lines before each step."""
    steps: tuple[StepResult, ...] = ()
    """The engine's background and measured steps, which its parser reads."""
    setup_steps: tuple[StepResult, ...] = ()
    teardown_steps: tuple[StepResult, ...] = ()
    earlier_teardown: StepResult | None = None
    """That of an attempt which lost this slot before it could tear down."""
    collected: tuple[Artifact, ...] = ()
    """Each is named by its path in the attempt's folder."""
    uncollected: tuple[Uncollected, ...] = ()
    control: Control | None = None
    baseline_steps: tuple[StepResult, ...] = ()
    """The same prompts on the baseline's build, just before, where that is the reference."""
    operator_steps: tuple[StepResult, ...] = ()
    """Run afterwards, to name the operators that are wrong or that fell back to the CPU."""
    energy: EnergyRecord | None = None
    history: HeatHistory = HeatHistory.model_construct()
    gate: GateRecord | None = None
    trace: tuple[Reading, ...] = ()
    ending: Ending = "completed"
    reason: str = ""
    """Why it did not complete."""
    imported: bool = False

    @property
    def all_steps(self) -> tuple[StepResult, ...]:
        """In the order in which they began, without the baseline's and triage's."""
        earlier = (self.earlier_teardown,) if self.earlier_teardown else ()
        return (*earlier, *self.setup_steps, *self.steps, *self.teardown_steps)
