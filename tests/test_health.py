"""Devices that are down: what is tried, and their way back."""

import shlex
from contextlib import closing

import pytest

from farm.artifacts.cache import Cache
from farm.model.device import Device
from farm.store import devices
from tests.jobs import eventually
from tests.scheduler.stage import Stage
from workers.devices.connection import ConnectionPool
from workers.devices.health import Health, quarantine_seconds

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


@pytest.fixture
def ward(tmp_path):
    stage, links = Stage(f"sqlite:///{tmp_path}/farm.db"), ConnectionPool(Cache(tmp_path / "cache"))
    with closing(stage.database):
        yield Ward(stage, Health(stage.database, links))
        links.close_idle(0)


class Ward:
    def __init__(self, stage, health):
        self.stage, self.health = stage, health

    def quarantine(self, phone, **allowed):
        self.stage.change(devices.register, "phone", Device(**phone.inventory_entry(), **allowed))
        for _ in range(3):
            self.stage.change(devices.count_loss, "phone")
        self.stage.change(devices.set_health, "phone", "quarantined", "lost 3 attempts in a row")

    def tend(self):
        """A second passes. Returns the device's health."""
        self.stage.now += 1
        self.health.tend(self.stage.device("phone"), self.stage.now)
        return self.stage.device("phone").health


def test_a_healthy_device_returns_by_itself_once_it_has_served_its_time(lab, ward):
    phone = lab.add_phone("phone")
    before, began = phone.shell(BOOT_ID), ward.stage.now
    ward.quarantine(phone)
    eventually(lambda: ward.tend() == "online")
    assert ward.stage.now - began >= quarantine_seconds(3)
    assert phone.shell(BOOT_ID) == before


def test_a_phone_is_rebooted_where_the_inventory_allows(lab, ward):
    phone = lab.add_phone("phone")
    before = phone.shell(BOOT_ID)
    ward.quarantine(phone, reboot=True)
    eventually(lambda: ward.tend() == "online")
    assert phone.shell(BOOT_ID) != before


def test_a_phone_that_cannot_be_reached_is_power_cycled_once(lab, ward, tmp_path):
    phone, switch = lab.add_phone("phone"), tmp_path / "switch"
    phone.unplug()
    ward.quarantine(phone, reboot=True, power_cycle=f"echo cycled >>{shlex.quote(str(switch))}")
    eventually(lambda: ward.tend() == "quarantined" and switch.exists())
    phone.plug()
    eventually(lambda: ward.tend() == "online")
    assert switch.read_text() == "cycled\n"
