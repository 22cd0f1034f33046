"""Strategies decide what a group of tasks runs next, from its results so far. They do no I/O.

The scheduler asks `paired` as a round ends. `bisect` may need a build made first, so the process that attends
to its run asks it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from farm.model.result import Result
from farm.model.task import Pairing, TaskSpec


@dataclass(frozen=True)
class EndedTask:
    spec: TaskSpec
    result: Result
    ruled: bool
    """The scheduler ended it, and no attempt did."""


@dataclass(frozen=True)
class Group:
    """Tasks that run one after another on one device, all of which have ended."""

    tasks: Sequence[EndedTask]
    baseline: str
    pairing: Pairing
    groups_in_run: int


Strategy = Callable[[Group], Sequence[TaskSpec]]
"""Gives the tasks to add, in their order. None at all ends the group."""
