"""What a client can ask for, by subject. Each subject is imported when it is first used, to start quickly.

A request takes and returns plain values, never a transaction or the store. It prints nothing: what a person
should read while it goes on is given to `notify`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from farm.config.settings import Settings

if TYPE_CHECKING:
    from farm.service.bisections import Bisections
    from farm.service.devices import Devices
    from farm.service.doctor import Doctor
    from farm.service.imports import Imports
    from farm.service.inventory import Inventory
    from farm.service.jobs import Jobs
    from farm.service.reports import Reports
    from farm.service.runs import Runs
    from farm.service.schedules import Schedules
    from farm.store.database import Database


class Service:
    """On the embedded store or the fleet's, as the settings say."""

    def __init__(self, settings: Settings, notify: Callable[[str], None]) -> None:
        self.settings = settings
        self.notify = notify

    @cached_property
    def database(self) -> "Database":
        """For the requests, and for a server on this host."""
        from farm.store.database import open_database

        return open_database(self.settings.store_url)

    def close(self) -> None:
        if "database" in self.__dict__:
            self.database.close()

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

    @property
    def _database(self) -> "Database":
        return self._service.database

    def _warn(self, text: str) -> None:
        self._notify(f"warning: {text}")
