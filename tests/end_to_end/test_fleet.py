"""Real Redis, PostgreSQL, schedulers and workers, over the lab's devices."""

import json
import signal
import socket
import time

import httpx
import pytest
import yaml

from farm.lab.fleet import Fleet
from farm.store import attempts, devices, schedules
from farm.store.leases import Lease
from tests.jobs import engines_on, eventually
from workers.fleet.broker import Broker

LEASE = 6


@pytest.fixture
def fleet(lab, workbench, postgres, redis_server):
    env = {**lab.env, "FARM_LEASE": f"{LEASE}s"}
    with Fleet(workbench.folder, postgres.create_database(), redis_server.url, env) as started:
        workbench.set(started.env)
        yield started
    for name in started.processes:
        log = started.log(name).read_text()
        assert postgres.password not in log
        assert redis_server.password not in log
        assert all("event" in json.loads(line) for line in log.splitlines())
        assert "Traceback" not in log


def bring_up(fleet, workbench, lab, processes, **holders):
    entries = {name: device.inventory_entry() for name, device in lab.devices.items()}
    for name, worker in holders.items():
        entries[name]["worker"] = worker
    workbench.inventory.write_text(yaml.safe_dump({"devices": entries}))
    for name in processes:
        fleet.start(name)
    workbench.cli("inventory", "sync")
    fleet.await_ready()
    eventually(lambda: all(each.health == "online" for each in known(fleet)))


def known(fleet):
    with fleet.database.read() as tx:
        return devices.every(tx)


def claimed(fleet):
    with fleet.database.read() as tx:
        return attempts.in_state(tx, "claimed")


def results_of(workbench, run):
    return list(workbench.farm.results(workbench.farm.wait(run).id))


def test_a_local_build_runs_on_two_workers_with_a_throttled_retry(lab, workbench, fleet):
    lab.add_phone("a", model="A").throttle_next_load()
    lab.add_phone("b", model="B")
    lab.add_server("atlas", npus=2)
    bring_up(fleet, workbench, lab, ["scheduler", "rack-1", "rack-2"], a="rack-1", b="rack-2", atlas="rack-2")
    run = workbench.json("submit", workbench.job(tenths=25, benchmark={"point": [1, 2]}), "--detach")["run"]
    assert [each["verdict"] for each in workbench.json("watch", run)["results"]] == ["ok"] * 6
    results = results_of(workbench, run)
    assert [workbench.verdicts(each) for each in results if each.attempts > 1] == [["throttled", "ok"]]
    places = {
        (each.record.worker, each.record.device, *each.record.slots)
        for r in results
        for each in workbench.attempts(r)
    }
    assert places == {
        ("rack-1", "a", "main"),
        ("rack-2", "b", "main"),
        ("rack-2", "atlas", "npu0"),
        ("rack-2", "atlas", "npu1"),
    }
    assert workbench.json("status")["problems"] == []


def test_a_long_attempt_runs_once_and_a_cancelled_one_is_stopped(lab, workbench, fleet, redis_server):
    """The worker sets Redis's visibility timeout to the lease, which this attempt outlasts."""
    phone = lab.add_phone("a")
    bring_up(fleet, workbench, lab, ["scheduler", "rack-1"])
    engine = f"#!/bin/sh\necho start >>/data/local/tmp/starts; sleep {2 * LEASE}; echo 'decode: 5'\n"
    run = workbench.farm.submit(workbench.job(engine=engine))
    [attempt] = eventually(lambda: claimed(fleet))
    Broker(redis_server.url).send(fleet.database.id, [Lease(attempt.id, "rack-1")] * 3)
    endless = workbench.farm.submit(workbench.job(tenths=6000, benchmark={"point": [1, 2]}))
    assert {each["reason"] for each in workbench.json("queue")["tasks"]} <= {
        "a is running t1",
        "a is running t2",
    }
    assert [workbench.verdicts(each) for each in results_of(workbench, run)] == [["ok"]]
    assert phone.shell("cat /data/local/tmp/starts").split() == ["start"]

    eventually(lambda: engines_on(phone))
    workbench.cli("cancel", endless)
    assert [each.verdict for each in results_of(workbench, endless)] == ["cancelled"] * 2
    assert not engines_on(phone)


