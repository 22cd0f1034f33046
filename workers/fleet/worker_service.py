"""`farm worker`: a Celery worker on this host's queue, with a thread for each attempt."""

import contextlib
import threading
import time

import structlog
from celery import Celery

from farm.config.settings import Settings
from farm.model.errors import ServiceError, UserError
from farm.scheduler import recovery
from farm.store import devices, workers
from farm.store.database import Database
from workers.fleet.adoption import Adoption
from workers.fleet.broker import RUN_ATTEMPT, celery_app, queue_name
from workers.fleet.service import StopSignals, await_store, offer_metrics
from workers.worker import HEARTBEAT, Worker

# Threads start only as they are needed.
_MOST_ATTEMPTS = 512
_ADOPTION_PERIOD = 2

log = structlog.get_logger()


def run_worker(settings: Settings, name: str, metrics_port: int | None) -> None:
    signals = StopSignals()
    app = celery_app(settings.broker_url, visibility_timeout=settings.lease)
    database = await_store(settings.store_url, signals.finish, migrate=False)
    if database is None:
        return
    if metrics_port:
        offer_metrics(database, metrics_port)
    worker = Worker(name, "worker", database, settings, lambda tx: devices.held_by(tx, name))
    _succeed_namesake(database, worker)
    worker.start()
    consumer = _consume(app, worker, queue_name(database.id, name))
    worker.threads.start(
        "adopting devices", Adoption(database, settings, name).step, _ADOPTION_PERIOD, signals.finish
    )
    log.info("worker started", name=name, store=database.address)
    while consumer.is_alive() and not signals.finish.wait(1):
        pass
    _drain(worker, signals)
    with contextlib.suppress(ServiceError):
        worker.close()
    if not signals.finish.is_set():
        raise ServiceError("the worker can no longer take messages from Redis. Start it again.")
    log.info("worker stopped")


def _succeed_namesake(database: Database, worker: Worker) -> None:
    """What an earlier process of this name finished is delivered, and what it left undone is given up."""

    def last_seen() -> float | None:
        with database.read() as tx:
            return next(
                (each.seen_at for each in workers.every(tx) if each.name == worker.name and each.alive), None
            )

    if (seen := last_seen()) is not None:
        time.sleep(4 * HEARTBEAT)
        if last_seen() not in (seen, None):
            raise UserError(f"a worker named {worker.name} is already running. Give this one another --name.")
    worker.deliver_kept_results()
    with database.write() as tx:
        recovery.release_worker(tx, worker.name)


def _consume(app: Celery, worker: Worker, queue: str) -> threading.Thread:
    """On a thread, because Celery's own shutdown can neither drain nor stop an attempt."""

    @app.task(name=RUN_ATTEMPT, shared=False)
    def run_attempt(attempt_id: int) -> None:
        worker.run_attempt(attempt_id)

    def consume() -> None:
        app.set_default()  # The pool's threads look for the task there.
        app.WorkController(
            hostname=f"farm@{worker.name}",
            queues=[queue],
            pool="threads",
            concurrency=_MOST_ATTEMPTS,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        ).start()

    thread = threading.Thread(target=consume, name="celery", daemon=True)
    thread.start()
    return thread


def _drain(worker: Worker, signals: StopSignals) -> None:
    worker.drain()
    if worker.is_busy:
        log.info("finishing the attempts under way; a second signal stops them")
    while worker.is_busy and not signals.at_once.wait(0.1):
        pass
    worker.interrupt()
    worker.await_stop()
