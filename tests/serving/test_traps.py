"""The life of a server, and the ways in which its figures mislead, on a stand-in."""

import re
import signal
import sys
import time
from pathlib import Path

import paramiko
import pytest
import yaml

from farm.api import UserError
from farm.lab.fleet import Fleet
from tests.correctness.jobs import messages
from tests.jobs import eventually

STANDIN = Path(__file__).with_name("standin.py")
LATENCIES = {"ttft_ms", "tpot_ms", "output_tps"}


@pytest.fixture
def job(workbench):
    def write(fault="none", engine=None, **keys):
        (workbench.folder / "model.bin").write_text("weights")
        serve = [sys.executable, "-IS", str(STANDIN), "{port}", "{fault}"]
        own = {"kind": "openai", "serve": serve, "env": {"BOOK": str(workbench.folder / "book")}}
        keys = {
            "engine": own | (engine or {}),
            "models": {"tiny": "model.bin"},
            "scatter": {"retries": 0},
            "thermal": {"settle": "1s"},
            **keys,
            "serving": {
                "fault": fault,
                "decode_tokens": 16,
                "concurrency": 4,
                "requests": 4,
                **keys.get("serving", {}),
            },
        }
        (workbench.folder / "job.yaml").write_text(yaml.safe_dump(keys))
        return workbench.folder / "job.yaml"

    return write


def book(workbench) -> list[list[str]]:
    path = workbench.folder / "book"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def running(workbench) -> list[str]:
    return [
        line[1] for line in book(workbench) if line[0] == "start" and Path("/proc", line[1], "cwd").exists()
    ]


AROUND = {"setup": "echo setup >>$BOOK", "teardown": "echo teardown >>$BOOK"}


def test_points_share_a_start_unless_they_differ_in_the_servers_settings(workbench, job):
    results = workbench.run(job(["a", "b"], serving={"concurrency": [2, 3, 4]}, **AROUND))
    assert [each.verdict for each in results] == ["ok"] * 6
    assert [line[0] for line in book(workbench)] == ["setup", "start", "teardown"] * 2
    assert not running(workbench)
    for result in results:
        traffic = workbench.attempts(result)[0].evidence.steps[-1].traffic
        assert {each.chunks for each in traffic.exchanges} == {8}
        assert result.value("output_tps") * traffic.seconds == pytest.approx(4 * 16)
        each_token = [(each.last_token - each.first_token) / 15 for each in traffic.exchanges]
        assert result.value("tpot_ms") == pytest.approx(250 * sum(each_token))
        assert (
            result.value("ttft_p50_ms")
            <= result.value("ttft_p99_ms")
            <= max(result.metrics["ttft_ms"].samples)
        )
        assert (result.value("failed_requests"), result.metrics["load_seconds"].source) == (0, "client")


@pytest.mark.parametrize(
    ("fault", "verdict", "code", "standing"),
    [
        ("overloaded", "implausible", "requests-failed", set()),
        ("breaks-off", "implausible", "requests-failed", set()),
        ("refuses", "failed", "requests-failed", set()),
        ("stops-early", "implausible", "answers-cut-short", set()),
        ("runs-on", "implausible", "answers-too-long", {"ttft_ms"}),
        ("daemon", "failed", "incomplete-output", set()),
        ("no-usage", "implausible", "tokens-uncounted", {"ttft_ms"}),
        ("all-at-once", "implausible", "not-streamed", {"output_tps"}),
        ("far", "implausible", "link-bottleneck", {"tpot_ms", "output_tps"}),
        ("slow-link", "implausible", "link-bottleneck", set()),
        ("quits", "failed", "server-died", set()),
        ("no-memory", "failed", "out-of-memory", set()),
        ("never-ready", "failed", "timeout", set()),
        ("hangs", "failed", "timeout", set()),
    ],
)
def test_a_trap_is_named_and_spoils_its_figures(workbench, job, fault, verdict, code, standing):
    [result] = workbench.run(job(fault, timeout="3s" if code == "timeout" else "5m"))
    assert (result.verdict, result.findings[0].code) == (verdict, code)
    assert {name for name in LATENCIES if result.value(name)} == standing
    assert bool(result.value("ttft_p99_ms")) == ("ttft_ms" in standing)
    assert not running(workbench)


def test_a_client_that_cannot_keep_up_says_so(workbench, job, monkeypatch):
    def slowly(_):
        until = time.thread_time() + 0.1
        while time.thread_time() < until:
            pass
        return ""

    monkeypatch.setattr("workers.attempt.client._text_of", slowly)
    [result] = workbench.run(job())
    assert ("client-bottleneck" in messages(result), result.value("output_tps")) == (True, None)


