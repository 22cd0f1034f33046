"""Taking in logs that farm did not make or another store, and judging stored evidence again."""

from collections.abc import Mapping
from pathlib import Path

from farm.importing.labels import Labels, facts_of, read_labels
from farm.importing.saving import Imported, import_log
from farm.model.errors import UserError
from farm.model.ids import read_id
from farm.scheduler.recheck import Recheck, recheck_run
from farm.service import Requests
from farm.store.database import open_database
from farm.store.maintenance import copy_store


class Imports(Requests):
    def labels(
        self, given: Mapping[str, str], engine: str | None, device: str | None, soc: str | None
    ) -> Labels:
        facts = facts_of(self._database, self._settings.inventory, device=device, soc=soc, warn=self._warn)
        return read_labels(given, engine=engine and engine.lower(), device=device, facts=facts)

    def add(self, log: Path, labels: Labels) -> Imported:
        return import_log(self._database, log, labels, self._notify)

    def recheck(self, run_id: str) -> Recheck:
        return recheck_run(self._database, read_id("run", run_id))

    def copy_store(self, path: Path) -> tuple[int, str]:
        """Returns how many runs the embedded store at `path` had, and the address that they went to."""
        if self._database.is_sqlite:
            raise UserError("set FARM_DATABASE_URL to the PostgreSQL database that is to receive the store.")
        if not path.is_file():
            raise UserError(f"{path}: no embedded store is there. Name its farm.db.")
        return copy_store(open_database(f"sqlite:///{path}"), self._database), self._database.address
