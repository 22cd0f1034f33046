import sqlite3

import pytest
import sqlalchemy as sa

from farm.store.database import open_database


def test_ctrl_c_inside_a_transaction_leaves_the_store_unlocked(tmp_path):
    database = open_database(f"sqlite:///{tmp_path}/farm.db")

    @sa.event.listens_for(database.engine, "after_cursor_execute")
    def interrupt(connection, cursor, statement, *_):
        if "sqlite_master" in statement:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as held, database.write() as tx:
        tx.execute(sa.text("select * from sqlite_master"))
    other = sqlite3.connect(tmp_path / "farm.db", timeout=0, isolation_level=None)
    assert held.traceback
    assert other.execute("begin immediate").connection.in_transaction
