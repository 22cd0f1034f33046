"""The command line as a user meets it."""

import contextlib
import json
import os
import pty
import socket
import subprocess
from pathlib import Path

import pytest

from farm.api import FarmError
from farm.cli.options import open_service
from farm.store import schedules
from farm.store.database import open_database
from tests.jobs import FARM, eventually, write_job
from workers.fleet.broker import Broker

ROOT = Path(__file__).parents[2]
AWKWARD = """通义 a,b 'c' "d" $(touch pwned) `id`;*.bin"""
FIXED_FIELDS = {"task", "device", "simulated", "engine", "build", "model", "quantization", "kind", "params"}
FIXED_FIELDS |= {"verdict", "attempts", "metrics", "findings"}


def test_a_run_is_submitted_listed_shown_and_its_log_read(workbench):
    submitted = workbench.cli("submit", workbench.job(tenths=1), "--json")
    printed = json.loads(submitted.stdout)
    [result] = printed["results"]
    assert (printed["schema"], printed["run"], result["verdict"], result["simulated"]) == (
        1,
        "r1",
        "ok",
        False,
    )
    assert result.keys() >= FIXED_FIELDS
    assert result["metrics"]["decode_tps"].items() >= {"mean": 100, "stdev": None, "valid": True}.items()
    assert "here  t1 tiny point=1  running" in submitted.stderr
    assert workbench.json("results", "r1") == printed
    assert "1 ok" in workbench.cli("runs").stdout
    assert "timed-engine" in workbench.cli("show", "t1").stdout
    assert "model: weights" in workbench.cli("logs", "t1").stdout


def test_the_exit_code_follows_the_verdicts_the_job_and_fail_on(workbench):
    crashing = "#!/bin/sh\necho 'std::bad_alloc' >&2; printf '\\033]0;title\\007'; exit 134\n"
    failed = workbench.cli("submit", workbench.job(engine=crashing), status=1)
    assert "failed out-of-memory" in failed.stdout
    assert "\033" not in workbench.cli("logs", "t1").stdout
    workbench.cli("watch", "r1", "--fail-on", "wrong,lost")
    [expected] = workbench.run(workbench.job(engine=crashing, expect=["out-of-memory"]))
    [other] = workbench.run(workbench.job(engine=crashing, expect=["timeout"]))
    assert (expected.fails(), other.fails()) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (("submit", "absent.yaml"), "absent.yaml: cannot be read"),
        (("submit", "job.yaml", "--inventory", "absent.yaml"), "farm init"),
        (("submit", "job.yaml", "--set", "THREADS"), "NAME=VALUE"),
        (("submit", "job.yaml", "--fail-on", "throtled"), "Did you mean 'throttled'"),
        (("submit", ROOT / "jobs/gemma.yaml"), "farm lab"),
        (("show", "t99"), "no task t99"),
        (("gc", "--older-than", "30"), "needs a unit"),
        (("worker",), "FARM_BROKER_URL"),
    ],
)
def test_bad_input_exits_2_with_a_message_and_no_data(workbench, arguments, told):
    workbench.job()
    refused = workbench.cli(*arguments, status=2)
    assert told in refused.stderr
    assert refused.stdout == ""


def test_a_dry_run_shows_tasks_devices_and_commands_and_downloads_nothing(workbench):
    shown = workbench.cli("submit", ROOT / "jobs/smollm.yaml", "--dry-run", "--set", "THREADS=[2,3]").stdout
    assert shown.count("llama-bench") == 8
    assert "smollm2 q4_0 prompt=128 decode=32 threads=3 backend=cpu repeats=3  on here" in shown
    assert workbench.farm.runs() == []
    assert not list((workbench.folder / "home").rglob("*.safetensors"))


