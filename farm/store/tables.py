"""The schema. Every change needs a migration. Times are Unix seconds on the store's clock."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    TextClause,
    false,
    text,
)

from farm.model.bisection import Bisection
from farm.model.device import Device, DeviceFacts
from farm.model.heat import IdleState, Reading, Warming, WarmStart
from farm.model.provenance import Provenance
from farm.model.task import TaskSpec
from farm.model.verdict import Judgement
from farm.store.columns import CleanText, Id, Json

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
_Names = Json(tuple[str, ...])

# A query can use a partial index only if it repeats the index's condition to the letter.
WAS_RETRIED = text("attempts > CASE WHEN state IN ('blocked', 'queued') THEN 0 ELSE 1 END")
"""A task has an attempt that did not count."""
EXPECTS_FAILURES = text("expects_failures")
NAMES_ITS_BUILD = text("""judgement LIKE '%"build_name":"%'""")
"""An attempt's engine printed its commit or version."""


def _id() -> Column[Any]:
    return Column("id", Id, primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _belongs_to(name: str, table: str, **options: Any) -> Column[Any]:
    return Column(name, Id, ForeignKey(f"{table}.id"), nullable=False, **options)


def _partial_index(name: str, *columns: str, where: TextClause) -> Index:
    # The migration makes it partial on PostgreSQL too. To say so here would load that dialect at each start.
    return Index(name, *columns, sqlite_where=where)


identity = Table("identity", metadata, Column("id", CleanText, primary_key=True))

workers = Table(
    "workers",
    metadata,
    Column("name", CleanText, primary_key=True),
    _required("role", CleanText),
    _required("seen_at", Double),
    _required("draining", Boolean, default=False),
    Column("revision", CleanText),
    Column("secrets", Json(tuple[str, ...])),
    Column("trouble", CleanText),
)

devices = Table(
    "devices",
    metadata,
    # What slots, pools and pins mean by a device. The first to bear a name has that name for its id.
    Column("id", CleanText, primary_key=True),
    _required("name", CleanText, index=True),
    _required("entry", Json(Device)),
    Column("facts", Json(DeviceFacts)),
    Column("worker", CleanText, index=True),
    _required("health", CleanText),
    Column("health_reason", CleanText),
    _required("health_since", Double),
    _required("lost_streak", Integer, default=0),
    Column("disabled_reason", CleanText),
    Column("reserved_by", CleanText),
    Column("reserved_until", Double),
    _required("removed", Boolean, default=False),
    _required("token", BigInteger, default=0),
    Column("reading", Json(Reading)),
    _required("inventories", _Names, default=()),
    Column("listed_at", Double),
    Column("reserved_reason", CleanText),
)

slots = Table(
    "slots",
    metadata,
    Column("device", CleanText, ForeignKey("devices.id"), primary_key=True),
    Column("name", CleanText, primary_key=True),
    Column("attempt_id", BigInteger, index=True),
    _required("free_at", Double, default=0),
    Column("busy_reason", CleanText),
    Column("idle", Json(IdleState)),
    Column("cold_floors", Json(dict[str, float])),
    Column("warm_start", Json(WarmStart)),
    Column("model_hash", CleanText),
    Column("teardown_failure", CleanText),
    Column("last_attempt_id", BigInteger),
    Column("warmings", Json(tuple[Warming, ...])),
)

runs = Table(
    "runs",
    metadata,
    _id(),
    _required("name", CleanText),
    _required("job", CleanText),
    _required("created_at", Double),
    Column("ended_at", Double, index=True),
    _required("priority", Integer, default=0),
    _required("cancelled", Boolean, default=False),
    Column("deadline_at", Double),
    Column("wait_for_device", Double),
    # The wait for a device starts afresh when a run is resumed.
    Column("resumed_at", Double),
    # In embedded mode, the process that runs its attempts.
    Column("worker", CleanText),
    Column("schedule", CleanText, index=True),
    Column("baseline", CleanText),
    Column("max_rounds", Integer),
    Column("precision", Double),
    Column("import_hash", CleanText, unique=True),
    # Once its alerts are raised: when the webhook may be tried again, and when that was over.
    Column("report_retry_at", Double),
    Column("reported_at", Double),
    Column("provenance", Json(Provenance)),
    Column("job_text", CleanText),
    # When a task that had ended was last judged anew, so that readers need not compare every judgement.
    Column("revised_at", Double),
    sqlite_autoincrement=True,
)

tokens = Table(
    "tokens",
    metadata,
    Column("sha256", CleanText, primary_key=True),
    _required("name", CleanText),
    _required("role", CleanText),
    _required("created_at", Double),
    Column("expires_at", Double),
    Column("revoked_at", Double),
)

bisections = Table(
    "bisections",
    metadata,
    _belongs_to("run_id", "runs", primary_key=True, autoincrement=False),
    _required("search", Json(Bisection)),
    # Until then, its run goes on even while it has no task.
    _required("finished", Boolean, default=False),
    # The process that makes its builds and adds its rounds.
    Column("attendant", CleanText),
    Column("attended_at", Double),
)

pools = Table(
    "pools",
    metadata,
    _id(),
    _belongs_to("run_id", "runs", index=True),
    _required("label", CleanText),
    _required("why_empty", CleanText),
)

pool_members = Table(
    "pool_members",
    metadata,
    _belongs_to("pool_id", "pools", primary_key=True),
    Column("device", CleanText, primary_key=True),
    _required("inputs_index", Integer),
    # False once the run has ended, so that leasing never looks at old runs.
    _required("open", Boolean, default=True),
    Index(None, "device", "open"),
)

tasks = Table(
    "tasks",
    metadata,
    _id(),
    _belongs_to("run_id", "runs"),
    _belongs_to("pool_id", "pools"),
    Column("group_id", BigInteger, index=True),
    _required("spec", Json(TaskSpec)),
    Column("model", CleanText),
    _required("slots_needed", Integer, default=1),
    _required("state", CleanText),
    Column("pinned_device", CleanText),
    Column("pinned_slots", _Names),
    Column("avoid_device", CleanText),
    Column("attempt_id", BigInteger),
    _required("attempts", Integer, default=0),
    Column("verdict", CleanText),
    # The last attempt's, with the findings that came from the whole run; or the scheduler's own ruling.
    Column("judgement", Json(Judgement)),
    _required("ruled", Boolean, default=False),
    Column("ended_at", Double),
    _required("expects_failures", Boolean, server_default=false()),
    Index(None, "run_id", "id"),
    Index(None, "run_id", "state", "verdict"),
    Index(None, "pool_id", "state", "pinned_device", "id"),
    Index(None, "pinned_device", "state"),
    _partial_index("ix_tasks_retried", "run_id", "id", where=WAS_RETRIED),
    _partial_index("ix_tasks_expecting", "run_id", "id", where=EXPECTS_FAILURES),
    sqlite_autoincrement=True,
)

waits = Table(
    "waits",
    metadata,
    _belongs_to("task_id", "tasks", primary_key=True),
    _belongs_to("for_id", "tasks", primary_key=True, index=True),
)

attempts = Table(
    "attempts",
    metadata,
    _id(),
    _belongs_to("run_id", "runs"),
    _belongs_to("task_id", "tasks", index=True),
    _required("number", Integer),
    _required("state", CleanText, index=True),
    Column("device", CleanText),
    Column("device_id", CleanText),
    _required("slots", _Names),
    _required("inputs_index", Integer, default=0),
    _required("token", BigInteger, default=0),
    Column("worker", CleanText),
    _required("leased_at", Double),
    _required("heartbeat_at", Double),
    Column("ended_at", Double),
    _required("phases", Json(tuple[tuple[str, str], ...]), default=()),
    Column("judgement", Json(Judgement)),
    Column("facts", Json(DeviceFacts)),
    Column("build_hash", CleanText),
    Column("model_hash", CleanText),
    _required("expired", Boolean, default=False),
    _required("rebooted", Boolean, default=False),
    Index(None, "run_id", "id"),
    _partial_index("ix_attempts_named", "run_id", "build_hash", "id", where=NAMES_ITS_BUILD),
    sqlite_autoincrement=True,
)

evidence = Table(
    "evidence",
    metadata,
    _belongs_to("attempt_id", "attempts", primary_key=True),
    _required("zlib_json", LargeBinary),
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", CleanText, primary_key=True),
    _required("cron", CleanText),
    _required("time_zone", CleanText),
    _required("job", CleanText),
    _required("job_text", LargeBinary),
    _required("variables", Json(dict[str, str])),
    _required("deadline", Double),
    _required("newest", Boolean, default=False),
    _required("next_at", Double),
)

firings = Table(
    "firings",
    metadata,
    Column("schedule", CleanText, primary_key=True),
    Column("due_at", Double, primary_key=True),
    _required("state", CleanText, index=True),
    _required("heartbeat_at", Double),
    Column("run_id", BigInteger),
    Column("detail", CleanText),
)

alerts = Table(
    "alerts",
    metadata,
    _id(),
    _required("series", CleanText),
    _required("kind", CleanText),
    # The first run at the new level, or with the new verdict.
    _belongs_to("run_id", "runs"),
    _belongs_to("raised_by", "runs", index=True),
    _required("message", CleanText),
    _required("raised_at", Double),
    Column("acknowledged_at", Double),
    Column("acknowledgement", CleanText),
    Index(None, "series", "kind", "run_id", unique=True),
    sqlite_autoincrement=True,
)
