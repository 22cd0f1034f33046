"""What `farm gc` removes."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from farm.artifacts.cache import Cache
from farm.config.settings import Settings
from farm.model.errors import ServiceError
from farm.report.wording import counted
from farm.store import maintenance
from farm.store.database import Database, open_database


@dataclass(frozen=True)
class Freed:
    what: str
    bytes: int


def collect_garbage(settings: Settings, older_than: float, *, dry_run: bool) -> Iterator[Freed]:
    """What an unfinished run needs is kept. Files go first, since the store needs room even to delete."""
    notes = sum(_old_files(settings.home / name, older_than, dry_run) for name in ("logs", "surveys"))
    keep = _digests_in_use(settings)
    yield Freed("this host's cache", notes + Cache(settings.cache).collect_garbage(keep, older_than, dry_run))
    with closing(open_database(settings.store_url)) as database:
        count, size = maintenance.drop_old_evidence(database, older_than, dry_run=dry_run)
    yield Freed(f"logs of {counted(count, 'attempt')}", size)
    if settings.artifact_url:
        from farm.artifacts.shared import SharedStore

        yield Freed(
            "the shared store", SharedStore(settings.artifact_url).collect_garbage(keep, older_than, dry_run)
        )


def _digests_in_use(settings: Settings) -> set[str]:
    try:
        database = open_database(settings.store_url)
    except ServiceError:
        if settings.is_fleet:
            raise
        database = Database(settings.store_url, frozen=True)
    with closing(database), database.read() as tx:
        return maintenance.digests_in_use(tx)


def _old_files(folder: Path, older_than: float, dry_run: bool) -> int:
    old = {
        path: stat.st_size
        for path in folder.glob("*")
        if (stat := path.stat()).st_mtime < time.time() - older_than
    }
    for path in () if dry_run else old:
        path.unlink(missing_ok=True)
    return sum(old.values())
