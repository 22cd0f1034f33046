"""Links that carry nothing, and do not close."""

import os
import threading
from contextlib import closing

import pytest

from farm.model.errors import DeviceError
from tests.transports.targets import eventually, remote
from workers.transports.copy_watch import watch_copy
from workers.transports.protocol import ConnectionLostError, never


@pytest.fixture
def transport(target, monkeypatch):
    monkeypatch.setattr("workers.transports.protocol._LEAST_PATIENCE", 1)
    monkeypatch.setenv("FARM_LEASE", "1s")
    with closing(target.connect()) as connected:
        eventually(lambda: answers(connected))
        yield connected
        target.handle.speak_again()


def answers(transport):
    try:
        return transport.run("echo here").stdout == b"here\n"
    except DeviceError:
        return False


@remote
def test_a_quiet_script_lives_until_its_link_falls_silent(transport, target):
    def silence_once_it_sleeps():
        if target.sleepers():
            target.handle.go_silent()
        return False

    with pytest.raises(ConnectionLostError, match="no answer for 1 s") as lost:
        transport.run(f"sleep 1.3; echo begun; {target.sleep}", timeout=600, stop=silence_once_it_sleeps)
    assert lost.value.partial.seconds > 1.3
    target.handle.speak_again()
    eventually(lambda: not target.sleepers())
    eventually(lambda: answers(transport))


@remote
def test_no_command_starts_on_a_silent_link(transport, target):
    target.handle.go_silent()
    with pytest.raises(DeviceError, match="no answer for 1 s"):
        transport.run(":", timeout=600)


@remote
def test_a_copy_fails_when_its_link_falls_silent(transport, target, tmp_path):
    transport.silence_limit = 1
    (model := tmp_path / "model").touch()
    os.truncate(model, 64 << 20)
    with pytest.raises(DeviceError, match="during a copy: it gave no answer"):
        transport.push([(model, f"{target.folder}/model")], stop=target.handle.go_silent)


@pytest.mark.parametrize("target", ["ssh"], indirect=True)
def test_a_copy_may_stand_still_on_a_device_that_answers(transport, target):
    cut = threading.Event()
    with watch_copy(transport, 1, never, cut.set):
        assert not cut.wait(1.4)
