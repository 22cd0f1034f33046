import os
import re
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import adbutils
import pytest

from farm.lab import PROFILES, Lab, LabUnavailable
from farm.lab.machine import Process
from farm.lab.thermal import Thermal
from tests.lab.fixtures import skip_where_unavailable
from tests.real import ROOT

CAP = "cat /sys/devices/system/cpu/cpufreq/policy6/scaling_max_freq"
ENGINE = "/data/local/tmp/engine"


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)


def write_engine(path, body="sleep 600; exit"):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def start(device, command):
    """Runs a command in the background, and returns its pid."""
    return int(device.shell(f"{command} >/dev/null 2>&1 </dev/null & echo $!"))


def serials(lab):
    return [device.serial for device in adbutils.AdbClient(port=lab.adb_port).list()]


def caps_during(thermal, seconds, load):
    caps = []
    for _ in range(round(seconds * 10)):
        thermal.advance(0.1, load, engine_running=bool(load))
        caps.append(thermal.cap)
    return caps


def test_a_steady_phone_warms_but_never_caps():
    thermal = Thermal(PROFILES["steady"].physics)
    assert set(caps_during(thermal, 600, load=1)) == {1}
    assert thermal.chip == pytest.approx(42)


def test_a_flagship_runs_clean_from_rest_and_caps_back_to_back():
    thermal = Thermal(PROFILES["flagship"].physics)
    assert min(caps_during(thermal, 4, load=1)) == 1
    caps_during(thermal, 0.2, load=0)
    assert min(caps_during(thermal, 4, load=1)) < 1
    caps_during(thermal, 10, load=0)
    assert min(caps_during(thermal, 4, load=1)) == 1


def test_a_phone_that_never_cools_stays_capped_at_rest():
    assert set(caps_during(Thermal(PROFILES["never_cools"].physics), 600, load=0)) == {0.5}


def test_a_phone_that_caps_from_cold_does_so_within_a_second_and_recovers():
    thermal = Thermal(PROFILES["caps_from_cold"].physics)
    assert caps_during(thermal, 1, load=1)[-1] == 0.5
    assert caps_during(thermal, 1, load=0)[-1] == 1


def test_a_surge_skips_brief_loads_and_strikes_once():
    thermal = Thermal(PROFILES["steady"].physics)
    thermal.surge_in_next_load(after=0.5)
    lowest = []
    for seconds in (0.3, 2, 2):
        lowest.append(min(caps_during(thermal, seconds, load=1)))
        caps_during(thermal, 3, load=0)
    assert lowest == [1, 0.5, 1]


@pytest.mark.parametrize(
    ("name", "executable", "command", "expected"),
    [
        ("llama-bench", "/data/local/tmp/llama-bench", "./llama-bench -m x", True),
        ("llama-bench", "/data/local/tmp/llama-bench", "./llama-bench --help", False),
        ("a-long-named-en", "/system/bin/sh", "/bin/sh ./a-long-named-engine", True),
        ("llm_bench", "/usr/bin/python3.11", "/lab/python ./llm_bench", True),
        ("sh", "/system/bin/sh", "sh /data/local/tmp/farm/sampler.sh", False),
        ("sh", "/system/bin/sh", "/bin/sh -c ./llama-bench", False),
        ("dumpsys", "/system/bin/sh", "/system/bin/sh /system/bin/dumpsys battery", False),
        ("npu-smi", "/usr/bin/dash", "/bin/sh /tmp/lab/bin/npu-smi info", False),
        ("sleep", "/system/bin/toybox", "sleep 1", False),
    ],
)
def test_engines_are_told_from_samplers_and_probes(name, executable, command, expected):
    assert Process(9, name, executable, tuple(command.split()), 0).is_engine is expected


