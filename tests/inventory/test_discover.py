import socket
import subprocess
import threading

import pytest

from farm.config.inventory import load_inventory
from farm.model.device import Device, DeviceFacts
from workers.devices.discovery import Found, suggest_name


def login(server):
    return "--host", f"{server.user}@{server.host}", "--port", server.port, "--key", server.key


def fingerprint(server):
    listing = subprocess.run(["ssh-keygen", "-lf", server.known_hosts], capture_output=True, text=True)
    return listing.stdout.split()[1]


def test_attached_phones_are_added_once_and_can_then_be_used(desk, rack):
    desk.set(rack.env)
    assert "--add" in desk("discover").err
    assert not desk.inventory.exists()
    assert [each["status"] for each in desk.found("--add", "--tag", "flagship")] == ["added", "added"]
    written = desk.inventory.read_text()
    assert [each["status"] for each in desk.found("--add")] == ["known", "known"]
    assert desk.inventory.read_text() == written
    rack.devices["one"].set_battery(61)
    phones = desk.listed()
    assert list(phones) == ["pixel-9-plus-a", "pixel-9-plus-b"]
    first = phones["pixel-9-plus-a"]
    assert (first["state"], first["battery_percent"], first["tags"]) == ("idle", 61, ["flagship"])
    assert first["simulated"]
    assert 10 < first["temperatures"]["chip"] < 60


def test_discovery_gives_a_fleet_its_phones_with_no_sync(fleet_desk, rack):
    fleet_desk.set(rack.env)
    fleet_desk.inventory.write_text(
        f"devices:\n  old: {{transport: adb, serial: '{rack.devices['one'].serial}'}}"
    )
    fleet_desk("discover", "--add")
    assert list(load_inventory(fleet_desk.inventory)) == ["old", "pixel-9-plus-a"]
    fleet_desk.inventory.unlink()
    assert list(fleet_desk.listed()) == ["old", "pixel-9-plus-a"]
    assert [each["status"] for each in fleet_desk.found("--add")] == ["known", "known"]


def test_one_phone_on_two_connections_is_added_once(desk, lab):
    twins = [lab.add_phone(name, properties={"ro.serialno": "R5CX10"}) for name in ("cable", "wifi")]
    desk.set(lab.env)
    found = desk.found("--add")
    assert [each["status"] for each in found] == ["added", "unusable"]
    assert found[1]["problem"] == f"It is the same phone as {twins[0].serial}."
    desk("add", "again", "--serial", twins[1].serial)
    assert "the same device as lab-phone-a" in desk("check", status=1).out


def test_a_phone_that_cannot_be_used_comes_with_advice_and_is_not_added(desk):
    # No virtual phone can be in these states, so a stand-in adb server lists them.
    listing = b"R5CX\tunauthorized\n9A2B\tno permissions (user in plugdev group); see the manual\n"
    with socket.create_server(("127.0.0.1", 0)) as server:

        def answer():
            with server.accept()[0] as client:
                client.recv(100)
                client.sendall(b"OKAY%04x%s" % (len(listing), listing))

        threading.Thread(target=answer, daemon=True).start()
        rows = desk("discover", "--add", "--adb-server", f"127.0.0.1:{server.getsockname()[1]}").out
    assert "udev rules" in next(row for row in rows.splitlines() if "9A2B" in row)
    assert "Allow USB debugging" in next(row for row in rows.splitlines() if "R5CX" in row)
    assert not desk.inventory.exists()


@pytest.mark.parametrize(
    ("options", "answer", "message"),
    [
        ((), None, "not trusted yet"),
        ((), "\n", "not trusted yet"),
        (("--host-key", "x"), "y\n", "intercepting"),
    ],
)
def test_a_new_host_is_not_trusted_without_a_confirmation(desk, rack, options, answer, message):
    server = rack.devices["atlas"]
    refusal = desk("discover", "--add", *login(server), *options, status=2, answer=answer).err
    assert message in refusal
    assert fingerprint(server) in refusal
    assert not (desk.folder / ".ssh").exists()
    assert not desk.inventory.exists()


def test_a_confirmed_host_is_added_with_its_npus(desk, rack):
    server, known = rack.devices["atlas"], desk.folder / "known"
    known.write_text("# no line end")
    [found] = desk.found("--add", *login(server), "--known-hosts", "known", answer="y\n")
    assert known.read_text().split("\n")[1].split() == server.known_hosts.read_text().split()[:3]
    entry = load_inventory(desk.inventory)[found["name"]]
    assert (entry.platform, entry.npus, entry.user) == ("ascend", (0, 1), server.user)
    assert "2 NPUs" in desk("check").out


def test_an_entry_with_paths_in_the_home_folder_is_trusted_by_its_fingerprint(desk, rack):
    server = rack.devices["atlas"]
    (desk.folder / "key").write_bytes(server.key.read_bytes())
    (desk.folder / "config").write_text(f"Host atlas\n HostName {server.host}\n Port {server.port}\n")
    paths = ("--key", "~/key", "--known-hosts", "~/known", "--ssh-config", "~/config")
    desk("add", "atlas", "--host", f"{server.user}@atlas", "--npus", "1", *paths)
    assert "is unknown" in desk("check", status=1).out
    desk("trust", "atlas", "--host-key", fingerprint(server))
    assert (desk.folder / "known").exists()
    assert [slot["name"] for slot in desk.listed()["atlas"]["slots"]] == ["npu1"]


def test_a_changed_key_cannot_be_confirmed(desk, rack):
    server, known = rack.devices["atlas"], desk.folder / "known"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", desk.folder / "other"], check=True)
    known.write_text(old := f"[{server.host}]:{server.port} {(desk.folder / 'other.pub').read_text()}")
    options = ("--known-hosts", known, "--host-key", fingerprint(server))
    assert "has changed" in desk("discover", *login(server), *options, status=2, answer="y\n").err
    assert known.read_text() == old


@pytest.mark.parametrize(
    ("host", "model", "taken", "name"),
    [
        (None, "OnePlus 13", ["OnePlus-13-A"], "oneplus-13-b"),
        (None, "../$(x)", [], "x-a"),
        (None, None, [f"phone-{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"], "phone-27"),
        ("Atlas-1.lab", "Ascend910B3", [], "atlas-1"),
        ("atlas-1.lab", "Ascend910B3", ["atlas-1"], "atlas-1-a"),
        ("192.0.2.7", "Ascend910B3", [], "ascend910b3-a"),
    ],
)
def test_a_name_says_what_the_device_is_and_is_free(host, model, taken, name):
    entry = Device(transport="ssh", host=host) if host else Device(transport="adb", serial="1")
    assert suggest_name(Found(entry, DeviceFacts(platform="any", model=model)), taken) == name
