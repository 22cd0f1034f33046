"""The store as Prometheus metrics, read anew for each scrape."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from farm.model.errors import ServiceError
from farm.model.verdict import Verdict
from farm.report.status import Status, read_status
from farm.store import attempts, devices
from farm.store.database import Database
from farm.store.devices import DeviceRecord

_RECENT_ATTEMPTS = 200


class StoreCollector(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        try:
            with self._database.read() as tx:
                status, known = read_status(tx, outcomes=False), devices.every(tx)
                verdicts = Counter(attempts.recent_verdicts(tx, _RECENT_ATTEMPTS))
        except ServiceError:
            yield _store_up(0)
            return
        yield _store_up(1)
        yield from _of_status(status)
        yield from _of_sensors(known)
        about = f"Verdicts of the last {_RECENT_ATTEMPTS} attempts."
        yield _gauge("recent_attempts", about, ["verdict"], [([each], verdicts[each]) for each in Verdict])


def _store_up(value: int) -> Metric:
    return _gauge("store_up", "Whether the store answers.", [], [([], value)])


def _of_status(status: Status) -> Iterator[Metric]:
    up = [([each.name, each.role], float(each.alive)) for each in status.processes]
    yield _gauge("process_up", "Whether a scheduler or worker has been heard lately.", ["name", "role"], up)
    states = [([each.name, each.state], 1) for each in status.devices]
    yield _gauge("device_state", "1 for the state that a device is in.", ["device", "state"], states)
    yield _gauge(
        "tasks", "Tasks that have not ended.", ["state"], [([k], n) for k, n in status.tasks.items()]
    )
    yield _gauge("runs", "Runs that have not ended.", [], [([], len(status.runs))])
    started = [([each.schedule.name], each.run.created_at) for each in status.schedules if each.run]
    yield _gauge(
        "schedule_last_run_timestamp_seconds", "When a schedule last started a run.", ["schedule"], started
    )
    troubled = [([each.schedule.name], float(bool(each.trouble))) for each in status.schedules]
    yield _gauge("schedule_trouble", "Whether a schedule's last slot gave no run.", ["schedule"], troubled)


def _of_sensors(known: Sequence[DeviceRecord]) -> Iterator[Metric]:
    readings = {each.name: each.reading for each in known if each.reading and each.health == "online"}
    degrees = [
        ([name, k], value) for name, each in readings.items() for k, value in each.temperatures.items()
    ]
    yield _gauge("device_temperature_celsius", "The latest reading.", ["device", "sensor"], degrees)
    charge = [
        ([name], each.battery_percent) for name, each in readings.items() if each.battery_percent is not None
    ]
    yield _gauge("device_battery_percent", "The latest reading.", ["device"], charge)


def _gauge(
    name: str, about: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    family = GaugeMetricFamily(f"farm_{name}", about, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family
