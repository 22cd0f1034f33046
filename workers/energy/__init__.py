"""Reads a device's power at rest, and then while its engine decodes. The kind does the arithmetic."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import structlog

from farm.checks.findings import describe
from farm.kinds.benchmark.energy.workload import second_runs
from farm.kinds.benchmark.section import energy_window
from farm.model.energy import Obstacle, PowerSample
from farm.model.errors import FarmError, UserError
from farm.model.evidence import EnergyRecord, Step
from farm.model.task import TaskSpec
from farm.sdk.kind import RunningAttempt
from workers.attempt.assignment import Progress
from workers.devices.connection import Connection
from workers.energy.meter import metering
from workers.platforms.power import PowerSensor, TellsPower
from workers.platforms.sampler import loop_script, sampling

_SAMPLES_IN_A_WINDOW = 60
_SHORTEST_PERIOD, _LONGEST_PERIOD = 0.1, 2.0
_IDLE_SHARE, _LEAST_IDLE_SECONDS = 1 / 3, 1.5
_LOOKS_FOR_STRANGERS = 3

log = structlog.get_logger()


def measure_energy(attempt: RunningAttempt, connection: Connection, progress: Progress) -> EnergyRecord:
    """The timed run is over, and stands whatever happens here."""
    measurement = _Measurement(attempt, connection, progress)
    try:
        measurement.run()
    except _ObstacleError as error:
        measurement.note(obstacle=error.obstacle, detail=str(error))
    except Exception as error:
        if progress.is_stopped():
            raise
        is_foreseen = isinstance(error, FarmError | OSError)
        if not is_foreseen:
            log.error("measuring energy broke", exc_info=True)
        measurement.note(obstacle="interrupted", detail=str(error) if is_foreseen else describe(error))
    return measurement.record


class _ObstacleError(Exception):
    def __init__(self, obstacle: Obstacle, detail: str = "") -> None:
        super().__init__(detail)
        self.obstacle: Obstacle = obstacle


class _Measurement:
    def __init__(self, attempt: RunningAttempt, connection: Connection, progress: Progress) -> None:
        self._attempt = attempt
        self._connection = connection
        self._progress = progress
        self._slots = attempt.evidence.slots
        self._window = energy_window(attempt.evidence.task) or 0
        self._samples: list[PowerSample] = []
        self.record = EnergyRecord()

    def note(self, **fields: Any) -> None:
        self.record = self.record.model_copy(update=fields)

    def run(self) -> None:
        self._attempt.report("running", "measuring idle power")
        sensor = self._choose_sensor()
        task, steps = self._plan()
        with self._sampled(sensor):
            self._rest()
            self._attempt.report("running", "measuring energy")
            self.note(params=task.params, began=time.time())
            results = self._attempt.run(task, steps)
            self.note(steps=results, ended=time.time())
        self._require_no_stranger()

    def _choose_sensor(self) -> PowerSensor | None:
        platform = self._connection.platform
        if self._connection.entry.power_meter:
            self.note(source="meter")
            return platform.beside_a_meter(self._slots) if isinstance(platform, TellsPower) else None
        sensor = platform.power_sensor(self._slots) if isinstance(platform, TellsPower) else None
        if sensor is None:
            raise _ObstacleError("no-source")
        self.note(source=sensor.source, wraps_at=sensor.wraps_at)
        return sensor

    def _plan(self) -> tuple[TaskSpec, Sequence[Step]]:
        """The engine's set-up still holds, and its tear-down is still to come."""
        evidence, refusal = self._attempt.evidence, ""
        for task in second_runs(evidence.task, evidence.steps, self._window):
            try:
                return task, [s for s in self._attempt.plan(task) if s.role in ("background", "measured")]
            except UserError as error:
                refusal = str(error).partition(". ")[0]
        raise _ObstacleError("refused", refusal)

    @contextmanager
    def _sampled(self, sensor: PowerSensor | None) -> Iterator[None]:
        period = min(max(self._window / _SAMPLES_IN_A_WINDOW, _SHORTEST_PERIOD), _LONGEST_PERIOD)
        try:
            with ExitStack() as readers:
                if command := self._connection.entry.power_meter:
                    readers.enter_context(metering(command, period, self._samples.append))
                if sensor:
                    script, keep = loop_script(sensor.commands, period, sensor.setup), self._samples.append
                    readers.enter_context(sampling(self._connection.transport, script, sensor.sample, keep))
                yield
        finally:
            self.note(samples=tuple(sorted(self._samples, key=lambda each: each.at)))

    def _rest(self) -> None:
        """Gives up as soon as it is plain that the second run would be in vain."""
        self.note(idle_from=time.time())
        deadline = time.monotonic() + max(self._window * _IDLE_SHARE, _LEAST_IDLE_SECONDS)
        while time.monotonic() < deadline and not self._progress.is_stopped():
            self._progress.pause(_SHORTEST_PERIOD)
            self._attempt.report("running", "measuring idle power")
            for each in self._samples:
                if each.obstacle:
                    raise _ObstacleError(each.obstacle, each.detail)
        if not any(each.values for each in self._samples):
            if self.record.source == "meter":
                details = (each.detail for each in self._samples if each.detail)
                raise _ObstacleError("meter-failed", next(details, "it printed no number"))
            if self._samples:
                raise _ObstacleError("no-source", f"{self.record.source} shows no power")

    def _require_no_stranger(self) -> None:
        """The engine's own process may be listed for a moment after its end."""
        if self.record.source not in ("npu-smi", "meter"):
            return
        for _ in range(_LOOKS_FOR_STRANGERS):
            if not (strangers := self._connection.platform.read(self._slots).strangers):
                return
            self._progress.pause(0.5)
        raise _ObstacleError("shared", ", ".join(strangers))
