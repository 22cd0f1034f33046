"""`farm scheduler`: leases devices, sends the attempts to their workers, and fires schedules."""

import contextlib
import os
import socket
from collections.abc import Callable, Iterator, Sequence

import structlog

from farm.config.settings import Settings
from farm.model.errors import ServiceError
from farm.model.plan import Plan
from farm.report.alerts import report_finished_runs
from farm.scheduler.scheduler import Scheduler
from farm.scheduler.schedules import Firings
from farm.store import runs, workers
from farm.store.database import Database
from farm.store.leases import Lease
from farm.store.schedules import Schedule
from workers.fleet.service import StopSignals, await_store, offer_metrics
from workers.outage import BackgroundThreads, Outage
from workers.submits import ClientRuns, attend_in_background, release_dead_submits

_FLEET_PERIOD = 0.5
# An embedded run has a scheduler of its own. This one only has to notice deadlines.
_EMBEDDED_PERIOD = 10
_HEARTBEAT = 1
_REPORT_PERIOD = 3

log = structlog.get_logger()

HandOver = Callable[[Database, Sequence[Lease]], None]


def run_scheduler(settings: Settings, plan: Callable[[Schedule], Plan], metrics_port: int | None) -> None:
    stop = StopSignals().finish
    chores = BackgroundThreads()
    hand_over = (
        _through_redis(settings, chores.watch("sending attempts")) if settings.is_fleet else _to_submits
    )
    database = await_store(settings.store_url, stop, migrate=True)
    if database is None:
        return
    if metrics_port:
        offer_metrics(database, metrics_port)
    name = f"scheduler-{socket.gethostname()}-{os.getpid()}"
    scheduler = Scheduler(database, lease_seconds=settings.lease)
    firings = _firings(database, settings, plan)

    def check_in() -> None:
        with database.write(exclusive=False) as tx:
            workers.check_in(tx, name, "scheduler", trouble=chores.trouble)

    wake_ups: Iterator[None] = iter(())

    def schedule() -> None:
        nonlocal wake_ups
        hand_over(database, scheduler.step())
        # A listener that has lost its connection is spent.
        if next(wake_ups, True):
            wake_ups = database.wake_ups(_FLEET_PERIOD if settings.is_fleet else _EMBEDDED_PERIOD)

    log.info("scheduler started", name=name, store=database.address)
    chores.start("the heartbeat", check_in, _HEARTBEAT, stop)
    chores.start("firing schedules", firings.step, _HEARTBEAT, stop)
    chores.start(
        "reporting", lambda: report_finished_runs(database, settings.webhook_url), _REPORT_PERIOD, stop
    )
    if not settings.is_fleet:
        chores.start("starting clients' runs", ClientRuns(database, settings).step, _HEARTBEAT, stop)
    chores.repeat("scheduling", schedule, 0, stop)
    with contextlib.suppress(ServiceError), database.write() as tx:
        workers.check_out(tx, name)
    log.info("scheduler stopped")


def _firings(database: Database, settings: Settings, plan: Callable[[Schedule], Plan]) -> Firings:
    if settings.is_fleet:
        return Firings(database, plan, lease_seconds=settings.lease)
    return Firings(
        database,
        plan,
        lease_seconds=settings.lease,
        worker=runs.NOBODY,
        on_start=lambda run: attend_in_background(run, settings),
    )


def _to_submits(database: Database, leases: Sequence[Lease]) -> None:
    """Each submit finds its own attempts in the store."""
    release_dead_submits(database)


def _through_redis(settings: Settings, outage: Outage) -> HandOver:
    from workers.fleet.broker import Broker

    broker = Broker(settings.broker_url)

    def send(database: Database, leases: Sequence[Lease]) -> None:
        if leases:
            try:
                broker.send(database.id, leases)
            except ServiceError as error:
                outage.note(error)
            else:
                outage.end()

    return send
