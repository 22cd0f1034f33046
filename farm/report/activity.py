"""What a run's attempts are doing, as a stream of changes."""

from collections.abc import Iterator
from dataclasses import dataclass

from farm.model.ids import show_id
from farm.model.metric import main_metrics, metric_types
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


class Activity:
    def __init__(self, run_id: int) -> None:
        self.under_way: dict[int, Event] = {}
        """The latest of each attempt that has not ended."""
        self._run_id = run_id
        self._newest = 0
        self._told: dict[int, int] = {}
        self._subjects: dict[int, str] = {}

    def skip_the_past(self, tx: Transaction) -> None:
        self._newest = attempts.newest_of_run(tx, self._run_id)
        live = attempts.in_state(tx, "sent", "claimed")
        self._told = {each.id: 0 for each in live if each.run_id == self._run_id}

    def news(self, tx: Transaction) -> list[Event]:
        """Each new phase, and each ending, once."""
        found = attempts.of_run(tx, self._run_id, after=self._newest, also=self._told)
        # An attempt that found its device busy is withdrawn.
        for gone in self._told.keys() - {each.id for each in found}:
            self._forget(gone)
        self._newest = max([self._newest, *(each.id for each in found)])
        return [event for attempt in found for event in self._changes(tx, attempt)]

    def _changes(self, tx: Transaction, attempt: AttemptRecord) -> Iterator[Event]:
        if attempt.id not in self._subjects:
            spec = tasks.get(tx, attempt.task_id).spec
            engine = f"{spec.engine} " if spec.engine != spec.engine_kind else ""
            turn = f" round {spec.round}" if spec.round else ""
            self._subjects[attempt.id] = f"{engine}{wording.subject(spec)}{turn}"
        for phase, detail in attempt.phases[self._told.get(attempt.id, 0) :]:
            yield self._event(attempt, phase, detail)
        self._told[attempt.id] = len(attempt.phases)
        if attempt.phases:
            self.under_way[attempt.id] = self._event(attempt, *attempt.phases[-1])
        if attempt.state == "settled" and attempt.judgement:
            yield self._event(attempt, attempt.judgement.verdict, _outcome(attempt.judgement), is_end=True)
            self._forget(attempt.id)

    def _event(self, attempt: AttemptRecord, phase: str, detail: str, *, is_end: bool = False) -> Event:
        place, task = wording.place(attempt.device, attempt.slots), show_id("task", attempt.task_id)
        return Event(place, task, self._subjects[attempt.id], attempt.number, phase, detail, is_end)

    def _forget(self, attempt_id: int) -> None:
        for kept in (self._told, self._subjects, self.under_way):
            kept.pop(attempt_id, None)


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
