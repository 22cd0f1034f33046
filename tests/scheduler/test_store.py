"""The store itself, on both databases."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from farm.model.device import Device
from farm.model.errors import ServiceError, UserError
from farm.model.evidence import Evidence, Step, StepResult
from farm.model.verdict import Finding, Judgement
from farm.store import attempts, devices, maintenance, results, runs, tables
from farm.store.database import open_database
from tests.scheduler.stage import Stage, spec

AWKWARD = "'); drop table runs; -- \0 通义"


def finished_run(stage, **more):
    stage.add_device("phone")
    run = stage.submit(spec(**more))
    [attempt] = stage.step()
    stage.finish(attempt)
    return run, attempt


def test_the_migrations_make_the_schema_that_the_code_uses(stage):
    with stage.database.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), tables.metadata) == []


def test_any_name_and_any_output_come_back_as_they_went_in(stage):
    stage.add_device("phone")
    run = stage.submit(spec(AWKWARD))
    [attempt] = stage.step()
    step = StepResult(step=Step(name="run", argv=(AWKWARD,)), stdout=bytes(range(256)))
    evidence = Evidence(task=spec(AWKWARD), steps=(step,))
    judgement = Judgement(verdict="ok", findings=(Finding(code="note", message=AWKWARD),), version=1)
    stage.change(attempts.deliver, attempt.id, evidence, judgement)
    stage.step()
    [result] = results.of_run(stage.database, run)
    assert (result.model, result.findings[0].message) == (AWKWARD, AWKWARD)
    assert stage.change(attempts.load_evidence, attempt.id) == evidence


def test_old_logs_go_while_their_results_and_what_waits_stay(stage):
    run, attempt = finished_run(stage)
    stage.submit(spec("needed"))
    assert maintenance.drop_old_evidence(stage.database, 100, dry_run=False)[0] == 0
    stage.now += 200
    assert maintenance.drop_old_evidence(stage.database, 100, dry_run=True)[0] == 1
    assert maintenance.drop_old_evidence(stage.database, 100, dry_run=False)[0] == 1
    assert stage.change(attempts.load_evidence, attempt.id) is None
    assert stage.outcomes(run) == [("ok", 1)]
    assert stage.change(maintenance.digests_in_use) == {"needed"}


def test_an_embedded_store_moves_whole_and_ids_go_on_from_there(stage, tmp_path):
    embedded = Stage(f"sqlite:///{tmp_path}/embedded.db")
    run, attempt = finished_run(embedded, model=AWKWARD)
    stage.add_device("phone")
    assert maintenance.copy_store(embedded.database, stage.database) == 1
    assert list(results.of_run(stage.database, run)) == list(results.of_run(embedded.database, run))
    assert stage.change(attempts.load_evidence, attempt.id)
    assert finished_run(stage)[0] == run + 1
    with pytest.raises(UserError, match="already has runs"):
        maintenance.copy_store(embedded.database, stage.database)
    assert len(stage.change(lambda tx: runs.newest(tx, limit=9))) == 2


def test_a_store_from_a_newer_farm_is_refused(stage):
    with stage.database.write() as tx:
        tx.connection.exec_driver_sql("update alembic_version set version_num = '9999'")
    with pytest.raises(UserError, match="newer farm"):
        open_database(stage.database.engine.url.render_as_string(hide_password=False))


def test_a_refused_login_does_not_show_the_password(postgres):
    with pytest.raises(ServiceError, match="cannot be used") as caught:
        open_database(postgres.url.replace(postgres.password, "hunter2"))
    assert "hunter2" not in str(caught.value)


def test_a_moved_store_keeps_its_device_apart_from_a_namesake_in_the_fleet(stage, tmp_path):
    embedded = Stage(f"sqlite:///{tmp_path}/embedded.db")
    _, attempt = finished_run(embedded)
    embedded.change(devices.learn_cold_floors, "phone", ["main"], {"cpu0": 1000})
    stage.change(devices.register, "phone", Device(transport="adb", serial="another"))
    maintenance.copy_store(embedded.database, stage.database)
    (listed,) = stage.change(devices.every)
    moved = stage.change(attempts.get, attempt.id)
    assert (listed.entry.serial, stage.change(devices.slots_of, [listed.id])) == ("another", [])
    assert (moved.device, stage.change(devices.find, moved.device_id).entry.serial) == ("phone", "phone")
    members = stage.change(lambda tx: tx.execute(tables.pool_members.select()).all())
    assert [each.device for each in members] == [moved.device_id]
