"""Tasks, evidence, metrics and devices gain fields, which older workers cannot read."""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    """No table changes."""
