"""What changed over the runs, and the alerts that it raised."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from farm.model.errors import UserError, did_you_mean
from farm.model.provenance import read_label_filter
from farm.report.history import Series, trends
from farm.service import Requests
from farm.service.routes import route
from farm.store import alerts, results


class History(Requests):
    @route("GET", "/history")
    def series(
        self,
        name: str | None = None,
        limit: Annotated[int, Field(ge=1, le=2000)] = 90,
        labels: Sequence[str] = (),
    ) -> list[Series]:
        with self._database.read() as tx:
            known = set(results.run_names(tx).values())
        if name and name not in known:
            raise UserError(f"no run is of a job named '{name}'.{did_you_mean(name, known)}")
        return trends(self._database, name=name, limit=limit, labels=read_label_filter(labels))

    @route("GET", "/alerts")
    def newest_alerts(
        self, *, limit: Annotated[int, Field(ge=1, le=10_000)] = 100, acknowledged: bool = False
    ) -> Sequence[alerts.Alert]:
        with self._database.read() as tx:
            return alerts.newest(tx, limit=limit, acknowledged=acknowledged)

    @route("POST", "/alerts/acknowledge", "admin")
    def acknowledge(self, numbers: Sequence[str], note: str | None = None) -> int:
        """One of `numbers` may be `all`. Answers with how many were open."""
        ids = {n: int(n) if n.isdecimal() and len(n) < 19 else 0 for n in numbers if n != "all"}
        with self._database.write() as tx:
            known = alerts.existing(tx, list(ids.values()))
            if missing := [word for word, number in ids.items() if number not in known]:
                raise UserError(f"there is no alert {missing[0]}. `farm alerts` lists their numbers.")
            return alerts.acknowledge(tx, None if "all" in numbers else known, note)
