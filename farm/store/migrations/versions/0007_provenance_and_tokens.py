"""Runs record where they came from, reservations have a reason, and clients have tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("runs", sa.Column("provenance", sa.Text()))
    op.add_column("runs", sa.Column("job_text", sa.Text()))
    op.add_column("devices", sa.Column("reserved_reason", sa.Text()))
    op.create_table(
        "tokens",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.Column("revoked_at", sa.Double()),
        sa.PrimaryKeyConstraint("sha256", name="pk_tokens"),
    )
