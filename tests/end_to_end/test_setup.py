"""A job's files, set-up, tear-down and collected files, on every transport."""

import hashlib
import re
import signal
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from farm.api import UserError
from farm.lab.fleet import Fleet
from tests.jobs import codes, eventually
from tests.web.serving import client_of

# Its notes lie outside the attempt's folder, but what it needs to restore lies inside.
CLOCKS = """#!/bin/sh
case $1 in
pin) echo was-$2 >saved; echo "pin $2" >>$BOOK ;;
restore) echo "restore $(cat saved)" >>$BOOK ;;
esac
"""
ENGINE = """#!/bin/sh
echo "run $3" >>$BOOK
[ $3 != hang ] || sleep 600
[ $3 != fail ] || exit 3
mkdir -p out/deep; cat "$4" >"out/deep/a b.etdp"; echo "$LANES" >lanes.csv
echo "decode: 1$LANES"
"""
VOCABULARY = bytes(range(256)) * 1000
everywhere = pytest.mark.parametrize("device", ["local", "adb", "ssh"], indirect=True)


@dataclass
class Device:
    bench: object
    book: str
    book_from_here: Path
    handle: object = None

    def job(self, point="go", name="first", **keys):
        (self.bench.folder / "clocks it's.sh").write_text(CLOCKS)
        (self.bench.folder / "clocks it's.sh").chmod(0o755)
        (self.bench.folder / "tokenizer.bin").write_bytes(VOCABULARY)
        env = {"BOOK": self.book, **keys.pop("env", {})}
        usual = {
            "files": {"vocabulary": "tokenizer.bin", "clocks": "clocks it's.sh"},
            "setup": [f"{{clocks}} pin {name}"],
            "teardown": ['sh "{clocks}" restore'],
            "benchmark": {"point": point, "env": env, "args": ["{vocabulary}"]},
        }
        return self.bench.job(engine=ENGINE, file=f"{name}.yaml", **usual | keys)

    def notes(self):
        return self.book_from_here.read_text().splitlines() if self.book_from_here.exists() else []


@pytest.fixture
def device(request, workbench):
    kind = getattr(request, "param", "local")
    if kind == "local":
        workbench.inventory.write_text(
            f"devices: {{here: {{transport: local, folder: {workbench.folder}/a b}}}}"
        )
        return Device(workbench, str(workbench.folder / "book"), workbench.folder / "book")
    lab = request.getfixturevalue("lab")
    handle = lab.add_phone("phone", "no_sensors") if kind == "adb" else lab.add_server("server", npus=1)
    workbench.use(lab)
    if kind == "adb":
        return Device(workbench, "/data/local/tmp/book", handle.data / "local/tmp/book", handle)
    return Device(workbench, str(handle.home / "book"), handle.home / "book", handle)


@everywhere
def test_each_point_is_set_up_run_torn_down_and_collected(device, workbench):
    results = workbench.run(device.job(env={"LANES": [2, 4]}, collect=["**/*.etdp", "lanes.csv", "*.absent"]))
    assert [(each.verdict, each.params["LANES"], each.value("decode_tps")) for each in results] == [
        ("ok", 2, 12),
        ("ok", 4, 14),
    ]
    assert device.notes() == ["pin first", "run go", "restore was-first"] * 2
    assert "collect-missing" in codes(results[1])
    workbench.cli("pull", results[1].task, "-o", "got")
    assert (workbench.folder / "got/out/deep/a b.etdp").read_bytes() == VOCABULARY
    assert (workbench.folder / "got/lanes.csv").read_text() == "4\n"


@everywhere
def test_it_is_torn_down_after_a_failure_a_timeout_and_a_cancel(device, workbench):
    failed, timed_out = workbench.run(device.job(["fail", "hang"], timeout="2s"))
    assert (failed.verdict, "timeout" in codes(timed_out)) == ("failed", True)
    submit = workbench.start("submit", device.job("hang"))
    eventually(lambda: device.notes().count("run hang") == 2)
    workbench.farm.cancel("last")
    submit.communicate()
    assert workbench.farm.run("last").verdicts == {"cancelled": 1}
    # The lab's npu-smi may still list the set-up's script. That attempt is then torn down, and begun again.
    steps = " ".join(note.split()[0] for note in device.notes())
    assert re.fullmatch("((pin restore )*pin run restore ?){3}", steps)
    assert {note for note in device.notes() if "restore" in note} == {"restore was-first"}


@everywhere
def test_the_next_attempt_tears_down_for_a_worker_that_was_killed(device, workbench):
    submit = workbench.start("submit", device.job("hang"))
    eventually(lambda: "run hang" in device.notes())
    submit.kill()
    submit.communicate()
    # The next job has no tear-down of its own, and must not find the first one's files.
    [result] = workbench.run(device.job(name="second", setup=["[ ! -e saved ]"], teardown=[]))
    assert result.verdict == "ok"
    assert device.notes() == ["pin first", "run hang", "restore was-first", "run go"]
    workbench.run(device.job(name="third", setup=[], teardown=[]))
    assert device.notes()[4:] == ["run go"]


