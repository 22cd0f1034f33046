"""What both services do around their work: obey signals, outlast outages, offer metrics."""

import signal
import threading

from farm.model.errors import ServiceError, UserError
from farm.store.database import Database, open_database
from workers.outage import Outage

_RETRY_SECONDS = 1


class StopSignals:
    """The first SIGTERM or Ctrl-C asks to finish, and the second to stop at once."""

    def __init__(self) -> None:
        self.finish = threading.Event()
        self.at_once = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: (self.at_once if self.finish.is_set() else self.finish).set())


def await_store(url: str, stop: threading.Event, *, migrate: bool) -> Database | None:
    """Services may start in any order. None if told to stop first."""
    outage = Outage("starting")
    while not stop.is_set():
        try:
            return open_database(url, migrate=migrate)
        except ServiceError as error:
            outage.note(error)
            stop.wait(_RETRY_SECONDS)
    return None


def offer_metrics(database: Database, port: int) -> None:
    from prometheus_client import REGISTRY, start_http_server

    from farm.report.metrics import StoreCollector

    REGISTRY.register(StoreCollector(database))
    try:
        start_http_server(port, addr="127.0.0.1")
    except OSError as error:
        raise UserError(f"--metrics-port {port}: {error.strerror}. Choose another.") from None
