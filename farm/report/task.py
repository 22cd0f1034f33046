"""One task in full: its attempts, each with its evidence."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from farm.model.evidence import Evidence, Step
from farm.model.heat import Clock, Reading
from farm.model.ids import is_id, read_id, show_id
from farm.model.result import Result, timestamp
from farm.report.answers import Question, questions_of
from farm.report.queue import Waiting, why_waiting
from farm.report.table import Cell, Table
from farm.store import attempts, results, tasks
from farm.store.attempts import AttemptRecord
from farm.store.database import Transaction


@dataclass(frozen=True)
class AttemptDetail:
    record: AttemptRecord
    evidence: Evidence | None
    """None while it runs, if its worker was lost, or after `farm gc`."""
    questions: tuple[Question, ...] = ()

    @property
    def id(self) -> str:
        return show_id("attempt", self.record.id)

    def as_json(self) -> dict[str, Any]:
        record, judgement, evidence = self.record, self.record.judgement, self.evidence
        judged = judgement.model_dump(mode="json", include={"metrics", "findings"}) if judgement else {}
        return {
            "attempt": self.id,
            "number": record.number,
            "device": record.device,
            "slots": list(record.slots),
            "worker": record.worker,
            "started_at": timestamp(record.leased_at),
            "ended_at": timestamp(record.ended_at),
            "verdict": judgement and judgement.verdict,
            "checks_version": judgement and judgement.version,
            "metrics": judged.get("metrics", {}),
            "findings": judged.get("findings", []),
            "gate": evidence and evidence.gate and evidence.gate.model_dump(mode="json"),
            "steps": [
                {
                    "name": each.step.name,
                    "argv": list(each.step.argv),
                    "env": each.step.env,
                    "role": each.step.role,
                }
                | each.model_dump(mode="json", include={"exit_status", "seconds", "timed_out"})
                for each in (evidence.all_steps if evidence else ())
            ],
            "collected": [
                {"name": each.name, "size": each.size, "sha256": each.digest}
                for each in (evidence.collected if evidence else ())
            ],
            "trace": [reading.model_dump(mode="json") for reading in (evidence.trace if evidence else ())],
            **({"questions": [asdict(each) for each in self.questions]} if self.questions else {}),
        }


@dataclass(frozen=True)
class TaskDetail:
    result: Result
    attempts: Sequence[AttemptDetail]
    waiting: Waiting | None = None


def attempt_detail(tx: Transaction, record: AttemptRecord) -> AttemptDetail:
    evidence = attempts.load_evidence(tx, record.id)
    return AttemptDetail(record, evidence, questions_of(evidence) if evidence else ())


def task_detail(tx: Transaction, name: str) -> TaskDetail:
    """By a task's id; or by an attempt's, with that attempt alone."""
    only = attempts.get(tx, read_id("attempt", name)) if is_id("attempt", name) else None
    task = tasks.get(tx, only.task_id if only else read_id("task", name))
    records = [only] if only else attempts.of_task(tx, task.id)
    details = [attempt_detail(tx, record) for record in records]
    return TaskDetail(results.of_tasks(tx, [task.id])[0], details, why_waiting(tx, task))


def command_line(step: Step) -> str:
    return " ".join(
        [*(f"{name}={shlex.quote(value)}" for name, value in step.env.items()), shlex.join(step.argv)]
    )


def trace_table(trace: Sequence[Reading], most_rows: int) -> Table:
    """Evenly thinned, keeping the last reading."""
    stride = -(-len(trace) // most_rows) or 1
    shown = list(reversed(trace[::-stride]))
    names = list(dict.fromkeys(clock.name for reading in shown for clock in reading.clocks))
    rows: list[list[Cell]] = []
    for reading in shown:
        clocks = {clock.name: _megahertz(clock) for clock in reading.clocks}
        degrees = ("" if each is None else f"{each:z.1f}" for each in (reading.chip_c, reading.skin_c))
        status = "" if reading.status is None else str(reading.status)
        rows.append(
            [f"{reading.at - trace[0].at:z.1f}", *degrees, status, *(clocks.get(n, "") for n in names)]
        )
    columns = ["s", "chip °C", "skin °C", "status"]
    columns += [f"{name} {'MHz' if name.startswith('npu') else 'cap MHz'}" for name in names]
    return Table(columns, rows).without_empty_columns()


def _megahertz(clock: Clock) -> str:
    value = clock.current_mhz if clock.processor == "npu" else clock.cap_mhz
    return f"{value:.0f}" if value else ""
