"""What went wrong among the tasks that a run's page lists: their findings, and the attempts tried again."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from farm.model.ids import read_id
from farm.model.result import Result
from farm.report.findings import FindingGroup, finding_groups
from farm.report.retries import Retry, retries_of
from farm.store import listing, results
from farm.store.database import Transaction
from farm.store.listing import Listing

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
    tx: Transaction, listed: Listing, counts: Mapping[str, int], shown: Sequence[Result]
) -> Troubles:
    """Besides the results that are shown, it reads only a bounded number of those that went wrong.

    `counts` are those of the listing.
    """
    known = {read_id("task", result.task): result for result in shown}
    troubled = Counter({verdict: count for verdict, count in counts.items() if verdict not in _UNTROUBLED})
    besides = troubled - Counter(result.verdict for result in shown if result.verdict)
    retried, retried_count = listing.retried(tx, listed, limit=_MOST_RETRIED_TASKS)
    wanted = {*_of_each_verdict(tx, listed, besides, known), *retried} - known.keys()
    known |= {read_id("task", each.task): each for each in results.of_tasks(tx, wanted)}
    unread = troubled - Counter(result.verdict for result in known.values() if result.verdict)
    return Troubles(
        finding_groups([known[task] for task in sorted(known)]),
        len(known),
        unread.total(),
        retries_of(tx, (known[task] for task in retried if task in known)),
        retried_count,
    )


def _of_each_verdict(
    tx: Transaction, listed: Listing, counts: Mapping[str, int], known: Collection[int]
) -> Iterator[int]:
    """So that a thousand cancelled tasks do not hide the one that failed."""
    are_few = sum(counts.values()) <= _MOST_READ_BESIDES
    for verdict, count in counts.items():
        share = count if are_few else _MOST_READ_BESIDES // len(counts)
        first = listing.task_ids(tx, replace(listed, standing=verdict), limit=share + len(known))
        yield from [task for task in first if task not in known][:share]
