"""What a client can ask for, by subject. Each subject is imported when it is first used, to start quickly.

A request takes and returns plain values, never a transaction or the store. It prints nothing: what a person
should read while it goes on is given to `notify`. A request that is marked with `route` also works
through FARM_URL, and so does one that only calls such requests.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from farm.config.settings import Settings
from farm.model.access import Caller
from farm.model.errors import UserError
from farm.model.provenance import login

if TYPE_CHECKING:
    from farm.service.bisections import Bisections
    from farm.service.client import Client
    from farm.service.devices import Devices
    from farm.service.doctor import Doctor
    from farm.service.files import Files
    from farm.service.history import History
    from farm.service.imports import Imports
    from farm.service.inventory import Inventory
    from farm.service.jobs import Jobs
    from farm.service.reports import Reports
    from farm.service.runs import Runs
    from farm.service.schedules import Schedules
    from farm.service.tokens import Tokens
    from farm.store.database import Database

_MINE = re.compile(r"(?:^|(?<=,)|(?<=\.\.))\s*mine\s*(?=$|,|\.\.)", re.IGNORECASE)


class Service:
    """On the embedded store, on the fleet's, or through a server, as the settings say."""

    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self.settings = settings
        self.notify = notify
        # Whoever can open the store can do anything to it.
        self.caller = Caller(login(), "admin", by_token=False)

    def for_caller(self, caller: Caller, database: "Database") -> "Service":
        """What a server answers one request with."""
        own = Service(self.settings, lambda _: None)
        own.caller, own.database = caller, database
        return own

    @cached_property
    def database(self) -> "Database":
        """For the requests, and for a server on this host."""
        if self.settings.url:
            raise UserError(
                "this needs the farm's store, and FARM_URL does not offer it. "
                "Run it on one of the farm's own hosts, without FARM_URL."
            )
        from farm.store.database import open_database

        return open_database(self.settings.store_url)

    @cached_property
    def client(self) -> "Client | None":
        if not self.settings.url:
            return None
        from farm.service.client import Client

        return Client(self.settings.url, self.settings.token)

    def close(self) -> None:
        for name in ("database", "client"):
            if opened := vars(self).get(name):
                opened.close()

    def start_logging(self, default_level: str = "warning") -> None:
        import structlog

        from farm.logs import configure_logging

        if not structlog.is_configured():
            configure_logging(self.settings.log_level or default_level, self.settings.log_format)

    @property
    def jobs(self) -> "Jobs":
        from farm.service.jobs import Jobs

        return Jobs(self)

    @property
    def runs(self) -> "Runs":
        from farm.service.runs import Runs

        return Runs(self)

    @property
    def bisections(self) -> "Bisections":
        from farm.service.bisections import Bisections

        return Bisections(self)

    @property
    def reports(self) -> "Reports":
        from farm.service.reports import Reports

        return Reports(self)

    @property
    def history(self) -> "History":
        from farm.service.history import History

        return History(self)

    @property
    def files(self) -> "Files":
        from farm.service.files import Files

        return Files(self)

    @property
    def tokens(self) -> "Tokens":
        from farm.service.tokens import Tokens

        return Tokens(self)

    @property
    def schedules(self) -> "Schedules":
        from farm.service.schedules import Schedules

        return Schedules(self)

    @property
    def imports(self) -> "Imports":
        from farm.service.imports import Imports

        return Imports(self)

    @property
    def devices(self) -> "Devices":
        from farm.service.devices import Devices

        return Devices(self)

    @property
    def inventory(self) -> "Inventory":
        from farm.service.inventory import Inventory

        return Inventory(self)

    @property
    def doctor(self) -> "Doctor":
        from farm.service.doctor import Doctor

        return Doctor(self)


class Requests:
    """The requests of one subject."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.settings
        self._notify = service.notify
        self._caller = service.caller
        self.client = service.client

    @property
    def _database(self) -> "Database":
        return self._service.database

    def _warn(self, text: str) -> None:
        self._notify(f"warning: {text}")

    def _with_mine(self, runs: str) -> str:
        """`mine` stands for the caller's newest run, also in `mine,r3` and `r3..mine`."""
        if not _MINE.search(runs):
            return runs
        from farm.store.runs import newest_of

        with self._database.read() as tx:
            return _MINE.sub(f"r{newest_of(tx, self._caller)}", runs)
