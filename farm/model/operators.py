"""What is known of an engine's operators: how their test cases ended, and which ran on the CPU."""

from dataclasses import dataclass, field
from typing import Literal

from farm.model.values import Frozen

CaseStatus = Literal["wrong", "crashed", "passed", "inconclusive", "unsupported"]

OperatorGoal = Literal["test", "triage", "fallbacks"]
"""Run an `operators` task; find what makes a task's model wrong; or only see where its operators run."""


@dataclass(frozen=True, slots=True)
class OperatorCase:
    """One operator on inputs of one type and shape, compared with the CPU."""

    operator: str
    name: str
    """As the test program prints it."""
    status: CaseStatus
    type: str = ""
    """Of its weights, or else of its input."""
    rows: int | None = None
    """The tokens in its batch."""
    size: int = 0
    """About how much work it is."""
    params: dict[str, str] = field(default_factory=dict)
    error: float | None = None
    limit: float | None = None
    reason: str = ""
    """What went wrong, where no figure tells it."""
    command: str = ""
    """Shell text that repeats it, in the folder of the build's programs."""

    @property
    def is_unknown(self) -> bool:
        """It stands for a crash that no case of its operator repeated alone."""
        return self.status == "crashed" and self.name.endswith("()")


@dataclass(frozen=True, slots=True)
class OperatorReport:
    device: str | None = None
    cases: tuple[OperatorCase, ...] = ()
    not_run: int = 0
    """Cases that were chosen and never started."""
    out_of_time: bool = False
    without_cases: tuple[str, ...] = ()
    """Operators of the model, and types of the job, for which the test program has no fitting case."""
    trouble: str = ""
    """Why the tests could not begin or go on."""
    stalled: tuple[str, ...] = ()
    """Operators whose cases ran out of time together, though none did alone."""
    crash_at_exit: str = ""
    """How the program died after its last case."""
    has_program: bool = True
    fallbacks: dict[str, int] = field(default_factory=dict)
    """How often each operator ran on the CPU, in one pass through the model."""


class OperatorTally(Frozen):
    """The cases of one operator and type."""

    operator: str
    type: str
    counts: dict[CaseStatus, int]
    summary: str = ""
    """A sentence on those that failed."""
