"""A slot remembers its last attempt, and how its benchmarks warmed it. A paired run may have no precision.

A large run's page finds what it needs through indexes.
"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("slots", sa.Column("last_attempt_id", sa.BigInteger()))
    op.add_column("slots", sa.Column("warmings", sa.Text()))
    op.add_column("runs", sa.Column("revised_at", sa.Double()))
    op.add_column(
        "tasks", sa.Column("expects_failures", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.execute("""UPDATE tasks SET expects_failures = TRUE WHERE spec LIKE '%"expected_failures":["%'""")
    retried = "attempts > CASE WHEN state IN ('blocked', 'queued') THEN 0 ELSE 1 END"
    named = """judgement LIKE '%"build_name":"%'"""
    _partial_index("ix_tasks_retried", "tasks", ["run_id", "id"], retried)
    _partial_index("ix_tasks_expecting", "tasks", ["run_id", "id"], "expects_failures")
    _partial_index("ix_attempts_named", "attempts", ["run_id", "build_hash", "id"], named)


def _partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
