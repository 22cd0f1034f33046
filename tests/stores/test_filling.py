"""What a migration works out for the rows that a store has already."""

from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from farm.store import migrations, tables
from farm.store.database import Database, open_database
from tests.web.synthetic import spec


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_old_tasks_that_expect_failures_are_marked(kind, request, tmp_path):
    is_sqlite = kind == "sqlite"
    url = (
        f"sqlite:///{tmp_path}/farm.db"
        if is_sqlite
        else request.getfixturevalue("postgres").create_database()
    )
    with closing(Database(url)) as old, old.write() as tx:
        config = Config(attributes={"connection": tx.connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0007")
        tx.execute(tables.runs.insert().values(id=1, name="old", job="job.yaml", created_at=0))
        tx.execute(tables.pools.insert().values(id=1, run_id=1, label="phones", why_empty=""))
        for key, expected in enumerate([(), ("failed",)], 1):
            task = spec("m", expected_failures=expected)
            tx.execute(tables.tasks.insert().values(id=key, run_id=1, pool_id=1, spec=task, state="queued"))
    with closing(open_database(url, migrate=True)) as database, database.read() as tx:
        assert tx.execute(sa.select(tables.tasks.c.id).where(tables.EXPECTS_FAILURES)).scalars().all() == [2]
