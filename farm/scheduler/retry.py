"""Whether a task gets another attempt. Retries follow the findings, not the verdict.

`attempt_end` then pins the task to its device or marks that one to be avoided, and `dispatch` chooses.
"""

from collections.abc import Sequence
from enum import Enum, auto

from farm.model.task import TaskSpec
from farm.model.verdict import Judgement, Verdict

LOST_RETRIES = 4

_FINAL = (Verdict.CANCELLED, Verdict.FAILED, Verdict.WRONG)


class Retry(Enum):
    ANYWHERE = auto()
    """On any device of its pool, though rather another one."""
    HERE = auto()
    """On the same slot: only its own two attempts can show that it is capped even from cold."""


def next_try(task: TaskSpec, attempts: Sequence[Judgement], *, has_untried_device: bool) -> Retry | None:
    """`attempts` are the task's so far, the newest last."""
    last = attempts[-1]
    if last.verdict in _FINAL:
        return None
    wishes = _wishes(last)
    if "lost" in wishes:
        # Stopping farm itself says nothing about the task or the device.
        real = [each for each in attempts if each.findings and each.findings[0].code != "interrupted"]
        return Retry.ANYWHERE if _count(real, "lost") <= LOST_RETRIES else None
    if wishes & {"heat", "elsewhere"}:
        heated = _count(attempts, "heat", "elsewhere")
        if heated > task.thermal.retries:
            return None
        if "elsewhere" in wishes:
            return Retry.ANYWHERE if has_untried_device else None
        return Retry.ANYWHERE if heated == 1 else Retry.HERE
    if "scatter" in wishes:
        only_scattered = sum(_wishes(each) == {"scatter"} for each in attempts)
        return Retry.ANYWHERE if only_scattered <= task.scatter.retries else None
    return None


def _wishes(judgement: Judgement) -> set[str]:
    return {finding.retry for finding in judgement.findings if finding.retry}


def _count(attempts: Sequence[Judgement], *wishes: str) -> int:
    return sum(not _wishes(each).isdisjoint(wishes) for each in attempts)
