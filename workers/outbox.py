"""Delivers finished attempts to the store, keeping them on disk for as long as it cannot be reached."""

from collections import deque
from contextlib import suppress
from pathlib import Path

import structlog

from farm.artifacts.files import sync
from farm.checks.setup import failed_teardowns
from farm.model.errors import ServiceError
from farm.model.evidence import Evidence
from farm.model.ids import show_id
from farm.model.values import Frozen
from farm.model.verdict import Judgement
from farm.store import attempts, devices
from farm.store.attempts import Phases
from farm.store.database import Database
from workers.attempt.forecast import warming_of

log = structlog.get_logger()


class Delivery(Frozen):
    attempt_id: int
    device: str
    evidence: Evidence
    judgement: Judgement
    phases: Phases = ()


class Outbox:
    def __init__(self, database: Database, home: Path) -> None:
        self._database = database
        # By store, because an attempt's id means nothing in another.
        self._folder = home / "outbox" / database.id
        self._in_memory: deque[Delivery] = deque()
        """What neither the store nor the disk would take."""

    def send(self, delivery: Delivery) -> None:
        try:
            self._deliver(delivery)
        except ServiceError as error:
            log.warning("keeping the result until the store takes it", reason=str(error))
            try:
                self._write(delivery)
            except OSError:
                self._in_memory.append(delivery)

    def flush(self) -> None:
        """Another submit may flush the same files. Delivering one twice does nothing."""
        while self._in_memory:
            try:
                self._deliver(self._in_memory[0])
            except ServiceError:
                raise
            except Exception:
                # Its lease runs out, and the task is tried again.
                log.error("a kept result cannot be delivered", exc_info=True)
            self._in_memory.popleft()
        for file in sorted(self._folder.glob("*.json")):
            try:
                self._deliver(Delivery.model_validate_json(file.read_bytes()))
                file.unlink()
            except FileNotFoundError:
                continue
            except ServiceError:
                raise
            except OSError as error:
                log.warning("a kept result cannot be read for now", file=str(file), reason=str(error))
            except Exception as error:
                self._set_aside(file, error)

    def _write(self, delivery: Delivery) -> None:
        """So that a power cut leaves the whole file or none."""
        self._folder.mkdir(parents=True, exist_ok=True)
        part = self._folder / f"{delivery.attempt_id}.part"
        try:
            part.write_bytes(delivery.model_dump_json().encode())
            sync(part)
            part.replace(part.with_suffix(".json"))
        finally:
            part.unlink(missing_ok=True)
        sync(self._folder)

    def _set_aside(self, file: Path, error: Exception) -> None:
        """Its attempt's lease runs out, and the task is tried again."""
        aside = file.with_suffix(".damaged")
        log.error("a kept result cannot be delivered", moved_to=str(aside), reason=type(error).__name__)
        with suppress(FileNotFoundError):
            file.replace(aside)

    def _deliver(self, delivery: Delivery) -> None:
        evidence, device = delivery.evidence, delivery.device
        with self._database.write() as tx:
            # No later tear-down clears it: that one may restore just the state that this one left.
            if failures := [each for each in failed_teardowns(evidence) if each.code == "teardown-failed"]:
                attempt = show_id("attempt", delivery.attempt_id)
                devices.note_teardown(tx, device, evidence.slots, f"in {attempt}. {failures[0].message}")
            if not attempts.deliver(tx, delivery.attempt_id, evidence, delivery.judgement, delivery.phases):
                log.warning("result came too late", attempt=show_id("attempt", delivery.attempt_id))
            elif evidence.gate:
                devices.save_reading(tx, device, evidence.gate.reading)
                # How the device rests after one job's set-up says nothing of other jobs.
                idle = None if evidence.setup_steps else evidence.gate.idle
                if idle and idle != evidence.history.idle:
                    devices.learn_idle(tx, device, evidence.slots, idle)
                if not evidence.setup_steps and (
                    warming := warming_of(evidence, delivery.judgement.findings)
                ):
                    devices.learn_warming(tx, device, evidence.slots[0], warming)
