"""A hand-made log becomes a run of finished tasks. The store holds each log once, known by its bytes."""

import hashlib
import os
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from farm.checks.judge import judge_safely
from farm.importing import ImportedBlock, Unread, quantization_named_by, read_log
from farm.importing.labels import Labels
from farm.model.errors import UserError
from farm.model.evidence import Evidence
from farm.model.ids import show_id
from farm.model.plan import Pool
from farm.model.provenance import Provenance, login
from farm.model.verdict import Judgement
from farm.scheduler.recheck import revise_run
from farm.store import imports, runs
from farm.store.database import Database, Transaction

# The store is locked for one batch at a time, so that a large log holds up nobody else's run.
_BATCH_RESULTS = 1000
_BATCH_BYTES = 8 * 2**20

_Batch = list[tuple[Evidence, Judgement]]


@dataclass(frozen=True)
class Imported:
    run: str
    is_new: bool
    replaces: str | None = None
    """The run that held this log under other labels."""


def import_log(database: Database, path: Path, labels: Labels, warn: Callable[[str], None]) -> Imported:
    digest = _digest(path)
    key = f"{digest}:{hashlib.sha256(labels.model_dump_json().encode()).hexdigest()}"
    with database.read() as tx:
        stored = runs.imported_as(tx, key)
    if stored:
        deque(_blocks(path, labels, warn), maxlen=0)  # only to repeat the warnings
        return Imported(show_id("run", stored.id), is_new=False)
    name = os.fsencode(path.name).decode(errors="replace")
    draft = _Draft(path, f"{digest}:draft:{uuid.uuid4().hex}", labels.device)
    try:
        for batch in _batches(labels.evidence(block, name) for block in _blocks(path, labels, warn)):
            with database.write() as tx:
                if not draft.add(tx, batch):
                    break
        if draft.run_id is None:
            raise UserError(f"{path}: no result could be read from it, so nothing was stored.")
        revise_run(database, draft.run_id)
        with database.write() as tx:
            return draft.finish(tx, digest, key)
    except BaseException:
        with database.write() as tx:
            draft.discard(tx)
        raise


@dataclass
class _Draft:
    """A run that is still being read. The next import of its log to finish removes it."""

    path: Path
    key: str
    device: str | None
    run_id: int | None = None
    pool_id: int = 0

    def add(self, tx: Transaction, batch: _Batch) -> bool:
        """False if another import of this log has finished first."""
        if self.run_id is None:
            name, place = self.path.name, str(self.path.absolute())
            self.run_id = runs.start(
                tx,
                name,
                place,
                import_hash=self.key,
                worker=runs.NOBODY,
                provenance=Provenance(submitted_by=login()),
            )
            self.pool_id = runs.add_pool(tx, self.run_id, Pool(self.device or "imported", {}))
        if run := runs.imported_as(tx, self.key):
            imports.add_finished(tx, run.id, self.pool_id, self.device, batch)
        return run is not None

    def finish(self, tx: Transaction, digest: str, key: str) -> Imported:
        run = runs.imported_as(tx, self.key)
        if run is None:
            if twin := runs.imported_as(tx, key):
                return Imported(show_id("run", twin.id), is_new=False)
            raise UserError(f"{self.path}: it was imported with other options meanwhile. Try again.")
        replaced = imports.remove_others(tx, digest, keep=run.id)
        imports.seal(tx, run.id, key)
        return Imported(show_id("run", run.id), True, show_id("run", replaced) if replaced else None)

    def discard(self, tx: Transaction) -> None:
        if run := runs.imported_as(tx, self.key):
            runs.remove(tx, run.id)


def _digest(path: Path) -> str:
    try:
        if path.is_dir():
            raise UserError(f"{path}: this is a folder. Name the logs in it, as in {path / '*.txt'}.")
        if path.exists() and not path.is_file():
            raise UserError(f"{path}: this is a pipe or a device. Save the output to a file first.")
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{path}: cannot read this log: {error.strerror}. Check the path.") from None


def _blocks(path: Path, labels: Labels, warn: Callable[[str], None]) -> Iterator[ImportedBlock]:
    named = None if labels.quantization else quantization_named_by(path)
    for found in read_log(path, engine=labels.engine):
        if isinstance(found, Unread):
            warn(f"{path}:{found.line}: not read, as {found.reason}: {found.excerpt}")
            continue
        if named and found.quantization != named:
            warn(
                f"{path}:{found.line}: warning: the log says {found.quantization} here, and is believed over "
                f"the file's name. To overrule it, add --set quantization={named}."
            )
            named = None
        yield found


def _batches(every: Iterable[Evidence]) -> Iterator[_Batch]:
    batch: _Batch = []
    size = 0
    for evidence in every:
        batch.append((evidence, judge_safely(evidence)))
        size += len(evidence.steps[0].stdout)
        if len(batch) >= _BATCH_RESULTS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