def test_phones_are_separate_unrooted_androids(lab):
    first, second = lab.add_phone("a"), lab.add_phone("b", model="Other")
    assert "MIRBSD KSH" in first.shell("echo $KSH_VERSION")
    assert first.shell("id -u; getprop ro.farm.simulated; getprop ro.soc.model") == "2000\n1\nSM8750"
    assert first.shell("getprop ro.serialno") != second.shell("getprop ro.serialno")
    assert "[ro.product.model]: [Other]" in second.shell("getprop")
    assert "Read-only" in first.shell("touch /system/bin/new")

    adbutils.AdbClient(port=lab.adb_port).device(first.serial).sync.push(b"hello", "/data/local/tmp/note")
    assert (first.data / "local/tmp/note").read_text() == "hello"
    assert second.shell("ls /data/local/tmp") == ""

    start(first, "sleep 600")
    wait_until(lambda: first.processes() == ["sleep 600"])
    assert "sleep" in first.shell("ps -A")
    assert "sleep" not in second.shell("ps -A")


def test_adbd_cannot_be_reached_around_the_adb_server(lab):
    phone = lab.add_phone("a")
    port = int(phone.shell("echo $ADBD_PORT"))
    assert f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text()
    assert phone.shell("readlink /proc/self/ns/net") != str(Path("/proc/self/ns/net").readlink())
    opening_vsock = "/lab/python -c 'import socket; socket.socket(socket.AF_VSOCK)'"
    assert "Address family not supported" in phone.shell(opening_vsock)


def test_a_pulled_cable_cuts_commands_and_spares_the_phone(lab):
    phone = lab.add_phone("a")
    client = adbutils.AdbClient(port=lab.adb_port)
    start(phone, "sleep 600")
    with client.device(phone.serial).shell("sleep 500", stream=True) as stream:
        wait_until(lambda: "sleep 500" in phone.processes())
        phone.unplug()
        assert stream.read_until_close() == ""
    client.connect(phone.serial)
    assert serials(lab) == []
    assert "sleep 600" in phone.processes()
    phone.plug()
    assert phone.shell("echo back") == "back"


def test_a_reboot_ends_processes_and_keeps_data(lab):
    phone = lab.add_phone("a", data_size=1 << 20)
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    before = phone.shell(boot_id)
    phone.shell("echo kept >/data/local/tmp/note")
    start(phone, "sleep 600")
    phone.reboot()
    assert phone.processes() == []
    assert phone.shell(boot_id) != before
    assert (phone.data / "local/tmp/note").read_text() == "kept\n"


def test_a_phone_can_reboot_itself(lab):
    phone = lab.add_phone("a")
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    before = phone.shell(boot_id)

    def rebooted():
        try:
            return phone.shell(boot_id) not in ("", before)
        except (adbutils.AdbError, EOFError):
            return False

    start(phone, "sh -c 'sleep 0.5; reboot'")
    wait_until(rebooted)


def test_a_small_data_partition_fills_up(lab):
    phone = lab.add_phone("a", data_size=1 << 20)
    assert phone.shell("df -k /data").splitlines()[-1].split()[1] == "1024"
    assert "No space left" in phone.shell("head -c 2000000 /dev/zero >/data/local/tmp/big")


def test_heat_caps_the_clock_and_stops_and_starts_the_engine(lab):
    phone = lab.add_phone("a")
    write_engine(phone.data / "local/tmp/engine")
    phone.throttle_next_load(after=0)
    assert phone.shell(CAP) == "4320000"
    pid = start(phone, ENGINE)
    wait_until(lambda: phone.shell(CAP) == "2160000")
    wait_until(lambda: "Thermal Status: 2" in phone.shell("dumpsys thermalservice"))
    for state in "TST":
        wait_until(lambda state=state: f") {state} " in phone.shell(f"cat /proc/{pid}/stat"))
    phone.shell(f"kill -9 {pid}")
    wait_until(lambda: phone.shell(CAP) == "4320000")


def test_a_slowed_engine_keeps_its_exit_status(lab):
    phone = lab.add_phone("a")
    write_engine(phone.data / "local/tmp/engine", "sleep 0.3; exit 7")
    phone.heat(hold=True)
    launches = (ENGINE, f"timeout 60 {ENGINE}", f"{ENGINE} & wait $!")
    assert phone.shell("".join(f"{launch}; echo $?; " for launch in launches)) == "7\n7\n7"


