"""What went wrong among the tasks that a run's page lists: their findings, and the attempts tried again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from farm.model.ids import read_id
from farm.model.result import Result
from farm.report.findings import FindingGroup, finding_groups
from farm.report.retries import Retry, retries_of
from farm.store import results
from farm.store.database import Transaction
from farm.web.run_overview import Overview

_MOST_READ_BESIDES = 400
_MOST_RETRIED_TASKS = 50
_UNTROUBLED = ("ok", "waiting", "running")


@dataclass(frozen=True)
class Troubles:
    findings: Sequence[FindingGroup]
    tasks_read: int
    """How many tasks the findings are of."""
    unread: int
    """How many went wrong and are not among those."""
    retries: Sequence[Retry]
    retried_tasks: int

    @property
    def retried_unlisted(self) -> int:
        return max(self.retried_tasks - _MOST_RETRIED_TASKS, 0)


def troubles_of(
    tx: Transaction, overview: Overview, tasks: Sequence[str], shown: Sequence[Result]
) -> Troubles:
    """Besides the results that are shown, it reads only a bounded number of those that went wrong."""
    known = {result.task: result for result in shown}
    troubled = [task for task in tasks if task not in known and overview.verdicts[task] not in _UNTROUBLED]
    retried = [task for task in tasks if task in overview.retried] if overview.retried else []
    listed = retried[:_MOST_RETRIED_TASKS]
    wanted = {*_of_each_verdict(troubled, overview.verdicts), *listed} - known.keys()
    known |= {each.task: each for each in results.of_tasks(tx, [read_id("task", task) for task in wanted])}
    return Troubles(
        finding_groups(sorted(known.values(), key=lambda result: read_id("task", result.task))),
        len(known),
        sum(task not in known for task in troubled),
        retries_of(tx, (known[task] for task in listed if task in known)),
        len(retried),
    )


def _of_each_verdict(tasks: Sequence[str], verdicts: Mapping[str, str]) -> Sequence[str]:
    """So that a thousand cancelled tasks do not hide the one that failed."""
    if len(tasks) <= _MOST_READ_BESIDES:
        return tasks
    kinds = {verdicts[task] for task in tasks}
    share = _MOST_READ_BESIDES // len(kinds)
    return [task for kind in kinds for task in islice((t for t in tasks if verdicts[t] == kind), share)]
