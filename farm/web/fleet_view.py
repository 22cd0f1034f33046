"""The fleet now, and the list of runs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from farm.model.provenance import LabelFilter
from farm.model.result import Run
from farm.report.devices import DeviceState
from farm.report.queue import QueueGroup, Waiting, waiting_tasks
from farm.report.status import read_status
from farm.store import alerts, runs, tasks
from farm.store.database import Transaction
from farm.web.alerts_view import MOST_ALERTS
from farm.web.kept_outcomes import KeptOutcomes
from farm.web.paging import Page, page_of

_RUNS_SHOWN = 4
_WAITING_SHOWN = 5
_RUNS_PER_PAGE = 50
_MOST_RUNS_LISTED = 10_000


@dataclass(frozen=True)
class FleetView:
    devices: Sequence[DeviceState]
    problems: Sequence[str]
    """Other than those of devices, which their states show."""
    runs: Sequence[Run]
    """Those that are running, then the newest."""
    waiting: Sequence[Waiting]
    """The head of the queue."""
    queued: int
    open_alerts: int
    queue: Sequence[QueueGroup]

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "devices": [device.as_json() for device in self.devices],
            "runs": [run.as_json() for run in self.runs],
            "waiting": [asdict(each) for each in self.waiting],
            "queue": [asdict(each) for each in self.queue],
        }


def fleet_view(tx: Transaction, outcomes: KeptOutcomes, *, is_fleet: bool) -> FleetView:
    status = read_status(tx, outcomes=False)
    ended = runs.summaries(tx, [run for run in runs.newest(tx, limit=_RUNS_SHOWN) if run.ended_at])
    shown = sorted([*status.runs, *ended], key=lambda run: (run.state != "running", -run.created_at))
    return FleetView(
        status.devices,
        list(replace(status, devices=()).problems(is_fleet=is_fleet)),
        outcomes.onto(tx, shown[:_RUNS_SHOWN]),
        waiting_tasks(tx, limit=_WAITING_SHOWN),
        queued=sum(status.tasks[state] for state in tasks.WAITING),
        open_alerts=len(alerts.newest(tx, limit=MOST_ALERTS)),
        queue=status.queue,
    )


@dataclass(frozen=True)
class RunsView:
    page: Page[Run]
    labels: Sequence[str]
    """The filters, as NAME=VALUE."""

    def as_json(self) -> dict[str, Any]:
        return {"runs": [run.as_json() for run in self.page.items], **self.page.as_json()}


def runs_view(tx: Transaction, outcomes: KeptOutcomes, number: int, labels: LabelFilter) -> RunsView:
    page = page_of(runs.newest(tx, limit=_MOST_RUNS_LISTED, labels=labels), number, _RUNS_PER_PAGE)
    filters = [f"{name}={value}" for name, values in labels.items() for value in values]
    return RunsView(page.holding(outcomes.onto(tx, runs.summaries(tx, page.items))), filters)
