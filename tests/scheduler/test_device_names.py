from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config

from farm.model.device import Device, DeviceFacts
from farm.model.plan import Plan, PlannedTask, Pool
from farm.report.queue import waiting_tasks
from farm.store import devices, migrations, runs, workers
from farm.store.database import Database
from tests.scheduler.stage import spec


def listed(stage, inventory, serial, **keys):
    """The id of the probed device that this inventory calls `phone`."""
    with stage.database.write() as tx:
        entry = Device(transport="adb", serial=serial, worker="w", **keys)
        found = devices.register(tx, "phone", entry, inventory)
        devices.save_probe(tx, found, DeviceFacts(platform="android", hardware_id=serial))
        devices.set_health(tx, found, "online")
    return found


def submit(stage, device_id):
    pool = Pool("phone", {"phone": 0}, ids={"phone": device_id})
    return stage.change(runs.create, Plan("job", "job.yaml", [pool], [PlannedTask(spec(), 0)]))


def test_inventories_share_a_device_only_while_they_describe_it_alike(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").touch()
    shared = listed(stage, "a", "X")
    assert listed(stage, "b", "X", tags=["mine"]) == shared
    own = listed(stage, "b", "X", reboot=True)
    assert own != shared
    assert listed(stage, "b", "X", memory_bandwidth=50) == own
    stage.change(devices.remove, "phone", "b")
    assert {name: each.id for name, each in stage.change(devices.listed).items()} == {"phone": shared}


def test_a_missing_file_loses_its_devices_unless_it_may_be_on_another_host(stage, tmp_path):
    listed(stage, str(tmp_path / "gone.yaml"), "X")
    stage.change(devices.drop_missing_inventories, None)
    assert list(stage.change(devices.listed)) == ["phone"]
    stage.change(devices.drop_missing_inventories, str(tmp_path / "other.yaml"))
    assert stage.change(devices.listed) == {}


def test_one_phone_that_two_inventories_describe_differently_takes_turns_and_shares_holds(stage):
    one, other = listed(stage, "a", "X"), listed(stage, "b", "X", folder="/data/local/tmp/b")
    submit(stage, one), submit(stage, other)
    stage.change(devices.disable, other, "broken")
    assert stage.step() == []
    stage.change(devices.disable, one, None)
    (first,) = stage.step()
    assert stage.step() == []
    (second,) = stage.finish(first)
    assert [(each.device, each.device_id) for each in (first, second)] == [("phone", one), ("phone", other)]


def test_a_fleet_does_not_wait_for_ever_for_a_device_that_was_replaced(stage):
    old = listed(stage, None, "X")
    run = submit(stage, old)
    stage.change(devices.set_health, old, "offline", "unplugged")
    listed(stage, None, "Y")
    assert stage.wait(2) == []
    stage.change(workers.check_in, "s", "scheduler")
    assert [each.reason for each in stage.change(waiting_tasks)] == ["phone is offline (unplugged)"]
    stage.now += 60
    stage.step()
    assert stage.outcomes(run) == [("lost", 0)]


def test_a_removed_devices_run_does_not_pass_to_the_next_of_its_name(stage):
    run = submit(stage, listed(stage, None, "X"))
    stage.change(devices.remove, "phone")
    listed(stage, None, "Y")
    assert (stage.step(), stage.outcomes(run)) == ([], [("lost", 0)])


def test_postgresql_keeps_its_devices_and_their_slots_through_the_migration(postgres):
    with closing(Database(postgres.create_database())) as database:
        with database.write() as tx:
            config = Config(attributes={"connection": tx.connection})
            config.set_main_option("script_location", str(Path(migrations.__file__).parent))
            command.upgrade(config, "0001")
            tx.connection.exec_driver_sql(
                "insert into devices (name, entry, health, health_since, lost_streak, removed, token) values "
                """('here', '{"transport": "local"}', 'online', 0, 0, false, 0);"""
                "insert into slots (device, name, free_at) values ('here', 'main', 0)"
            )
        migrations.upgrade(database)
        with database.write() as tx:
            assert devices.register(tx, "here", Device(transport="local")) == "here"
            assert [(each.name, each.health) for each in devices.every(tx)] == [("here", "online")]
            assert [slot.device for slot in devices.slots_of(tx)] == ["here"]
