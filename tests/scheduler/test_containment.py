"""What goes wrong inside a scheduler's step stays with its own run."""

import sqlalchemy as sa

from farm.model.plan import PlannedTask
from farm.model.task import Pairing
from farm.scheduler import attempt_end
from farm.store import tables
from tests.scheduler.stage import spec


def broken(tx, *_):
    tx.execute(sa.text("insert into workers (name) values (null)"))


def test_an_error_while_settling_ends_that_run_alone(stage, monkeypatch):
    stage.add_device("phone")
    first, second = stage.submit(spec(), spec()), stage.submit(spec())
    [attempt] = stage.step()
    with monkeypatch.context() as patch:
        patch.setattr(attempt_end, "_decide", broken)
        [following] = stage.finish(attempt)
    stage.finish(following)
    assert (stage.outcomes(first), stage.outcomes(second)) == ([("lost", 1), ("lost", 0)], [("ok", 1)])


def test_an_error_in_a_strategy_ends_its_task_with_a_finding(stage, monkeypatch):
    monkeypatch.setattr(attempt_end, "_continue_group", broken)
    stage.add_device("phone")
    run = stage.submit(PlannedTask(spec(round=1), 0, group=0), spec(), baseline="e", pairing=Pairing())
    [attempt] = stage.step()
    stage.finish(*stage.finish(attempt))
    assert stage.outcomes(run) == [("lost", 1), ("ok", 1)]


def test_a_task_whose_record_is_damaged_holds_up_no_other_run(stage):
    stage.add_device("phone")
    first, second = stage.submit(spec()), stage.submit(spec())
    with stage.database.write() as tx:
        tx.execute(sa.text(f"update tasks set spec = '{{' where run_id = {first}"))
    stage.finish(*stage.step())
    assert stage.outcomes(second) == [("ok", 1)]
    with stage.database.read() as tx:
        assert all(tx.execute(sa.select(tables.runs.c.ended_at)).scalars())
