"""`farm lab` as a user meets it."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.jobs import FARM, eventually

pytestmark = pytest.mark.usefixtures("lab_tools")


def left_behind(folder):
    """Files in the lab's temporary folder, and processes whose command line or environment names it."""
    found = list(folder.iterdir())
    for process in Path("/proc").iterdir():
        try:
            if bytes(folder) in (process / "cmdline").read_bytes() + (process / "environ").read_bytes():
                found.append((process / "cmdline").read_bytes())
        except OSError:
            continue
    return found


@pytest.fixture
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


def test_a_command_gets_the_devices_and_the_streams_and_gives_its_status(workbench, scratch):
    script = 'sleep 600 & cat - "$FARM_INVENTORY"; echo "attached: $(adb devices | grep -cw device)"; exit 3'
    command, env = [*FARM, "lab", "--", "sh", "-c", script], os.environ | {"TMPDIR": str(scratch)}
    done = subprocess.run(command, input="typed: this\n", env=env, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    printed = yaml.safe_load(done.stdout)
    assert (printed["typed"], printed["attached"]) == ("this", 2)
    assert list(printed["devices"]) == ["phone-a", "phone-b", "atlas-1"]
    assert printed["devices"]["phone-a"]["tags"] == ["flagship"]
    assert printed["devices"]["atlas-1"]["npus"] == [0, 1]
    assert left_behind(scratch) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_stopped_command_has_its_devices_while_it_cleans_up(workbench, scratch, number):
    script = "trap 'adb devices | grep -cw device; exit 7' INT TERM; sleep 600 & echo ready; wait"
    command, env = [*FARM, "lab", "--", "sh", "-c", script], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True) as lab:
        assert lab.stdout.readline() == "ready\n"
        lab.send_signal(number)
        assert (lab.stdout.read(), lab.wait()) == ("2\n", 7)
    assert left_behind(scratch) == []


def test_the_shell_outlasts_ctrl_c_and_ends_on_sigterm(workbench, scratch):
    keyboard, terminal = pty.openpty()
    env = os.environ | {"TMPDIR": str(scratch), "SHELL": "/bin/sh"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["setsid", "--ctty", *FARM, "lab"], env=env, **streams) as lab:
        try:
            os.write(keyboard, b"sh -c 'touch begun; exec sleep 600'\n")
            eventually(Path("begun").exists)
            assert b"This is the lab" in os.read(keyboard, 4096)
            os.write(keyboard, b"\x03adb devices | grep -cw device >draft; mv draft attached\n")
            eventually(Path("attached").exists)
        finally:
            lab.terminate()
    os.close(keyboard), os.close(terminal)
    assert (Path("attached").read_text(), lab.returncode) == ("2\n", 128 + signal.SIGHUP)
    assert left_behind(scratch) == []


@pytest.mark.usefixtures("postgres", "redis_server")
def test_a_local_fleet_runs_a_job_on_the_virtual_devices(workbench, scratch):
    submit = ("farm", "submit", workbench.job(), "--device", "phone-b", "--json")
    done = workbench.cli("lab", "--fleet", "--", *submit, TMPDIR=str(scratch))
    [result] = json.loads(done.stdout)["results"]
    assert (result["device"], result["verdict"]) == ("phone-b", "ok")
    assert not (workbench.folder / "home" / "farm.db").exists()
    assert left_behind(scratch) == []


def test_the_fleet_of_the_users_settings_is_out_of_reach(workbench, postgres):
    Path("farm.yaml").write_text(f"database_url: {postgres.create_database()}\n")
    done = workbench.cli("lab", "--", "farm", "runs", FARM_CONFIG="farm.yaml")
    assert "which the lab does not use" in done.stderr
    assert (workbench.folder / "home" / "farm.db").exists()


def test_the_users_webhook_and_adb_server_are_left_alone_and_no_device_stays_listed(workbench):
    own = {"FARM_WEBHOOK_URL": "http://hooks.invalid/x", "ADB_SERVER_SOCKET": "tcp:adb.invalid:5037"}
    script = 'echo "hook=$FARM_WEBHOOK_URL $ADB_SERVER_SOCKET"; farm inventory list >/dev/null'
    assert workbench.cli("lab", "--", "sh", "-c", script, **own).stdout.startswith("hook= tcp:127.0.0.1:")
    assert "idle" not in workbench.cli("status").stdout


@pytest.mark.parametrize(
    ("arguments", "env", "status", "told"),
    [
        (("--", "absent"), {}, 127, "Cannot run absent: No such file"),
        (("--", "true"), {"PATH": "/absent"}, 2, "cannot host the lab: user namespaces are not available"),
        (("--setup", "--", "true"), {}, 2, "--setup runs no command"),
        (("--own-devices",), {}, 2, "needs --fleet"),
    ],
)
def test_what_cannot_run_is_told_on_stderr(workbench, arguments, env, status, told):
    refused = workbench.cli("lab", *arguments, status=status, **env)
    assert (told in refused.stderr, refused.stdout) == (True, "")
