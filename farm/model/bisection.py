"""A search among builds for the first that is slow or wrong. It is one run, which grows round by round."""

from typing import Annotated, Literal

from farm.model.artifact import Artifact
from farm.model.device import DeviceFacts
from farm.model.task import TaskSpec
from farm.model.values import Frozen, Private
from farm.model.verdict import Verdict

Purpose = Literal["ends", "search", "second search", "check", "rest", "range", "verdict"]


class Build(Frozen):
    name: str
    """Its path or other source, or its commit."""
    label: str
    """Short, and unlike the others'. Its tasks have it as their engine's name."""
    subject: str = ""
    merged: str | None = None
    """Of a merge: the parent whose commits are not among the builds."""
    artifact: Artifact | None = None
    """Once it has been needed."""
    failure: str | None = None
    """Why it cannot be built or fetched."""


class Repository(Frozen):
    path: str
    command: Annotated[str, Private]
    """A line of shell that builds a commit."""
    output: str
    """The folder of the work tree in which that leaves the programs."""
    folder: str
    """Where the command was given."""


class Cell(Frozen):
    """A task of the job, to be run on each build."""

    spec: TaskSpec
    pool_id: int


class Round(Frozen):
    """Builds that run one after the other on one device, by their indexes."""

    purpose: Purpose
    cell: int
    builds: tuple[int, ...]
    tasks: tuple[int, ...] = ()


class Symptom(Frozen):
    """What differs between the two ends: a metric, or a verdict."""

    cell: int
    metric: str | None = None
    verdict: Verdict | None = None
    code: str | None = None


class Interval(Frozen):
    """A change of a metric's value, as a share, with its 95% interval."""

    change: float
    low: float
    high: float
    rounds: int


class Transition(Frozen):
    """The symptom begins after one build, and no later than another."""

    after: int
    until: int
    interval: Interval | None = None
    is_improvement: bool = False
    doubt: str = ""
    """Why it is not pinned on one build."""
    symptom: Symptom | None = None
    """The fault that begins here. A search for a metric has none."""


class Conclusion(Frozen):
    symptom: Symptom | None = None
    overall: Interval | None = None
    """Between the two ends."""
    transitions: tuple[Transition, ...] = ()
    reason: str = ""
    """Why there are none."""


class Bisection(Frozen):
    builds: tuple[Build, ...]
    """From the good end to the bad one."""
    cells: tuple[Cell, ...]
    target: DeviceFacts
    programs: tuple[str, ...] = ()
    """These two say what to take of a build."""
    host: str = ""
    """The computer that has the builds or the repository."""
    repository: Repository | None = None
    metric: str | None = None
    """The only one to look at. Verdicts are then not looked at either."""
    seeks_improvement: bool = False
    rounds: tuple[Round, ...] = ()
    conclusion: Conclusion | None = None
