"""Each schedule, with how its last slot went."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from farm.model.result import Run, timestamp
from farm.report import wording
from farm.report.outcome import with_outcomes
from farm.report.table import Cell, Table, Toned
from farm.store import runs, schedules
from farm.store.database import Transaction
from farm.store.schedules import Firing, Schedule


@dataclass(frozen=True)
class ScheduleState:
    schedule: Schedule
    firing: Firing | None
    run: Run | None

    @property
    def trouble(self) -> str | None:
        """Why the last slot gave no run."""
        firing = self.firing
        if (
            firing is None
            or firing.detail is None
            or (self.run and self.run.created_at > firing.heartbeat_at)
        ):
            return None
        return f"{firing.state} at {wording.when(firing.due_at)}: {firing.detail}"

    def as_json(self) -> dict[str, Any]:
        schedule = self.schedule
        return {
            "name": schedule.name,
            "cron": schedule.cron,
            "time_zone": schedule.time_zone,
            "job": schedule.job,
            "deadline": schedule.deadline,
            "next_at": timestamp(schedule.next_at),
            "last_run": self.run and self.run.as_json(),
            "trouble": self.trouble,
        }


def schedule_states(tx: Transaction, *, outcomes: bool = True) -> list[ScheduleState]:
    """Without `outcomes`, no run's results are read."""
    states = []
    for each in schedules.every(tx):
        last = runs.summaries(tx, runs.newest(tx, limit=1, schedule=each.name))
        last = with_outcomes(tx, last) if outcomes else last
        # Clients get this, and the job's text and its variables are stored with nothing masked.
        shown = replace(each, job_text=b"", variables={})
        states.append(ScheduleState(shown, schedules.last_firing(tx, each.name), next(iter(last), None)))
    return states


def next_time(schedule: Schedule) -> str:
    at = datetime.fromtimestamp(schedule.next_at, ZoneInfo(schedule.time_zone))
    return f"{at:%Y-%m-%d %H:%M} {schedule.time_zone}"


def schedules_table(states: Sequence[ScheduleState]) -> Table:
    rows: list[list[Cell]] = [
        [
            each.schedule.name,
            each.schedule.cron,
            next_time(each.schedule),
            each.schedule.job,
            f"{each.run.id}: {wording.ending(each.run)}" if each.run else "",
            Toned(each.trouble or "", "failed"),
        ]
        for each in states
    ]
    return Table(("schedule", "cron", "next", "job", "last run", "trouble"), rows).without_empty_columns()
