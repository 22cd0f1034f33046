"""Turns each due slot of a schedule into one run, however many schedulers there are."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import replace

import structlog

from farm.model.errors import FarmError, ServiceError
from farm.model.ids import show_id
from farm.model.plan import Plan
from farm.scheduler.cron import next_slot
from farm.store import runs, schedules
from farm.store.database import Database, Transaction
from farm.store.schedules import Firing, Schedule

NIGHTLY_PRIORITY = -10
"""Below the default of 0, so that a person's job goes first."""
_GRACE = 30

log = structlog.get_logger()


def claim_due(tx: Transaction) -> Iterator[Firing]:
    """Records each slot that is due, and gives those to be planned. Missed slots count as one."""
    for schedule in schedules.every(tx):
        upcoming = next_slot(schedule.cron, schedule.time_zone, tx.now)
        # This also takes the next slot back when the clock was set back.
        if upcoming != schedule.next_at:
            schedules.set_next(tx, schedule.name, upcoming)
        if schedule.next_at > tx.now or schedules.has_fired(tx, schedule.name, schedule.next_at):
            continue
        obstacle = why_not_now(tx, schedule.name)
        firing = Firing(
            schedule.name, schedule.next_at, "skipped" if obstacle else "planning", tx.now, detail=obstacle
        )
        schedules.add_firing(tx, firing)
        if obstacle:
            log.warning("slot skipped", schedule=schedule.name, reason=obstacle)
        else:
            yield firing


def why_not_now(tx: Transaction, name: str) -> str | None:
    """Runs must not pile up."""
    if run_id := schedules.unfinished_run(tx, name):
        return f"its run {show_id('run', run_id)} has not ended"
    if any(each.schedule == name for each in schedules.in_planning(tx)):
        return "its last slot is still being prepared"
    return None


def as_scheduled(plan: Plan, schedule: Schedule) -> Plan:
    priority = NIGHTLY_PRIORITY if plan.priority is None else plan.priority
    return replace(plan, priority=priority, deadline=schedule.deadline)


class Firings:
    """Planning downloads builds, so it has a thread, and a lease that another scheduler can take over."""

    def __init__(
        self,
        database: Database,
        plan: Callable[[Schedule], Plan],
        *,
        lease_seconds: float,
        worker: str | None = None,
        on_start: Callable[[str], object] = lambda run: None,
    ) -> None:
        self._database = database
        self._plan = plan
        self._lease_seconds = lease_seconds
        self._worker = worker
        self._on_start = on_start
        self._threads: dict[tuple[str, float], threading.Thread] = {}
        self._given_until: dict[tuple[str, float], float] = {}

    def step(self) -> None:
        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        with self._database.write() as tx:
            taken = [*self._keep_or_take_over(tx), *claim_due(tx)]
            work = [(firing, schedules.get(tx, firing.schedule)) for firing in taken]
            limits = {key: at for key, at in self._given_until.items() if key in self._threads}
            self._given_until = limits | {
                (f.schedule, f.due_at): tx.now + s.deadline + _GRACE for f, s in work
            }
        for firing, schedule in work:
            thread = threading.Thread(target=self._fire, args=(firing, schedule), daemon=True)
            self._threads[firing.schedule, firing.due_at] = thread
            thread.start()

    def _keep_or_take_over(self, tx: Transaction) -> Iterator[Firing]:
        for firing in schedules.in_planning(tx):
            mine = (firing.schedule, firing.due_at) in self._threads
            if mine and tx.now > self._given_until[firing.schedule, firing.due_at]:
                # Planning stops itself at the deadline, unless it hangs where nothing can interrupt it.
                schedules.update_firing(
                    tx, firing, state="failed", detail="preparing it outlasted its deadline"
                )
            elif mine or abs(tx.now - firing.heartbeat_at) > self._lease_seconds:
                schedules.update_firing(tx, firing)
                if not mine:
                    yield firing

    def _fire(self, firing: Firing, schedule: Schedule) -> None:
        structlog.contextvars.bind_contextvars(schedule=schedule.name)
        try:
            try:
                self._start_run(firing, as_scheduled(self._plan(schedule), schedule))
            except Exception as error:
                if (
                    isinstance(error, ServiceError)
                    and firing.heartbeat_at - firing.due_at < schedule.deadline
                ):
                    raise
                log.error("schedule failed", reason=str(error), exc_info=not isinstance(error, FarmError))
                with self._database.write() as tx:
                    schedules.update_firing(tx, firing, state="failed", detail=str(error))
        except ServiceError as error:
            log.warning("schedule is held up, and will be tried again", reason=str(error))

    def _start_run(self, firing: Firing, plan: Plan) -> None:
        with self._database.write() as tx:
            if not schedules.update_firing(tx, firing):
                return
            run_id = runs.create(tx, plan, worker=self._worker, schedule=firing.schedule)
            schedules.update_firing(tx, firing, state="fired", run_id=run_id)
        log.info("schedule fired", run=show_id("run", run_id))
        self._on_start(show_id("run", run_id))
