"""A slot remembers a tear-down that failed. Tasks gain fields, which older workers cannot read."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("slots", sa.Column("teardown_failure", sa.Text()))
