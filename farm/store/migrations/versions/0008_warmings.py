"""A slot remembers its last attempt, and how its benchmarks warmed it. A paired run may have no precision."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("slots", sa.Column("last_attempt_id", sa.BigInteger()))
    op.add_column("slots", sa.Column("warmings", sa.Text()))