@pytest.mark.parametrize("device", ["ssh"], indirect=True)
def test_the_retry_tears_down_for_an_attempt_whose_link_dropped(device, workbench):
    submit = workbench.start(
        "submit",
        device.job(
            setup=["{clocks} pin $(wc -l <$BOOK || echo 0)", "[ $(wc -l <$BOOK) -gt 1 ] || sleep 600"]
        ),
    )
    eventually(device.notes)
    device.handle.drop_connections()
    submit.communicate()
    assert submit.returncode == 0
    assert device.notes() == ["pin 0", "restore was-0", "pin 2", "run go", "restore was-2"]


def test_a_failed_setup_fails_the_task_and_is_torn_down(device, workbench):
    [result] = workbench.run(
        device.job(setup=["{clocks} pin a", "echo no root >&2; exit 7", "{clocks} pin b"])
    )
    assert (result.verdict, result.attempts, device.notes()) == ("failed", 1, ["pin a", "restore was-a"])
    assert result.findings[0].message.endswith("setup 2 exited with status 7.\nno root")
    assert "no root" in workbench.cli("logs", result.task).stdout


def test_a_failed_teardown_is_a_finding_and_shows_in_status_until_it_is_put_right(device, workbench):
    broken = device.job(teardown=["echo stuck >&2; false", "{clocks} restore"])
    [result] = workbench.run(broken)
    assert (result.verdict, "teardown-failed" in codes(result)) == ("ok", True)
    assert device.notes()[-1] == "restore was-first"
    workbench.run(device.job(name="mended"))
    [problem] = workbench.json("status", status=1)["problems"]
    assert "here: a teardown failed in a1" in problem
    assert "stuck" in problem
    workbench.cli("inventory", "enable", "here")
    workbench.cli("status")


@pytest.mark.parametrize("device", ["ssh"], indirect=True)
def test_a_server_whose_npu_breaks_is_still_torn_down(device, workbench):
    wait = "until [ -e $BOOK.go ]; do sleep 0.1; done"
    submit = workbench.start("submit", device.job(setup=["{clocks} pin a", wait], wait_for_device="1s"))
    eventually(device.notes)
    device.handle.set_health(0, "Critical")
    Path(f"{device.book}.go").touch()
    submit.communicate()
    assert device.notes() == ["pin a", "restore was-a"]


def test_ctrl_c_waits_for_a_slow_teardown(device, workbench):
    submit = workbench.start("submit", device.job("hang", teardown=["sleep 11; {clocks} restore"]))
    eventually(lambda: "run hang" in device.notes())
    submit.send_signal(signal.SIGINT)
    submit.communicate()
    assert (submit.returncode, device.notes()[-1]) == (130, "restore was-first")


def test_a_program_in_an_archive_can_be_run(device, workbench):
    (workbench.folder / "clocks.sh").write_text(CLOCKS)
    with tarfile.open(workbench.folder / "kit.tgz", "w:gz") as archive:
        archive.add(workbench.folder / "clocks.sh", "clocks.sh")
    files = {"kit": "kit.tgz", "vocabulary": "tokenizer.bin"}
    [result] = workbench.run(device.job(files=files, setup=["{kit}/clocks.sh pin a"], teardown=[]))
    assert (result.verdict, device.notes()[0]) == ("ok", "pin a")


@pytest.mark.parametrize("device", ["adb"], indirect=True)
def test_a_measurement_stands_if_the_device_is_lost_before_its_files_are_collected(device, workbench):
    submit = workbench.start("submit", device.job(teardown=["echo down >>$BOOK; sleep 600"], collect="out"))
    eventually(lambda: "down" in device.notes())
    device.handle.unplug()
    submit.communicate()
    [result] = workbench.farm.results("last")
    assert (result.verdict, codes(result) >= {"teardown-pending", "collect-refused"}) == ("ok", True)


def test_a_teardown_that_kills_its_own_link_is_given_up(device, workbench):
    # As `reboot` would, it takes the shell that farm talks to with it.
    kill = "echo down >>$BOOK; kill -s KILL -- -$(ps -o sid= -p $$ | tr -d ' ')"
    [first] = workbench.run(device.job(teardown=[kill]))
    assert (first.verdict, "teardown-pending" in codes(first)) == ("ok", True)
    [second] = workbench.run(device.job(name="second", teardown=[]))
    assert (second.verdict, "teardown-failed" in codes(second)) == ("ok", True)
    assert device.notes().count("down") == 3