def test_a_busy_shell_heats_the_phone_too(lab):
    phone = lab.add_phone("a", "caps_from_cold")
    start(phone, "sh -c 'while :; do :; done'")
    wait_until(lambda: phone.shell("cat /lab/speed") != "1.00")


def test_odd_phones_have_odd_sensors(lab):
    zones = "cd /sys/class/thermal && for z in *; do echo $(<$z/type)=$(cat $z/temp 2>/dev/null); done"
    blind = lab.add_phone("blind", "no_sensors")
    assert "Permission denied" in blind.shell(zones)
    assert "Permission denied" in blind.shell(CAP)
    assert blind.shell("dumpsys thermalservice; echo $?") == "0\nCan't find service: thermalservice"
    assert lab.add_phone("vendor", "vendor_cap").shell(CAP) == "3369600"

    expected = {
        "steady": {"cpu-hw-trip-0=105000", "pm8550_tz=37000", "socd=22", "mmw0=", "cpu-1-0-0=90000"},
        "mediatek": {"cpu_big1=34000", "soc_max=90000", "ap_ntc=45000"},
        "old_qualcomm": {"tsens_tz_sensor1=900"},
        "older_qualcomm": {"tsens_tz_sensor1=90"},
    }
    for profile, readings in expected.items():
        phone = lab.add_phone(profile, profile)
        phone.heat(chip=90, body=45, hold=True)
        assert readings <= set(phone.shell(zones).split())
    assert "Thermal Status: 0" in phone.shell("dumpsys thermalservice")


def test_a_profile_can_be_changed(lab):
    steady = PROFILES["steady"]
    phone = lab.add_phone("a", replace(steady, physics=replace(steady.physics, ambient=20)))
    phone.set_battery(9)
    assert {"  level: 9", "  temperature: 200"} <= set(phone.shell("dumpsys battery").splitlines())


def test_the_screen_and_settings_remember(lab):
    phone = lab.add_phone("a")
    assert "mWakefulness=Dozing" in phone.shell("dumpsys power")
    assert "mWakefulness=Awake" in phone.shell("input keyevent KEYCODE_WAKEUP; dumpsys power")
    assert phone.shell("svc power stayon usb; settings get global stay_on_while_plugged_in") == "2"
    assert "Battery Saver is currently: ON" in phone.shell("cmd power set-mode 1; dumpsys power")
    assert phone.shell("settings get global unheard_of") == "null"


def test_logcat_filters_by_time_tag_priority_pid_and_buffer(lab):
    phone = lab.add_phone("a")
    phone.shell("log -t MNN early; sleep 0.01")
    epoch, clock = phone.shell("date '+%s.%N|%m-%d %H:%M:%S.%N'").split("|")
    pid = phone.shell("log -p e -t MNN 'late: * $x'; echo $$")
    phone.shell("log -p d -t Other noise")

    def messages(options):
        return phone.shell(f"logcat -d -v raw {options}").splitlines()

    assert messages("") == ["early", "late: * $x", "noise"]
    assert messages(f"-T {epoch}") == messages(f"-T '{clock[:18]}'") == ["late: * $x", "noise"]
    assert messages("-s MNN") == ["early", "late: * $x"]
    assert messages("'*:W'") == messages(f"--pid={pid}") == messages("MNN:E '*:S'") == ["late: * $x"]
    assert messages("-t 1") == ["noise"]
    assert messages("-b crash") == []


def npu_clock(server, card):
    return int(re.search(r"curFreq\(MHZ\) +: (\d+)", server.shell(f"npu-smi info -t common -i {card}"))[1])