def test_a_terminal_gets_live_progress(workbench):
    screen, terminal = pty.openpty()
    child = subprocess.Popen(
        [*FARM, "submit", workbench.job(tenths=10)], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
        while more := file.read(4096):
            shown += more
    assert child.wait() == 0
    assert b"1 to go" in shown
    assert b"decode 100.0 tok/s" in shown


def test_without_a_fleet_a_detached_run_and_a_schedule_go_on_by_themselves(workbench):
    assert workbench.cli("submit", workbench.job(), "--detach").stdout == "r1\n"
    assert "No scheduler is running" in workbench.cli("schedule", "add", "job.yaml").stderr
    later = workbench.job(file="later.yaml", models={"tiny": "absent.bin"})
    assert "absent.bin does not exist" in workbench.cli("schedule", "add", later).stderr
    with workbench.farm.database.write() as tx:
        schedules.set_next(tx, "job", tx.now - 1)
    scheduler = workbench.start("scheduler", afresh=True)
    eventually(lambda: [run.verdicts for run in workbench.farm.runs() if run.ended_at] == [{"ok": 1}] * 2)
    scheduler.terminate()
    scheduler.communicate()
    assert scheduler.returncode == 0
    assert "logs of 2 attempts" in workbench.cli("gc", "--older-than", "0s").stdout


def test_awkward_names_and_paths_work_on_all_three_transports(lab, workbench):
    lab.add_phone("phone")
    lab.add_server("atlas", npus=1)
    here = workbench.inventory.read_text().partition("\n")[2]
    workbench.use(lab)
    workbench.inventory.write_text(workbench.inventory.read_text() + here)
    folder = workbench.folder / AWKWARD
    results = workbench.run(
        write_job(folder, model=AWKWARD, models={AWKWARD: AWKWARD}, benchmark={"point": AWKWARD})
    )
    assert {(each.device, each.model, each.verdict) for each in results} == {
        (device, AWKWARD, "ok") for device in ("here", "phone", "atlas")
    }
    assert all(
        workbench.attempts(each)[0].evidence.steps[0].stdout.startswith(b"model: weights") for each in results
    )
    assert not [*workbench.folder.rglob("pwned"), *lab.root.rglob("pwned")]


def test_doctor_says_what_is_wrong_with_a_device(lab, workbench):
    lab.add_phone("sound")
    lab.add_phone("gone").unplug()
    workbench.use(lab)
    lines = workbench.cli("doctor", status=2).stdout.splitlines()
    assert [line.split()[:2] for line in lines[-2:]] == [["problem", "gone"], ["ok", "sound"]]


def test_the_api_takes_a_run_a_number_and_one_device_as_they_come(workbench):
    job = workbench.job(benchmark={"point": "${POINT}"})
    run = workbench.farm.wait(workbench.farm.submit(job, variables={"POINT": 18}, devices="here"))
    assert [each.params for each in workbench.farm.results(run)] == [{"point": 18}]
    assert len(workbench.json("results", "r1..last", "--model", "T-iny*")["results"]) == 1


def test_a_regression_gate_does_not_pass_when_nothing_was_measured(workbench):
    job = workbench.job(engine="#!/bin/sh\nexit 1\n")
    workbench.run(job)
    workbench.run(job)
    told = workbench.cli("compare", "r1", "r2", "--fail-on", "regression", "--margin", "25%", status=2).stderr
    assert "no speed that can be trusted" in told


@pytest.mark.parametrize("password", ["half@secret", "12/secret", "a?secret", "a#secret", "a:secret"])
def test_no_part_of_an_unescaped_password_is_shown(password):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"{password}@127.0.0.1:{closed.getsockname()[1]}"
        for connect in (
            lambda: open_database(f"postgresql://farm:{address}/farm"),
            lambda: Broker(f"redis://:{address}/0").check(),
        ):
            with pytest.raises(FarmError) as caught:
                connect()
            assert "secret" not in str(caught.value)


def test_a_settings_file_names_the_fleet_that_an_embedded_store_moves_into(workbench, postgres):
    [result] = workbench.run(workbench.job())
    (workbench.folder / "farm.yaml").write_text(f"database_url: {postgres.create_database()}\n")
    assert "Copied 1 run" in workbench.cli("move-store", FARM_CONFIG="farm.yaml").stdout
    moved = workbench.json("results", "r1", FARM_CONFIG="farm.yaml", FARM_HOME="elsewhere")
    assert moved["results"] == [result.as_json()]


def test_endless_output_is_cut_in_the_middle_and_its_figures_are_still_read(workbench):
    engine = "#!/bin/sh\nyes loading | head -c 5000000; echo; echo 'decode: 7'\n"
    [result] = workbench.run(workbench.job(engine=engine))
    [step] = workbench.attempts(result)[0].evidence.steps
    assert result.value("decode_tps") == 7
    assert len(step.stdout) < 1.1 * 2**20 < step.dropped_bytes


@pytest.mark.parametrize(("version", "is_noted"), [(29, True), (30, False)])
def test_doctor_says_when_adb_is_too_old_to_pair(workbench, monkeypatch, version, is_noted):
    monkeypatch.setattr("workers.transports.adb_server.adb_version", lambda: version)
    notes = [str(each) for each in open_service().doctor._adb()]
    assert any("pairing a wireless phone needs 30" in each for each in notes) == is_noted