def test_what_cannot_arrive_whole_or_holds_a_secret_is_refused(device, workbench):
    workbench.set({"API_TOKEN": "it's $(touch x) a secret"})
    make = [
        "dd if=/dev/null of=huge.bin bs=1048576 seek=1025",
        "mkfifo pipe.bin; : >empty.bin; mkdir many; for n in $(seq 201); do : >many/$n; done",
        "printf %s '${API_TOKEN}' >token.bin; printf %s ${API_TOKEN} | sha256sum >>$BOOK",
    ]
    [result] = workbench.run(device.job(setup=make, teardown=[], collect=["*.bin", "many"]))
    assert device.notes()[0].split()[0] == hashlib.sha256(b"it's $(touch x) a secret").hexdigest()
    refused = [each.message for each in result.findings if each.code == "collect-refused"]
    assert (result.verdict, sorted(text.split()[0] for text in refused)) == (
        "ok",
        ["huge.bin", "many", "pipe.bin", "token.bin"],
    )
    pulled = workbench.cli("pull", result.task, status=1)
    assert (pulled.stdout.split(), "1 GiB" in pulled.stderr) == (["t1/empty.bin"], True)
    assert b"a secret" not in workbench.cli("show", "t1").stdout.encode()


def test_the_dashboard_links_collected_files_until_gc_removes_them(device, workbench):
    [result] = workbench.run(device.job(collect="out"))
    client, address = client_of(workbench.farm.database), "api/attempts/a1/files/out/deep/a%20b.etdp"
    assert f'href="../{address}"' in client.get("/tasks/t1").text
    download = client.get(f"/{address}")
    assert (download.content, download.headers["content-disposition"][:10]) == (VOCABULARY, "attachment")
    assert client.get("/api/attempts/a1/files/saved").status_code == 404
    workbench.cli("gc", "--older-than", "0s")
    assert "farm gc" in workbench.cli("pull", result.task, status=2).stderr
    assert client.get(f"/{address}").status_code == 404
    assert not list((workbench.folder / "home").rglob("*.etdp"))


def test_repro_sets_up_and_tears_down(device, workbench):
    twins = {"twin": "twin.bin", "vocabulary": "tokenizer.bin", "clocks": "clocks it's.sh"}
    (workbench.folder / "twin.bin").write_bytes(VOCABULARY)
    workbench.run(device.job("fail", files=twins, setup=["ls {twin} {vocabulary} && {clocks} pin first"]))
    done = subprocess.run(["sh"], input=workbench.cli("repro", "t1").stdout, text=True, capture_output=True)
    assert (done.returncode, device.notes()) == (3, ["pin first", "run fail", "restore was-first"] * 2)


def test_a_fleet_tears_down_for_a_killed_worker_and_shares_what_it_collects(
    device, workbench, postgres, redis_server
):
    workbench.inventory.write_text(workbench.inventory.read_text().replace("local,", "local, worker: rack,"))
    hang_once = ["{clocks} pin a", "[ $(wc -l <$BOOK) -gt 1 ] || sleep 600"]
    with Fleet(workbench.folder, postgres.create_database(), redis_server.url, {"FARM_LEASE": "3s"}) as fleet:
        workbench.set(fleet.env)
        worker = fleet.start("rack")
        fleet.start("scheduler")
        fleet.await_ready()
        workbench.cli("inventory", "sync")
        run = workbench.farm.submit(device.job(setup=hang_once, collect="out"))
        eventually(device.notes)
        worker.kill()
        worker.wait()
        fleet.start("rack")
        assert workbench.farm.wait(run).verdicts == {"ok": 1}
        assert device.notes() == ["pin a", "restore was-a", "pin a", "run go", "restore was-a"]
        workbench.cli("pull", "t1", "-o", "got", FARM_HOME=str(workbench.folder / "laptop"))
    assert (workbench.folder / "got/out/deep/a b.etdp").read_bytes() == VOCABULARY


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"files": {"model": "x"}}, "{model} has a meaning of its own"),
        ({"files": {"a-b": "x"}}, "only letters, digits and _"),
        ({"files": {"point": "tokenizer.bin"}}, "'point' is a parameter too"),
        ({"files": {"words": "absent.bin"}}, "absent.bin"),
        ({"collect": ["../x"]}, "nothing inside the attempt's folder"),
        ({"collect": ["/data/x"]}, "copy it there in 'teardown'"),
        ({"setup": [{"echo a": "b"}]}, "Put quotes around it"),
        ({"env": {"point": [1, 2]}}, "already labels the results"),
        ({"env": {"LANES": []}}, "LANES"),
    ],
)
def test_a_mistake_in_these_keys_names_its_line(device, workbench, keys, message):
    with pytest.raises(UserError, match=rf"first.yaml:\d+: .*{re.escape(message)}"):
        workbench.farm.submit(device.job(**keys))


def test_a_misspelt_file_gets_a_warning_and_other_braces_stay(device, workbench):
    lines = ["echo {clock} {{clocks}} '{print}' >>$BOOK # it's", "test -f '{vocabulary}'"]
    [result] = workbench.run(device.job(setup=lines, teardown=[]))
    assert (result.verdict, device.notes()[0]) == ("ok", "{clock} {clocks} {print}")
    assert any("'clock' looks like a slip for 'clocks'" in note for note in workbench.notes)
