import json

import pytest

from farm.config.inventory import load_inventory
from farm.store import devices, workers

TWO = "devices:\n  a: {transport: adb, serial: A}\n  b: {transport: adb, serial: B}\n"


def stored(desk):
    with desk.farm.database.read() as tx:
        return {record.name: record.entry for record in devices.every(tx)}


def test_add_tag_and_remove_edit_the_file_that_is_named(desk):
    elsewhere = ("--inventory", desk.folder / "lab.yaml")
    desk("add", "here", "--transport", "local", "--set", "memory_bandwidth=51.2", *elsewhere)
    desk("add", "phone", "--serial", "007", "--tag", "old,slow", *elsewhere)
    assert desk("tag", "PHONE", "Slow", "new", "--remove", "OLD", *elsewhere).out == "phone: slow, new\n"
    assert elsewhere[1].read_text() == (
        "devices:\n  here: {transport: local, memory_bandwidth: 51.2}\n"
        '  phone: {transport: adb, serial: "007", tags: [slow, new]}\n'
    )
    desk("remove", "phone", *elsewhere)
    assert {name: each["state"] for name, each in desk.listed(*elsewhere).items()} == {"here": "idle"}
    assert "memory_bandwidth  51.2" in desk("show", "here", *elsewhere).out
    assert not desk.inventory.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("add", "A", "--serial", "C"), "already has 'a'"),
        (("add", "c", "--serial", "B"), "already has that device, as 'b'"),
        (("add", "c"), "say how to reach it"),
        (("add", "c d", "--serial", "C"), "cannot name a device"),
        (("add", "c", "--serial", "C", "--port", "22"), "'port' is for transport ssh"),
        (("add", "c", "--serial", "C", "--set", "rebot=true"), "Did you mean 'reboot'?"),
        (("add", "c", "--serial", "C", "--platform", "ios"), "unknown platform"),
        (("remove", "a", "c"), "there is no device 'c'"),
        (("tag", "a", "--remove", "x"), "a has no tag 'x'"),
        (("tag", "a"), "name the tags"),
        (("discover", "--user", "me"), "--host"),
        (("trust", "a"), "not reached over SSH"),
        (("reserve", "a", "--for", "soon"), "not a duration"),
        (("reserve", "a", "--for", "0"), "from 1s to 30d"),
        (("show", "bb"), "Did you mean 'b'?"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(desk, arguments, message):
    desk.inventory.write_text(TWO)
    desk("sync")
    assert message in desk(*arguments, status=2).err
    assert desk.inventory.read_text() == TWO
    assert stored(desk) == load_inventory(desk.inventory)


def test_a_broken_file_is_named_with_its_line_and_left_alone(desk):
    desk.inventory.write_text(broken := TWO.replace("serial: B", "serail: B"))
    for arguments in (("check",), ("sync",), ("add", "c", "--serial", "C")):
        assert "inventory.yaml:3: unknown key 'serail'" in desk(*arguments, status=2).err
    assert desk.inventory.read_text() == broken


def test_a_fleet_gets_each_change_and_no_other_difference(fleet_desk):
    fleet_desk.inventory.write_text(TWO)
    fleet_desk("sync")
    fleet_desk.inventory.write_text(TWO.replace("serial: A", "serial: A, reboot: true"))
    fleet_desk("add", "here", "--transport", "local")
    fleet_desk("tag", "a", "x")
    fleet_desk("remove", "b")
    fleet = stored(fleet_desk)
    assert list(fleet) == list(load_inventory(fleet_desk.inventory)) == ["a", "here"]
    assert (fleet["a"].tags, fleet["a"].reboot, fleet["here"].worker) == (("x",), False, "desk")
    assert "~ a  reboot: (none) -> true" in fleet_desk("check", status=1).out


def test_a_fleet_is_shown_and_changed_with_no_file(fleet_desk):
    assert fleet_desk.listed() == {}
    fleet_desk.inventory.write_text(TWO)
    fleet_desk("sync")
    fleet_desk.inventory.unlink()
    assert "only the fleet was changed" in fleet_desk("tag", "a", "x").err
    assert "the fleet already has that device" in fleet_desk("add", "c", "--serial", "A", status=2).err
    fleet_desk("remove", "b")
    assert json.loads(fleet_desk("show", "a", "--json").out)["entry"]["tags"] == ["x"]
    assert list(fleet_desk.listed()) == ["a"]
    assert not fleet_desk.inventory.exists()


@pytest.mark.parametrize(
    ("options", "answer", "status", "left"),
    [
        ((), None, 1, "abc"),
        ((), "n\n", 1, "abc"),
        ((), "y\n", 0, "ac"),
        (("--yes",), None, 0, "ac"),
        (("--yes", "--dry-run"), None, 0, "ab"),
    ],
)
def test_sync_asks_before_it_removes(desk, options, answer, status, left):
    desk.inventory.write_text(TWO)
    assert "?" not in desk("sync", answer="n\n").err
    desk.inventory.write_text(TWO.replace("b: {", "c: {").replace("B}", "C}").replace("A}", "A, tags: [x]}"))
    assert desk("sync", *options, answer=answer, status=status).out.splitlines() == [
        "~ a  tags: (none) -> [x]",
        "+ c  transport: adb, serial: C",
        "- b  transport: adb, serial: B",
    ]
    assert "".join(stored(desk)) == left


def test_sync_never_leaves_one_phone_under_two_names(desk):
    desk.inventory.write_text(TWO)
    desk("sync")
    desk.inventory.write_text(TWO.replace("b: {", "renamed: {"))
    assert "same device as 'b'" in desk("sync", status=2).err
    assert list(stored(desk)) == ["a", "b"]


def test_a_local_device_stays_with_its_worker_and_is_offline_without_it(fleet_desk):
    fleet_desk.inventory.write_text("devices:\n  here: {transport: local}\n")
    fleet_desk("sync")
    fleet_desk.set({"FARM_WORKER": "laptop"})
    assert fleet_desk("sync").out == ""
    with fleet_desk.farm.database.write() as tx:
        devices.set_health(tx, "here", "online")
    assert fleet_desk.listed()["here"]["reason"] == "its worker desk is not running"
    assert "host of worker desk" in fleet_desk.cli("shell", "here", "--", "true", status=2).stderr
    with fleet_desk.farm.database.write() as tx:
        workers.check_in(tx, "desk", "worker")
    assert fleet_desk.listed()["here"]["state"] == "idle"