def test_a_schedule_fires_once_with_two_schedulers_and_no_client(lab, workbench, fleet):
    lab.add_phone("a")
    bring_up(fleet, workbench, lab, ["scheduler-1", "scheduler-2", "rack-1"])
    workbench.cli(
        "schedule", "add", workbench.job(name="night"), "--cron", "0 2 29 2 *", "--tz", "asia/shanghai"
    )
    with fleet.database.write() as tx:
        schedules.set_next(tx, "night", tx.now - 86400 * 3)
    [run] = eventually(lambda: [each for each in workbench.farm.runs() if each.state == "done"])
    assert (run.schedule, run.priority, run.verdicts) == ("night", -10, {"ok": 1})

    fleet.processes["scheduler-1"].kill()
    assert workbench.json("schedule", "run-now", "night")["results"][0]["verdict"] == "ok"
    assert len(workbench.farm.runs()) == 2
    assert workbench.json("schedule", "list")["schedules"][0]["time_zone"] == "Asia/Shanghai"


def test_sigterm_drains_a_worker_and_its_phone_is_followed_to_another(lab, workbench, fleet):
    phone = lab.add_phone("a")
    bring_up(fleet, workbench, lab, ["scheduler", "rack-1", "rack-2"], a="rack-1")
    assert "already running" in workbench.cli("worker", "--name", "rack-1", status=2).stderr
    run = workbench.farm.submit(workbench.job(tenths=20, benchmark={"point": [1, 2]}))
    eventually(lambda: engines_on(phone))
    fleet.processes["rack-1"].send_signal(signal.SIGTERM)
    assert fleet.processes["rack-1"].wait() == 0
    ran = [
        [(a.record.worker, a.record.judgement.verdict) for a in workbench.attempts(r)]
        for r in results_of(workbench, run)
    ]
    assert ran == [[("rack-1", "ok")], [("rack-2", "ok")]]


def test_a_result_finished_while_the_store_is_down_is_kept_on_disk_and_delivered(
    lab, workbench, fleet, postgres
):
    phone = lab.add_phone("a")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    fleet.start("scheduler", "--metrics-port", str(port))
    bring_up(fleet, workbench, lab, ["rack-1"])
    run = workbench.farm.submit(workbench.job(tenths=20))
    eventually(lambda: engines_on(phone))
    postgres.stop()
    try:
        eventually(lambda: list((fleet.root / "rack-1" / "outbox").glob("*/*.json")))
        assert "farm_store_up 0.0" in httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        fleet.processes["rack-1"].kill()
        fleet.start("rack-1")
        time.sleep(1)
    finally:
        postgres.start()
    assert [workbench.verdicts(each) for each in results_of(workbench, run)] == [["ok"]]
    metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
    assert 'farm_recent_attempts{verdict="ok"} 1.0' in metrics


def test_a_secret_that_the_worker_has_reaches_the_engine_and_not_the_store(lab, workbench, fleet):
    secret = "hf_" + "s3cr3t" * 3
    workbench.set({"HF_TOKEN": secret})
    lab.add_phone("a")
    bring_up(fleet, workbench, lab, ["scheduler", "rack"], a="rack")
    engine = '#!/bin/sh\necho "$AUTH"; echo "decode: ${#AUTH}"\n'
    job = workbench.job(engine=engine, benchmark={"env": {"AUTH": "Bearer ${HF_TOKEN}"}})
    [result] = workbench.run(job)
    assert result.value("decode_tps") == len(f"Bearer {secret}")
    [attempt] = workbench.attempts(result)
    assert attempt.evidence.steps[0].stdout.startswith(b"Bearer ***")
    assert secret not in attempt.evidence.model_dump_json()
    assert not [note for note in workbench.notes if "HF_TOKEN" in note]
