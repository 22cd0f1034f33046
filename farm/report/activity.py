"""What a run's attempts are doing, as a stream of changes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from farm.model.ids import show_id
from farm.model.metric import main_metrics, metric_types
from farm.model.task import TaskSpec
from farm.model.verdict import Judgement
from farm.report import wording
from farm.store import attempts, tasks
from farm.store.attempts import AttemptRecord
from farm.store.database import Transaction


@dataclass(frozen=True)
class Event:
    place: str
    task: str
    subject: str
    attempt: int
    phase: str
    """`staging`, `cooling`, `running`, or the attempt's verdict."""
    detail: str
    is_end: bool = False


@dataclass(frozen=True)
class AttemptEvents:
    attempt: int
    events: Sequence[Event]
    """All so far."""


@dataclass(frozen=True)
class News:
    newest: int
    """The run's newest attempt."""
    attempts: Sequence[AttemptEvents]


class Activity:
    """Tells each new phase, and each ending, once. It starts with the attempts that are under way."""

    def __init__(self, read: Callable[[int | None, Sequence[int]], News]) -> None:
        """`read` takes the arguments of `read_news`."""
        self._read = read
        first = read(None, ())
        self._newest = first.newest
        self._told = {each.attempt: 0 for each in first.attempts}

    def news(self) -> tuple[list[Event], list[Event]]:
        """What has happened since the last call, and the latest of each attempt that has not ended."""
        news = self._read(self._newest, list(self._told))
        events = [event for each in news.attempts for event in each.events[self._told.get(each.attempt, 0) :]]
        # An attempt that found its device busy is withdrawn, and so drops out here.
        live = [each for each in news.attempts if not (each.events and each.events[-1].is_end)]
        self._newest, self._told = news.newest, {each.attempt: len(each.events) for each in live}
        return events, [each.events[-1] for each in live if each.events]


def read_news(tx: Transaction, run_id: int, after: int | None, also: Collection[int]) -> News:
    """Of the attempts after one, and of some others. With no `after`, of those that are under way."""
    if after is None:
        after = attempts.newest_of_run(tx, run_id)
        also = [each.id for each in attempts.in_state(tx, "sent", "claimed") if each.run_id == run_id]
    found = attempts.of_run(tx, run_id, after=after, also=also)
    specs = tasks.specs_of(tx, [each.task_id for each in found]) if found else {}
    return News(
        max([after, *(each.id for each in found)]),
        [AttemptEvents(each.id, list(_events(each, specs[each.task_id]))) for each in found],
    )


def _events(attempt: AttemptRecord, spec: TaskSpec) -> Iterator[Event]:
    engine = f"{spec.engine} " if spec.engine != spec.engine_kind else ""
    subject = f"{engine}{wording.subject(spec)}" + (f" round {spec.round}" if spec.round else "")
    which = (
        wording.place(attempt.device, attempt.slots),
        show_id("task", attempt.task_id),
        subject,
        attempt.number,
    )
    for phase, detail in attempt.phases:
        yield Event(*which, phase, detail)
    if attempt.state == "settled" and attempt.judgement:
        yield Event(*which, attempt.judgement.verdict, _outcome(attempt.judgement), is_end=True)


def _outcome(judgement: Judgement) -> str:
    causes = [finding for finding in judgement.findings if finding.verdict]
    # What has it tried again matters most here, and may not be what gave the verdict.
    if cause := next((each for each in causes if each.retry), next(iter(causes), None)):
        first, *quoted = cause.message.split("\n")
        also = f"also {cause.verdict}. " if cause.verdict != judgement.verdict else ""
        return also + " ".join([first, *quoted[-1:]])
    figures = (
        (each, judgement.metrics[each.name].mean) for each in main_metrics(metric_types([judgement.metrics]))
    )
    return ", ".join(
        f"{each.name.removesuffix('_tps')} {wording.number(mean)} {each.unit or ''}".rstrip()
        for each, mean in figures
        if mean is not None and (judgement.heat or not each.is_addition)
    )
