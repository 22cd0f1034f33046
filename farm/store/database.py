"""Connections and transactions."""

import sqlite3
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from farm.model.errors import ServiceError, UserError
from farm.store import tables

REVISION = "0008"

_WRITE_LOCK = 0x6661726D
_CHANNEL = "farm"
# A process frozen inside a transaction would otherwise hold the write lock for ever.
_POSTGRES = {
    "connect_timeout": 5,
    "tcp_user_timeout": 15_000,
    "options": "-c idle_in_transaction_session_timeout=15s -c jit=off",
}


class Transaction:
    def __init__(self, connection: sa.Connection, clock: Callable[[], float] | None) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.scalar = connection.scalar
        self._clock = clock
        self.wakes_scheduler = False
        """Set it to wake the scheduler once this transaction is committed."""

    @cached_property
    def now(self) -> float:
        """The store's clock, so that hosts need not agree on the time."""
        if self._clock:
            return self._clock()
        return float(
            self.connection.exec_driver_sql("select extract(epoch from clock_timestamp())").scalar_one()
        )

    @contextmanager
    def on_error(self, recover: Callable[[Exception], None]) -> Iterator[None]:
        """If the block raises, only its own writes are undone, and `recover` runs in their place."""
        self.connection.exec_driver_sql("savepoint part")
        try:
            yield
        except (sa.exc.OperationalError, sa.exc.InterfaceError):
            raise  # The store itself is in trouble, which no task is to blame for.
        except Exception as error:
            self.connection.exec_driver_sql("rollback to savepoint part")
            recover(error)
        self.connection.exec_driver_sql("release savepoint part")


class Database:
    def __init__(self, url: str, *, clock: Callable[[], float] | None = None, frozen: bool = False) -> None:
        """A `frozen` SQLite store is read without the side files that a full disk has no room for."""
        self.engine = _frozen_sqlite(url) if frozen else _create_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._clock = clock or (time.time if self.is_sqlite else None)

    @property
    def address(self) -> str:
        """Without credentials, so that it can be shown."""
        url = self.engine.url
        return str(url.database) if self.is_sqlite else f"{url.host or ''}:{url.port or 5432}/{url.database}"

    @cached_property
    def id(self) -> str:
        """Tells this store's locks on a device from another's."""
        with self.read() as tx:
            return str(tx.scalar(sa.select(tables.identity.c.id)))

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._connection() as connection:
            yield Transaction(connection, self._clock)

    @contextmanager
    def write(self, *, exclusive: bool = True) -> Iterator[Transaction]:
        """Exclusive transactions run one at a time on both databases. Never wait for a device inside one."""
        with self._connection() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("begin immediate")
            elif exclusive:
                connection.exec_driver_sql(f"select pg_advisory_xact_lock({_WRITE_LOCK})")
            yield (tx := Transaction(connection, self._clock))
            if tx.wakes_scheduler and not self.is_sqlite:
                connection.exec_driver_sql(f"notify {_CHANNEL}")
            connection.commit()

    def wake_ups(self, period: float) -> Generator[None, None, None]:
        """Yields whenever a transaction wakes the scheduler, and at least once a period."""
        while self.is_sqlite:
            yield
            time.sleep(period / 5)
        with self._connection() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"listen {_CHANNEL}")
            driver: Any = connection.connection.driver_connection
            try:
                while True:
                    yield
                    list(driver.notifies(timeout=period, stop_after=1))
            except driver.Error as error:
                raise self._unreachable(error) from None
            finally:
                connection.invalidate()

    def revision(self) -> str | None:
        with self.read() as tx:
            if not sa.inspect(tx.connection).has_table("alembic_version"):
                return None
            found: str | None = tx.scalar(sa.text("select version_num from alembic_version"))
            return found

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError):
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._unreachable(getattr(error, "orig", error)) from None

    def _unreachable(self, cause: object) -> ServiceError:
        reason = str(cause).strip().partition("\n")[0]
        return ServiceError(f"the store at {self.address} cannot be used: {reason}")


def open_database(url: str, *, migrate: bool = False) -> Database:
    """Creates a store that is new. An older one is migrated if it is SQLite, or if `migrate` is set."""
    database = Database(url)
    revision = database.revision()
    if revision == REVISION:
        return database
    if revision is not None and revision > REVISION:
        raise UserError(f"the store at {database.address} was written by a newer farm. Upgrade this one.")
    if revision is not None and not (migrate or database.is_sqlite):
        raise UserError(f"the store at {database.address} is older than this farm. Restart `farm scheduler`.")
    from farm.store.migrations import upgrade

    upgrade(database)
    return database


def _create_engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text.replace("postgres://", "postgresql://", 1))
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql"):
        raise UserError("FARM_DATABASE_URL should look like postgresql://USER:PASSWORD@HOST/DATABASE.")
    if url.get_backend_name() == "sqlite":
        # A path may hold a ? or a %, which mean something else in a URL.
        return _sqlite(Path(text.partition(":///")[2]))
    if "@" in f"{url.host}{url.database}":
        raise UserError("FARM_DATABASE_URL has a second @. In a password, write it as %40.")
    try:
        return sa.create_engine(url, connect_args=_POSTGRES, pool_pre_ping=True, hide_parameters=True)
    except ImportError:
        raise UserError(
            "PostgreSQL needs farm's `fleet` extra: pip install '.[fleet]' in its folder."
        ) from None


def _frozen_sqlite(url: str) -> sa.Engine:
    path = Path(url.partition(":///")[2]).absolute()
    return sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        creator=lambda: sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True),
    )


def _sqlite(path: Path) -> sa.Engine:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{path.parent}: {error.strerror}. Set FARM_HOME to a folder of your own.") from None
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        # With no BEGIN from the driver, `write` can take the lock before it reads.
        connect_args={"timeout": 60, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.execute("pragma foreign_keys = on")
        connection.execute("pragma synchronous = normal")

    @sa.event.listens_for(engine, "handle_error")
    def roll_back_on_ctrl_c(context: Any) -> None:
        # A connection that is only dropped keeps its lock while the traceback holds its cursor.
        if not isinstance(context.original_exception, Exception):
            context.is_disconnect = False

    return engine
