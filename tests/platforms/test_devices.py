import os
import queue
import time
from contextlib import ExitStack, closing

import pytest

from farm.lab.profiles import PROFILES
from farm.model.device import Device
from farm.model.errors import DeviceError, UserError
from workers.platforms.protocol import find_platform
from workers.transports.protocol import connect

MAIN = ["main"]
STAY_ON = "settings get global stay_on_while_plugged_in"


@pytest.fixture
def attach():
    with ExitStack() as stack:

        def attach(entry, **more):
            device = Device(**entry | more)
            transport = stack.enter_context(closing(connect(device)))
            return find_platform(device.platform_name)(device, transport), transport

        yield attach


def first_sample(platform, slots, pid_file="/no/such/file"):
    samples = queue.Queue()
    with platform.watch(slots, pid_file, samples.put):
        return samples.get(timeout=30)


def test_this_computer_is_identified_and_an_engines_peak_is_read(attach, tmp_path):
    folder = tmp_path / "a b'$(c)模型"
    linux, _ = attach({"transport": "local"}, folder=str(folder))
    facts = linux.identify()
    assert (facts.folder, facts.arch, facts.simulated) == (str(folder), os.uname().machine, False)
    (folder / "pid").write_text(str(os.getpid()))
    assert first_sample(linux, MAIN, str(folder / "pid")).engine_peak_bytes > 10 << 20


def test_a_folder_that_cannot_be_made_is_the_users_error(attach, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="Set 'folder'"):
        attach({"transport": "local"}, folder=str(tmp_path / "file" / "farm"))[0].identify()


@pytest.mark.parametrize("profile", PROFILES)
def test_read_and_watch_agree_on_every_kind_of_phone(lab, attach, profile):
    phone = lab.add_phone("phone", profile)
    phone.heat(31, 29, hold=True)
    android, _ = attach(phone.inventory_entry())
    reading, sample = android.read(MAIN), first_sample(android, MAIN)
    assert (reading.chip_c, reading.battery_percent) == (None if profile == "no_sensors" else 31, 85)
    assert bool(reading.caps) == (profile != "no_sensors")
    assert (sample.chip_c, sample.skin_c, sample.caps) == (reading.chip_c, reading.skin_c, reading.caps)


def test_a_phone_is_identified_and_its_screen_restored_after_a_crash(lab, attach):
    phone = lab.add_phone("phone")
    first, second, third = (attach(phone.inventory_entry())[0] for _ in range(3))
    facts = first.identify()
    assert (facts.soc, facts.cores, facts.folder, facts.simulated) == (
        "SM8750",
        8,
        "/data/local/tmp/farm",
        True,
    )
    assert facts.glibc
    first.prepare()
    second.prepare()
    assert phone.shell(STAY_ON) == "15"
    third.restore()
    assert phone.shell(STAY_ON) == "0"
    first.read(MAIN)
    first.prepare()
    assert phone.shell(STAY_ON) == "15"


def test_a_phones_log_starts_at_the_attempt_and_its_engine_dies_first(lab, attach):
    phone = lab.add_phone("phone")
    android, transport = attach(phone.inventory_entry())
    phone.shell("echo '01-01 00:00:00.000 1 1 I old: earlier' >>/lab/log/main")
    since = time.time()
    phone.shell("log during")
    log = android.system_log(since)
    assert b"during" in log
    assert b"earlier" not in log
    assert transport.run(android.preamble(MAIN) + "cat /proc/self/oom_score_adj").stdout == b"1000\n"


def test_a_pulled_cable_ends_the_watch_quietly_and_a_reboot_is_waited_for(lab, attach):
    phone = lab.add_phone("phone")
    android, _ = attach(phone.inventory_entry())
    before, samples = android.boot_id(), queue.Queue()
    with android.watch(MAIN, "/no/such/file", samples.put):
        samples.get(timeout=30)
        phone.unplug()
        with pytest.raises(DeviceError):
            android.read(MAIN)
    phone.plug()
    android.recover(reboot=True)
    assert android.boot_id() not in (before, None)


def test_a_servers_npus_are_slots_with_their_own_readings(lab, attach):
    server = lab.add_server("atlas")
    server.occupy(1)
    ascend, transport = attach(server.inventory_entry())
    facts = ascend.identify()
    assert (facts.model, facts.slots, facts.simulated) == ("Ascend910B3", ("npu0", "npu1"), True)
    assert facts.driver == "24.1.rc2, CANN 8.1.RC1"
    assert (ascend.read(["npu0"]).strangers, len(ascend.read(["npu1"]).strangers)) == ((), 1)
    (clock,) = first_sample(ascend, ["npu0"]).clocks
    assert (clock.name, clock.top_mhz, clock.current_mhz, clock.load) == ("npu0", 1800, 800, 0)
    script = ascend.preamble(["npu1", "npu0"]) + "printenv ASCEND_RT_VISIBLE_DEVICES ASCEND_HOME_PATH"
    assert transport.run(script).stdout.decode() == f"0,1\n{server.home}/Ascend/ascend-toolkit/latest\n"
    for mistake, message in [({"npus": [0, 5]}, r"lists \[5\]"), ({"cann_env": "~/no.sh"}, "cann_env")]:
        with pytest.raises(UserError, match=message):
            attach(server.inventory_entry(), **mistake)[0].identify()


def test_a_phone_without_androids_commands_gives_missing_values(attach, tmp_path):
    android, _ = attach({"transport": "local"}, platform="android", folder=str(tmp_path))
    android.prepare()
    android.restore()
    assert (android.identify().soc, android.read(MAIN).status, android.read(MAIN).power_saver) == (None,) * 3
    assert (android.system_log(time.time()), list(tmp_path.iterdir())) == (b"", [])


def test_a_950_server_has_its_ids_strangers_and_faults(lab, attach):
    server = lab.add_server("atlas", npus=3)
    server.set_chips("950PR")
    server.occupy(1)
    server.set_health(2, "Critical")
    server.heat(0, 58, hold=True)
    ascend, _ = attach(server.inventory_entry())
    facts = ascend.identify()
    assert (facts.soc, facts.slots) == ("Ascend950PR", ("npu0", "npu1", "npu2"))
    free, taken, broken = (ascend.read([slot]) for slot in facts.slots)
    assert (free.chip_c, free.strangers, free.fault) == (58, (), None)
    assert taken.strangers == ("python3 (pid 48214) on npu1",)
    assert broken.fault == "npu2 reports its health as Critical"
    assert ascend.preamble(["npu1"]).endswith("ASCEND_RT_VISIBLE_DEVICES=1\n")
