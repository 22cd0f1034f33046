import socket
import socketserver
import threading

import adbutils
import pytest

from farm.model.device import Device
from farm.model.errors import DeviceError, UserError
from workers.transports.adb import AdbTransport
from workers.transports.adb_server import AdbServer, adb_version, attached_phones

USB_PHONES = (
    "ready (2)._adb-tls-connect._tcp\tdevice\n"
    "LOCKED\tunauthorized\n"
    "ASLEEP\toffline\n"
    "BARRED\tno permissions (missing udev rules? user is in the plugdev group)\n"
)


class UsbServer(socketserver.StreamRequestHandler):
    """Stands in for an adb server with USB phones, which the lab cannot have."""

    def handle(self):
        request = self.rfile.read(int(self.rfile.read(4), 16))
        word, text = ("OKAY", USB_PHONES) if request == b"host:devices" else ("FAIL", "unusable")
        self.wfile.write(f"{word}{len(text):04x}{text}".encode())


@pytest.fixture(scope="module")
def usb_server():
    with socketserver.TCPServer(("127.0.0.1", 0), UsbServer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_every_attached_phone_is_listed_with_its_state(usb_server):
    assert [(phone.serial, phone.state, bool(phone.advice)) for phone in attached_phones(usb_server)] == [
        ("ready (2)._adb-tls-connect._tcp", "device", False),
        ("LOCKED", "unauthorized", True),
        ("ASLEEP", "offline", True),
        ("BARRED", "no permissions", True),
    ]


@pytest.mark.parametrize(
    ("serial", "fix"),
    [
        ("LOCKED", "Allow USB debugging"),
        ("ASLEEP", "adb reconnect"),
        ("BARRED", "udev rules"),
        ("ABSENT", r"not attached.*LOCKED.*cable"),
    ],
)
def test_a_phone_that_cannot_be_used_is_explained(usb_server, serial, fix):
    with pytest.raises(DeviceError, match=fix):
        AdbTransport(Device(transport="adb", serial=serial, adb_server=usb_server)).run("true")


@pytest.mark.parametrize(
    ("environment", "address"),
    [
        ({}, ("127.0.0.1", 5037)),
        ({"ANDROID_ADB_SERVER_PORT": "6000"}, ("127.0.0.1", 6000)),
        ({"ANDROID_ADB_SERVER_HOST": "rack-1"}, ("rack-1", 5037)),
        ({"ADB_SERVER_SOCKET": "tcp:10.0.0.2:6000"}, ("10.0.0.2", 6000)),
        ({"ADB_SERVER_SOCKET": "tcp:6000"}, ("127.0.0.1", 6000)),
    ],
)
def test_the_environment_names_the_server(monkeypatch, environment, address):
    monkeypatch.setattr("os.environ", environment)
    server = AdbServer(None)
    assert (server.host, server.port) == address


@pytest.mark.parametrize("address", ["rack:port", "rack:99999", "http://rack:5037"])
def test_a_bad_server_address_is_refused(address):
    with pytest.raises(UserError, match="host:port"):
        AdbServer(address)


def test_a_named_server_that_is_down_is_reported_and_not_started(monkeypatch):
    monkeypatch.setattr("subprocess.run", lambda *_, **__: pytest.fail("adb was started"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(DeviceError, match="cannot reach the adb server"):
            attached_phones(f"127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize(("said", "version"), [("29.0.6-debian", 29), ("35.0.2-12147458", 35), ("new", None)])
def test_the_version_of_adb_is_that_of_its_platform_tools(tmp_path, monkeypatch, said, version):
    (tmp_path / "adb").write_text(
        f"#!/bin/sh\necho Android Debug Bridge version 1.0.41; echo Version {said}\n"
    )
    (tmp_path / "adb").chmod(0o755)
    monkeypatch.setenv("ADBUTILS_ADB_PATH", str(tmp_path / "adb"))
    assert adb_version() == version


def test_a_network_phone_is_connected_when_absent(lab):
    phone = lab.add_phone("phone")
    transport = AdbTransport(Device(**phone.inventory_entry()))
    adbutils.AdbClient("127.0.0.1", lab.adb_port).disconnect(phone.serial)
    assert transport.run("echo hello").stdout == b"hello\n"
    phone.unplug()
    with pytest.raises(DeviceError, match="`adb connect` said"):
        transport.run("true")


def test_a_full_phone_is_named(lab, tmp_path):
    phone = lab.add_phone("phone", data_size=1 << 20)
    (tmp_path / "model").write_bytes(bytes(8 << 20))
    with pytest.raises(DeviceError, match=r"disk of phone .* is full"):
        AdbTransport(Device(**phone.inventory_entry())).push([(tmp_path / "model", "/data/local/tmp/m")])