def test_an_npu_idles_low_throttles_once_and_then_holds_its_rated_clock(lab):
    server = lab.add_server("atlas")
    write_engine(server.home / "engine")
    assert re.search(r"\t5 +0 +1 +Ascend 910B3", server.shell("npu-smi info -m"))
    server.throttle_next_load(1, after=0)
    pid = start(server, "ASCEND_RT_VISIBLE_DEVICES=1 ./engine")
    wait_until(lambda: npu_clock(server, 5) == 1080)
    assert npu_clock(server, 3) == 800
    assert re.search(rf"\| 5 +0 +\| {pid} +\| engine ", server.shell("npu-smi info"))
    server.shell(f"kill -9 {pid}")
    wait_until(lambda: npu_clock(server, 5) == 800)
    start(server, "ASCEND_RT_VISIBLE_DEVICES=1 ./engine")
    wait_until(lambda: npu_clock(server, 5) == 1800)


def test_a_server_has_a_toolkit_a_mark_and_strangers(lab):
    server = lab.add_server("atlas")
    toolkit = ". Ascend/ascend-toolkit/set_env.sh && ls .farm-simulated && ls $ASCEND_HOME_PATH/version.cfg"
    assert server.shell(toolkit) == f".farm-simulated\n{server.home}/Ascend/ascend-toolkit/latest/version.cfg"
    server.occupy(0)
    assert re.findall(r"No running processes found in NPU (\d)", server.shell("npu-smi info")) == ["5"]
    assert server.shell("npu-smi info -t common -i 0; echo $?").endswith("215")


def test_a_server_is_its_own_jump_host_and_drops_connections(lab):
    server = lab.add_server("atlas")
    ssh, *options = server.ssh_command()
    jump = f"-oProxyCommand={ssh} -W %h:%p {' '.join(options)}"
    with subprocess.Popen([ssh, jump, *options, "sleep 600"], stderr=subprocess.DEVNULL) as session:
        wait_until(lambda: "sleep 600" in server.processes())
        server.drop_connections()
    assert session.returncode == 255
    assert server.shell("id -un") == "bench"


def test_two_labs_do_not_see_each_other(lab):
    with Lab() as other:
        here, there = lab.add_phone("a"), other.add_phone("a")
        assert (serials(lab), serials(other)) == ([here.serial], [there.serial])
    assert not other.root.exists()


@pytest.mark.usefixtures("lab_tools", "redis_server")
def test_everything_ends_when_its_owner_is_killed():
    script = """
import sys
from farm.lab import Lab
from farm.lab.services import Redis
with Lab() as lab, Redis() as redis:
    namespace = lab.add_phone("a").shell("sleep 600 >/dev/null 2>&1 & readlink /proc/self/ns/net")
    print(lab.root, namespace, redis.port, redis.folder, flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, text=True, **pipes) as owner:
        root, namespace, port, folder = owner.stdout.readline().split()
        # Held open, so that the kernel gives the namespace's number to no other lab.
        with Path(f"/proc/{next(iter(members(namespace)))}/ns/net").open():
            owner.kill()
            wait_until(lambda: not members(namespace))
    wait_until(lambda: not listens(int(port)) and not Path(folder).exists())
    assert not Path(root).exists()


def members(namespace):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        try:
            if str(Path(f"/proc/{pid}/ns/net").readlink()) == namespace:
                found.append(pid)
        except OSError:
            continue
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_a_missing_lab_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with (
        pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="no namespaces") as raised,
        skip_where_unavailable(),
    ):
        raise LabUnavailable("no namespaces")
    assert raised.type is outcome.Exception


def test_redis_forgets_on_flush_and_on_restart(redis_server):
    import redis

    for forget in (redis_server.flush, redis_server.restart):
        with redis.Redis.from_url(redis_server.url) as client:
            assert client.incr("lab-counter") == 1
        forget()
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.get("lab-counter") is None


def test_postgres_keeps_separate_databases_through_a_restart(postgres):
    import psycopg

    first, second = postgres.create_database(), postgres.create_database()
    with psycopg.connect(first) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7 AS number")
    postgres.stop()
    assert not listens(postgres.port)
    postgres.start()
    with psycopg.connect(first) as connection:
        assert connection.execute("SELECT number FROM kept").fetchall() == [(7,)]
    with psycopg.connect(second) as connection:
        assert connection.execute("SELECT to_regclass('kept')").fetchall() == [(None,)]
