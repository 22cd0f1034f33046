"""A task stays on the device that it was planned for, whatever its name comes to mean."""

import pytest
import yaml

from farm.api import Farm
from farm.lab.fleet import Fleet
from farm.store import devices
from tests.jobs import codes

FREE_ADDRESS = "127.0.0.1:9999"  # in the lab's own network


@pytest.fixture
def phones(lab, workbench):
    pair = [lab.add_phone(name, properties={"ro.serialno": f"SERIAL-{name}"}) for name in "XY"]
    workbench.set(lab.env)
    call_it_phone(workbench.inventory, pair[0])
    return pair


def call_it_phone(path, phone, **more):
    path.write_text(yaml.safe_dump({"devices": {"phone": phone.inventory_entry() | more}}))
    return path


def submit(bench, **keys):
    return bench.farm.submit(bench.job(benchmark={"point": [1, 2]}, **keys))


def finish(bench, run):
    """Where each task ran, and how it ended."""
    results = bench.farm.results(bench.farm.wait(run))
    return {(each.device, each.facts and each.facts.hardware_id, each.verdict) for each in results}


ON_X, ON_Y = ({("phone", f"SERIAL-{name}", "ok")} for name in "XY")


def test_two_inventories_that_each_have_a_phone_keep_their_runs_and_holds_apart(phones, workbench):
    other = call_it_phone(workbench.folder / "other.yaml", phones[1])
    first = submit(workbench)
    (listed,) = workbench.json("inventory", "list", "--inventory", other)["devices"]
    assert (listed["name"], listed["facts"]["hardware_id"]) == ("phone", "SERIAL-Y")
    with Farm(inventory=other) as farm:
        second = farm.submit(workbench.job())
    workbench.cli("inventory", "disable", "phone", "--inventory", other)
    assert finish(workbench, first) == ON_X
    workbench.cli("inventory", "enable", "phone", "--inventory", other)
    assert finish(workbench, second) == ON_Y
    assert [phones[0].serial in workbench.cli("repro", task).stdout for task in ("t1", "t3")] == [True, False]


def test_a_name_that_moves_between_planning_and_storing_does_not_take_the_run_along(phones, workbench):
    plan = workbench.farm.plan(workbench.farm.read(workbench.job(), None))
    call_it_phone(workbench.inventory, phones[1])
    second = submit(workbench)
    assert finish(workbench, workbench.farm.enqueue(plan)) == ON_X
    assert finish(workbench, second) == ON_Y


@pytest.mark.parametrize("file", ["inventory.yaml", "another.yaml"])
def test_a_run_follows_its_phone_to_a_new_address(phones, workbench, file):
    run = submit(workbench)
    call_it_phone(workbench.folder / file, phones[0].move_to(FREE_ADDRESS))
    workbench.set({"FARM_INVENTORY": file})
    assert finish(workbench, run) == ON_X


def test_another_phone_at_the_same_address_gets_the_name_but_not_the_run(phones, workbench):
    run = submit(workbench, wait_for_device="2s")
    with workbench.farm.database.write() as tx:
        devices.learn_cold_floors(tx, "phone", ["main"], {"cpu0": 1000})
    phones[0].unplug()
    usurper = phones[1].move_to(phones[0].serial)
    for result in workbench.farm.results(workbench.farm.wait(run)):
        assert (result.verdict, codes(result)) == ("lost", {"no-device"})
        assert (
            "a different device answers at its address: SERIAL-Y, not SERIAL-X" in result.findings[0].message
        )
    (fresh,) = workbench.run(workbench.job())
    assert (fresh.device, fresh.facts.hardware_id) == ("phone", "SERIAL-Y")
    assert workbench.attempts(fresh)[0].evidence.history.cold_floors == {}
    usurper.unplug()
    phones[0].plug()
    workbench.farm.resume(run)
    assert finish(workbench, run) == ON_X


def test_another_inventorys_keys_for_the_same_phone_do_not_reach_a_run(phones, workbench):
    run = submit(workbench)
    other = call_it_phone(workbench.folder / "other.yaml", phones[0], folder="/system/read-only")
    assert workbench.json("inventory", "list", "--inventory", other)["devices"][0]["state"] == "offline"
    assert finish(workbench, run) == ON_X


def test_a_fleets_run_stays_through_a_sync_and_follows_a_new_address(
    lab, phones, workbench, postgres, redis_server
):
    with Fleet(workbench.folder, postgres.create_database(), redis_server.url, lab.env) as fleet:
        workbench.set(fleet.env)
        workbench.cli("inventory", "sync")
        fleet.start("worker-a")
        fleet.await_ready()
        first = submit(workbench)
        call_it_phone(workbench.inventory, phones[1])
        assert f"{first} stays on the device that was phone" in workbench.cli("inventory", "sync").stderr
        second = submit(workbench)
        call_it_phone(workbench.inventory, phones[1].move_to(FREE_ADDRESS))
        workbench.cli("inventory", "sync")
        fleet.start("scheduler")
        assert (finish(workbench, first), finish(workbench, second)) == (ON_X, ON_Y)


def test_the_device_of_a_project_that_was_moved_can_be_removed(desk):
    before, after = desk.folder / "p1", desk.folder / "p2"
    before.mkdir()
    (before / "inventory.yaml").write_text(
        f"devices:\n  here: {{transport: local, folder: {desk.folder}/d}}\n"
    )
    desk("list", "--inventory", before / "inventory.yaml")
    before.rename(after)
    desk("list", "--inventory", after / "inventory.yaml")
    desk("remove", "here", "--inventory", after / "inventory.yaml")
    assert desk.json("status")["devices"] == {}
