"""A run may be a bisection. Tasks, evidence and judgements gain fields for operators."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    run_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "bisections",
        sa.Column("run_id", run_id, nullable=False),
        sa.Column("search", sa.Text(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("attendant", sa.Text()),
        sa.Column("attended_at", sa.Double()),
        sa.PrimaryKeyConstraint("run_id", name="pk_bisections"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_bisections_run_id"),
    )
