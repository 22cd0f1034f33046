"""Cables, connections, hung engines and killed submits, in embedded mode."""

import json
import signal
import threading

import pytest

from tests.jobs import codes, engines_on, eventually

HANGS_ONCE = """#!/bin/sh
flag={folder}/started
[ -e $flag ] || {{ : >$flag; sleep 600 & wait; }}
echo "decode: 50"
"""


def hangs_once(device):
    return HANGS_ONCE.format(folder="/data/local/tmp" if hasattr(device, "serial") else "~")


def when_running(device, action):
    def act():
        eventually(lambda: "sleep 600" in device.processes())
        action()

    threading.Thread(target=act, daemon=True).start()


def assert_nothing_left(device):
    eventually(lambda: not device.processes())


def test_a_pulled_cable_loses_the_attempt_and_the_task_goes_on(lab, workbench):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    when_running(phone, lambda: (phone.unplug(), phone.plug()))
    [result] = workbench.run(workbench.job(engine=hangs_once(phone)))
    assert workbench.verdicts(result) == ["lost", "ok"]
    assert_nothing_left(phone)


def test_a_dropped_ssh_connection_loses_the_attempt_and_the_task_goes_on(lab, workbench):
    server = lab.add_server("atlas", npus=1)
    workbench.use(lab)
    when_running(server, server.drop_connections)
    [result] = workbench.run(workbench.job(engine=hangs_once(server)))
    assert workbench.verdicts(result) == ["lost", "ok"]
    assert_nothing_left(server)


def test_a_phone_that_stays_away_ends_its_tasks_as_lost_and_resume_runs_them(lab, workbench):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    when_running(phone, phone.unplug)
    # Shorter than it takes `resume` to probe the phone.
    [result] = workbench.run(workbench.job(engine=hangs_once(phone), wait_for_device="0.1s"))
    assert (result.verdict, codes(result)) == ("lost", {"no-device"})
    phone.plug()
    [again] = workbench.json("resume", result.run)["results"]
    assert (again["task"], again["verdict"]) == (result.task, "ok")


def test_a_hung_engine_fails_with_a_timeout_and_is_killed(lab, workbench):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    [result] = workbench.run(workbench.job(engine=hangs_once(phone), timeout="2s"))
    assert (workbench.verdicts(result), codes(result)) == (["failed"], {"timeout"})
    assert_nothing_left(phone)


def test_an_engine_that_reboots_the_phone_twice_has_failed(lab, workbench):
    lab.add_phone("phone")
    workbench.use(lab)
    [result] = workbench.run(workbench.job(engine="#!/bin/sh\nreboot\nsleep 600\n"))
    assert (result.verdict, codes(result), result.attempts) == ("failed", {"reboots-device"}, 2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_submit_leaves_no_process_and_resumes_with_one_result_a_task(lab, workbench, stop):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    engine = hangs_once(phone).replace("[ -e $flag ]", '[ "$3" != 2 ] || [ -e $flag ]')
    job = workbench.job(engine=engine, benchmark={"point": [1, 2, 3]})
    submit = workbench.start("submit", job, afresh=True)
    eventually(lambda: "sleep 600" in phone.processes())
    submit.send_signal(stop)
    _, told = submit.communicate()
    assert stop == signal.SIGKILL or "farm resume r1" in told
    assert_nothing_left(phone)
    assert workbench.farm.runs()[0].state == "interrupted"
    results = workbench.json("resume", "r1")["results"]
    assert [(each["verdict"], each["attempts"]) for each in results] == [("ok", 1), ("ok", 2), ("ok", 1)]


def test_cancelling_from_another_terminal_stops_the_engine_and_the_submit(lab, workbench):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    submit = workbench.start("submit", workbench.job(tenths=6000, benchmark={"point": [1, 2]}), "--json")
    eventually(lambda: engines_on(phone))
    workbench.cli("cancel", "r1")
    out, _ = submit.communicate()
    assert [each["verdict"] for each in json.loads(out)["results"]] == ["cancelled", "cancelled"]
    assert submit.returncode == 1
    assert_nothing_left(phone)


@pytest.mark.parametrize("homes", [("one", "two"), ("one", "one")])
def test_two_submits_never_run_on_one_phone_at_once(lab, workbench, homes):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    log = "/data/local/tmp/turns"
    engine = f"#!/bin/sh\necho in >>{log}; sleep 0.5; echo out >>{log}; echo 'decode: 5'\n"
    job = workbench.job(engine=engine, benchmark={"point": [1, 2, 3, 4]})
    submits = [workbench.start("submit", job, FARM_HOME=str(workbench.folder / home)) for home in homes]
    told = [each.communicate() for each in submits]
    assert [each.returncode for each in submits] == [0, 0], told
    assert phone.shell(f"cat {log}").split() == ["in", "out"] * 8


def test_an_npu_with_a_strangers_process_is_left_alone(lab, workbench):
    server = lab.add_server("atlas", npus=2)
    server.occupy(0)
    workbench.use(lab)
    results = workbench.run(workbench.job(benchmark={"point": [1, 2, 3]}))
    assert [(each.verdict, each.attempts, tuple(each.slots)) for each in results] == [
        ("ok", 1, ("npu1",))
    ] * 3