def test_the_point_after_a_servers_death_starts_it_again(workbench, job):
    first, second = workbench.run(job("quits", serving={"concurrency": 1, "requests": [4, 2]}))
    assert (first.verdict, second.verdict, len(book(workbench))) == ("failed", "ok", 2)


def test_a_server_that_failed_requests_is_not_handed_on(workbench, job):
    workbench.run(job("overloaded", serving={"concurrency": [2, 4]}))
    assert len(book(workbench)) == 2


def test_a_cancel_stops_the_server_and_tears_down_once(workbench, job):
    child = workbench.start("submit", job(serving={"concurrency": [4, 1, 2]}, **AROUND))
    eventually(lambda: running(workbench) and workbench.farm.run("r1").finished)
    workbench.cli("cancel", "r1")
    child.communicate()
    assert ([line[0] for line in book(workbench)], running(workbench)) == (["setup", "start", "teardown"], [])


def test_a_link_that_goes_silent_under_load_loses_the_attempt(lab, workbench, job):
    server = lab.add_server("atlas", npus=1)
    workbench.use(lab)
    workbench.start("submit", job("hangs", timeout="1h"), FARM_LEASE="5s")
    eventually(lambda: running(workbench) or book(workbench))
    server.go_silent()
    [task] = workbench.farm.results("r1")
    assert eventually(lambda: workbench.attempts(task)[0].record.judgement).verdict == "lost"


def test_an_ssh_server_that_forbids_forwarding_is_named(lab, workbench, job, monkeypatch):
    opening = paramiko.Transport.open_channel

    def refusing(self, kind, *arguments, **options):
        if kind == "direct-tcpip":
            raise paramiko.ChannelException(1, "Administratively prohibited")
        return opening(self, kind, *arguments, **options)

    lab.add_server("atlas", npus=1)
    workbench.use(lab)
    monkeypatch.setattr(paramiko.Transport, "open_channel", refusing)
    [result] = workbench.run(job())
    assert (result.verdict, "AllowTcpForwarding" in result.findings[0].message) == ("failed", True)


def test_a_secret_in_a_servers_error_is_not_stored(workbench, job):
    workbench.set({"API_TOKEN": "hunter2hunter2"})
    [result] = workbench.run(job("refuses", secrets=["API_TOKEN"]))
    assert "HTTP 503" in result.findings[0].message
    assert (
        "hunter2" not in result.findings[0].message + workbench.attempts(result)[0].evidence.model_dump_json()
    )


def test_a_wrong_answer_through_the_server_holds_back_its_load_test(workbench, job):
    asking = {"prompts": [{"text": "What is the capital of France?", "contains": "Paris"}]}
    check, load = workbench.run(job(correctness=asking | {"fault": "none"}))
    assert (check.verdict, load.verdict) == ("ok", "ok")
    check, load = workbench.run(job(correctness=asking | {"fault": "wrong"}))
    assert (check.verdict, list(messages(load))) == ("wrong", ["model-wrong"])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_the_server_dies_with_farm(workbench, job, ending):
    child = workbench.start("submit", job("hangs", serving={"concurrency": [1, 2]}))
    eventually(lambda: running(workbench))
    child.send_signal(ending)
    child.communicate()
    eventually(lambda: not running(workbench))


def test_a_fleet_keeps_the_server_between_points(workbench, job, postgres, redis_server):
    workbench.inventory.write_text(workbench.inventory.read_text().replace("local,", "local, worker: rack,"))
    with Fleet(workbench.folder, postgres.create_database(), redis_server.url, {}) as fleet:
        workbench.set(fleet.env)
        fleet.start("rack")
        fleet.start("scheduler")
        fleet.await_ready()
        workbench.cli("inventory", "sync")
        results = workbench.run(job(serving={"concurrency": [2, 4]}, **AROUND))
        assert [each.verdict for each in results] == ["ok", "ok"]
        assert ([line[0] for line in book(workbench)], running(workbench)) == (
            ["setup", "start", "teardown"],
            [],
        )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"engine": {"serve": "vllm serve {model} {fault}"}}, "--port {port}"),
        ({"engine": {"serve": "serve {port} {fault} -np {concurrency}"}}, "{max_concurrency}"),
        ({"engine": {"serve": "serve\xa0{port}\xa0{fault}"}}, "no-break spaces"),
        ({"serving": {"requests": 2}}, "cannot keep 4 clients busy"),
        ({"serving": {"concurency": 2}}, "Did you mean 'concurrency'"),
    ],
)
def test_a_mistake_names_its_line(workbench, job, keys, message):
    with pytest.raises(UserError, match=rf"job.yaml:\d+: .*{re.escape(message)}"):
        workbench.run(job(**keys))
