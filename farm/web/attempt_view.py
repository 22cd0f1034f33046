"""One attempt, beside the others of its task."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from farm.model.ids import is_id, read_id, show_id
from farm.model.result import Result
from farm.model.verdict import Finding, Metric, Verdict
from farm.report.logs import StepLog, step_logs
from farm.report.operators.counts import Counts, case_counts
from farm.report.queue import Waiting, why_waiting
from farm.report.task import AttemptDetail, attempt_detail
from farm.store import attempts, results, tasks, workers
from farm.store.attempts import AttemptRecord
from farm.store.database import Transaction
from farm.web.chart import Chart
from farm.web.heat_charts import heat_charts, held_stretches


@dataclass(frozen=True)
class AttemptView:
    result: Result
    attempts: Sequence[AttemptRecord]
    shown: AttemptDetail | None
    """None if the task has had no attempt."""
    waiting: Waiting | None = None
    silent_for: float | None = None
    """Set if the process that ran its last attempt has died: the seconds since it was heard."""

    @property
    def may_change_soon(self) -> bool:
        """`farm resume` puts lost and cancelled tasks back in line."""
        return self.result.verdict in (None, Verdict.LOST, Verdict.CANCELLED)

    def logs(self, most_bytes: int) -> list[StepLog]:
        evidence = self.shown and self.shown.evidence
        return step_logs(evidence, most_bytes=most_bytes, findings=self.findings) if evidence else []

    @property
    def _speaks_for_the_task(self) -> bool:
        """The task's own judgement adds what the whole run or the scheduler found."""
        is_last = self.shown is None or self.shown.record.id == self.attempts[-1].id
        return is_last and self.result.verdict is not None

    @property
    def findings(self) -> list[Finding]:
        judgement = self.shown and self.shown.record.judgement
        final = self.result.findings if self._speaks_for_the_task else ()
        return list(dict.fromkeys([*final, *(judgement.findings if judgement else ())]))

    @property
    def metrics(self) -> dict[str, Metric]:
        judgement = self.shown and self.shown.record.judgement
        final = self.result.metrics if self._speaks_for_the_task else {}
        return {**(judgement.metrics if judgement else {}), **final}

    @property
    def cases(self) -> Counts:
        judgement = self.shown and self.shown.record.judgement
        return case_counts(judgement.operators if judgement else ())

    @property
    def held_as(self) -> str:
        """A device that is capped even from cold is held back, but its attempt is not `throttled`."""
        return (
            "throttled" if any(each.verdict == Verdict.THROTTLED for each in self.findings) else "held back"
        )

    @cached_property
    def charts(self) -> list[Chart]:
        shown = self.shown
        return (
            heat_charts(shown.evidence.trace, self.stretches, self.held_as)
            if shown and shown.evidence
            else []
        )

    @cached_property
    def stretches(self) -> list[tuple[float, float]]:
        shown = self.shown
        return held_stretches(shown.evidence, shown.record.judgement) if shown and shown.evidence else []

    def as_json(self) -> dict[str, Any]:
        held = [{"from_s": round(start, 3), "to_s": round(end, 3)} for start, end in self.stretches]
        return {
            "result": self.result.as_json(),
            "attempts": [show_id("attempt", each.id) for each in self.attempts],
            "attempt": self.shown and self.shown.as_json() | {"held_back": held},
            "waiting": self.waiting and asdict(self.waiting),
        }


def attempt_view(tx: Transaction, name: str) -> AttemptView:
    """By an attempt's id; or by a task's, for its last attempt."""
    named = attempts.get(tx, read_id("attempt", name)) if is_id("attempt", name) else None
    task = tasks.get(tx, named.task_id if named else read_id("task", name))
    records = attempts.of_task(tx, task.id)
    record = named or (records[-1] if records else None)
    shown = attempt_detail(tx, record) if record else None
    result = results.of_tasks(tx, [task.id])[0]
    return AttemptView(result, records, shown, why_waiting(tx, task), _silence(tx, records))


def _silence(tx: Transaction, records: Sequence[AttemptRecord]) -> float | None:
    if not records or records[-1].state not in ("sent", "claimed"):
        return None
    is_alive = any(each.alive and each.name == records[-1].worker for each in workers.every(tx))
    return None if is_alive else tx.now - records[-1].heartbeat_at
