"""A run has one outcome, wherever it is read."""

import csv
import json
from xml.etree import ElementTree as ET

import pytest

from farm.api import Farm
from farm.report.alerts import report_finished_runs
from farm.store import alerts, runs, tasks
from farm.web.report import html_report
from tests.comparing.nights import invocation
from tests.comparing.pairs import SAME, SLOWER, ended, only_patch, steady
from tests.comparing.test_paired_runs import here, write_job  # noqa: F401
from tests.web.serving import client_of
from tests.web.synthetic import spec

GATE = ("--fail-on", "regression")


def outcomes(farm, *sides):
    return {
        row["metric"]: row["outcome"] for row in json.loads(farm("compare", *sides, "--json").out)["rows"]
    }


def junit_tests(farm, *arguments):
    return ET.fromstring(farm("results", *arguments, "--format", "junit").out.encode()).findall("*/testcase")


def raised(pairs):
    report_finished_runs(pairs.database, None)
    with pairs.database.read() as tx:
        return alerts.newest(tx)[::-1]


def test_a_patch_that_segfaults_in_its_correctness_task_fails_the_gate(farm, here, tmp_path):  # noqa: F811
    path = write_job(
        tmp_path, {"old": "50", "new": "50"}, paired={"rounds": 2}, correctness={"prompts": ["Capital?"]}
    )
    job = json.loads(path.read_text())
    for name, script in (("old", "echo Paris is the capital."), ("new", "kill -SEGV $$")):
        job["engines"][name]["generate"] = ["sh", "-c", script]
    path.write_text(json.dumps(job))
    submitted = farm("submit", path, "--inventory", here)
    assert (submitted.status, "against old: 1 newly failed, 1 no change" in submitted.err) == (1, True)
    assert outcomes(farm) == {"correctness": "newly failed", "decode_tps": "no change"}
    assert farm("compare", *GATE).status == 1


@pytest.mark.parametrize(
    ("main", "patch", "outcome", "status"),
    [
        ("ok", "ok", "no change", 0),
        ("ok", "failed", "newly failed", 1),
        ("ok", "wrong", "newly wrong", 1),
        ("ok", "degraded", "newly degraded", 1),
        ("wrong", "failed", "newly failed", 1),
        ("wrong", "ok", "mended", 0),
        ("failed", "failed", "still failed", 2),
        ("ok", "lost", "not measured", 2),
        ("ok", "cancelled", "not measured", 2),
        ("lost", "ok", "not enough data", 0),
    ],
)
def test_correctness_tasks_alone_are_compared_in_a_pair_and_between_runs(
    farm, pairs, nights, main, patch, outcome, status
):
    verdicts = {"main": main, "patch": patch}
    own = {"patch": {"backend": "RPC0"}}
    paired = pairs.run(correctness=lambda engine: ended(*{verdicts[engine]} - {"ok"}), own=own)
    apart = [nights.add(invocation(None, each, kind="correctness")) for each in (main, patch)]
    for sides in ([paired], apart):
        assert outcomes(farm, *sides) == {"correctness": outcome}
        assert farm("compare", *sides, *GATE).status == status
        assert (
            next(csv.DictReader(farm("compare", *sides, "--format", "csv").out.splitlines()))["outcome"]
            == outcome
        )


def test_a_wrong_patch_is_newly_wrong_in_the_benchmarks_that_it_held_back(farm, pairs):
    pairs.run(SAME, only_patch("wrong"))
    assert outcomes(farm) == {"correctness": "newly wrong", "decode_tps": "newly wrong"}


@pytest.mark.parametrize("verdict", ["lost", "cancelled"])
def test_a_check_that_gave_no_result_does_not_pass_behind_a_good_benchmark(farm, pairs, verdict):
    pairs.run(SAME, only_patch(verdict))
    done = farm("compare", *GATE)
    assert (done.status, "no result in 1 of the 2 rows" in done.err) == (2, True)
    assert (farm("compare").status, farm("compare", "--fail-on", "unsure").status) == (0, 1)


def test_a_failure_that_the_job_expects_is_no_regression(farm, pairs):
    pairs.run(SAME, only_patch("failed"), expected_failures=("failed",))
    done = farm("compare", *GATE)
    assert (done.status, "failed (expected)" in done.out) == (0, True)


def test_a_candidate_that_reached_no_device_is_missing_on_every_model_of_phone(farm, pairs):
    pairs.add_device("pixel", "Pixel 9")
    for device in ("phone-a", "pixel"):
        pairs.submit("job", [spec("m")], [device])
    pairs.finish(lambda _: ended(decode_tps=50))
    run = pairs.submit("job", [spec("m")] * 2, ["phone-a"])
    with pairs.database.write() as tx:
        runs.cancel(tx, run)
    pairs.start()
    rows = json.loads(farm("compare", "r1,r2", "r3", "--json").out)["rows"]
    assert {row["device"]: row["outcome"] for row in rows} == dict.fromkeys(
        ("phone-a", "pixel"), "not measured"
    )


@pytest.mark.parametrize(
    ("expect", "findings", "fail_on", "status", "expected"),
    [
        ("cpu-fallback", "cpu-fallback:degraded garbled:wrong", None, 1, False),
        ("degraded", "cpu-fallback:degraded garbled:wrong", None, 1, False),
        ("garbled", "garbled:wrong tokens-differ:wrong", None, 1, False),
        ("garbled tokens-differ", "garbled:wrong tokens-differ:wrong", None, 0, True),
        ("wrong", "garbled:wrong tokens-differ:wrong", None, 0, True),
        ("wrong", "cpu-fallback:degraded garbled:wrong", None, 0, True),
        ("wrong", "cpu-fallback:degraded garbled:wrong", "wrong,degraded", 1, True),
        ("wrong cpu-fallback", "cpu-fallback:degraded garbled:wrong", "wrong,degraded", 0, True),
        ("implausible", "scatter:implausible hot:throttled", None, 1, False),
        ("implausible", "scatter:implausible hot:throttled", "implausible", 0, False),
        ("cpu-fallback", "cpu-fallback:degraded graph-splits:degraded", "degraded", 1, False),
        ("", "cpu-fallback:degraded garbled:wrong", "degraded", 0, False),
    ],
)
def test_every_failing_finding_must_be_expected(farm, pairs, expect, findings, fail_on, status, expected):
    pairs.submit("job", [spec("m", expected_failures=expect.split())], ["phone-a"])
    pairs.finish(lambda _: ended(*findings.split()))
    assert farm("watch", *(["--fail-on", fail_on] if fail_on else [])).status == status
    with Farm() as api:
        (result,), outcome = api.results("last"), api.run("last").outcome
    assert (result.expected, outcome.fails()) == (expected, result.fails())
    assert (junit_tests(farm)[0][0].tag in ("failure", "error")) == result.fails()


def test_a_slower_run_is_a_regression_everywhere_and_fails_only_the_gate(farm, pairs):
    pairs.run(SLOWER)
    client = client_of(pairs.database)
    given = [
        json.loads(farm("runs", "--json").out)["runs"][0],
        json.loads(farm("watch", "--json").out),
        json.loads(farm("results", "--json").out),
        json.loads(farm("results", "--group-by", "engine", "--json").out),
        client.get("/api/fleet").json()["runs"][0],
        client.get("/api/runs").json()["runs"][0],
        client.get("/api/runs/r1").json()["run"],
    ]
    outcome = {"status": "regression", "fails": False, "unexpected": {}, "regressions": 1}
    assert [each["outcome"] for each in given] == [outcome | {"comparison": {"slower": 1}}] * len(given)
    assert (farm("watch").status, farm("compare", *GATE).status) == (0, 1)
    assert "regression  8 ok; against main: 1 slower" in farm("runs").out
    assert "**1 slower**" in farm("results", "--format", "markdown").out
    (failure,) = (each for test in junit_tests(farm) for each in test.findall("failure"))
    assert "slower than main: decode tok/s 50.0 → 40.0, -20.0%" in failure.get("message")
    assert len(junit_tests(farm, "last", "--engine", "main")) == 4
    for page in (
        *(client.get(path).text for path in ("/", "/runs", "/runs/r1")),
        html_report(pairs.database, "r1"),
    ):
        assert 'data-tone="regression">regression' in page
        assert '<rect data-tone="ok"' not in page


def test_a_listed_outcome_follows_judgements_that_change_under_the_same_verdicts(pairs):
    pairs.run(SLOWER)
    client = client_of(pairs.database)
    assert client.get("/api/runs").json()["runs"][0]["outcome"]["status"] == "regression"
    with pairs.database.write() as tx:
        for task in range(1, 13):
            tasks.revise(tx, task, ended(decode_tps=50))
    assert client.get("/api/runs").json()["runs"][0]["outcome"]["status"] == "ok"


def test_a_nightly_that_is_slower_from_its_first_night_alerts_once_until_it_recovers(farm, pairs):
    def noisy(engine, round):
        return ended(decode_tps=(30, 70, 45)[(round + len(engine)) % 3])

    counts = []
    for night in (SLOWER, SLOWER, noisy, SLOWER, SAME, SLOWER):
        pairs.run(night, schedule="nightly", rounds=3)
        counts.append(len(raised(pairs)))
    assert counts == [1, 1, 1, 1, 1, 2]
    assert (raised(pairs)[0].kind, "slower than main" in raised(pairs)[0].message) == ("slower", True)
    worst = client_of(pairs.database).get("/api/trends").json()["series"][0]
    assert (worst["label"].split()[0], worst["against_baseline"]["outcome"]) == ("patch", "slower")
    assert client_of(pairs.database).get("/trends").text.count('data-tone="ok">ok') == 1
    assert "in r6, slower than main" in farm("history").out


def test_a_patch_that_gets_slower_is_one_alert_and_not_a_step_as_well(pairs):
    for night in range(9):
        pairs.run(SLOWER if night >= 4 else SAME, schedule="nightly", rounds=2)
        found = raised(pairs)
    assert [(each.kind, each.run_id) for each in found] == [("slower", 5)]


@pytest.mark.parametrize("verdict", ["degraded", "failed"])
def test_a_patch_that_falls_back_or_breaks_from_the_first_night_alerts_once(pairs, verdict):
    for _ in range(2):
        pairs.run(
            lambda e, _: ended(*[verdict] * (e == "patch"), decode_tps=50), schedule="nightly", rounds=2
        )
        found = raised(pairs)
    assert [(each.kind, f"{verdict} since r1" in each.message) for each in found] == [("verdict", True)]


def test_a_step_in_memory_is_worse_and_not_slower(pairs):
    for night in range(8):
        both = {"decode_tps": 50, "device_memory_mib": 500 if night >= 4 else 400}
        pairs.run(steady(both, both), schedule="nightly", rounds=2)
    assert [(each.kind, "25.0% worse since r5" in each.message) for each in raised(pairs)] == [
        ("worse", True)
    ] * 2


def test_trends_end_on_the_night_that_was_wrong_or_lost(farm, pairs):
    def latest():
        series = client_of(pairs.database).get("/api/trends").json()["series"]
        return {each["label"].split()[0]: each["points"][-1]["verdict"] for each in series if each["metric"]}

    pairs.run(SAME, only_patch(), rounds=2)
    pairs.run(SAME, only_patch("wrong"), rounds=2)
    assert latest() == {"main": "ok", "patch": "wrong"}
    pairs.submit("pr", [spec("m", engine=each) for each in ("main", "patch")], ["phone-a"], deadline=1)
    pairs.now += 60
    with pairs.database.write() as tx:
        tasks.end_waiting(tx, 3, ended("deadline:lost"))
    pairs.start()
    assert latest() == {"main": "lost", "patch": "lost"}


def test_identical_phones_that_each_ran_a_task_have_their_own_names_in_junit(farm, nights):
    nights.add(invocation(), invocation(device="phone-b"), invocation(device="pixel", phone="Pixel 9"))
    assert [test.get("classname") for test in junit_tests(farm)] == [
        f"llama.cpp on {each}" for each in ("phone-a", "phone-b", "Pixel 9")
    ]
    nights.add(invocation(), invocation(device="phone-b", model="other"), invocation())
    assert [(test.get("classname"), test.get("name")) for test in junit_tests(farm)] == [
        ("llama.cpp on PJZ110", name) for name in ("smollm2", "other", "smollm2 (2)")
    ]


@pytest.mark.parametrize("kind", ["correctness", "benchmark"])
@pytest.mark.parametrize(
    ("verdict", "expect", "outcome", "status"),
    [("failed", (), "newly failed", 1), ("lost", (), "not measured", 2), ("failed", ("failed",), None, 0)],
)
def test_a_failing_task_without_a_counterpart_is_a_row(farm, pairs, kind, verdict, expect, outcome, status):
    cells = [("m", "main"), ("m", "patch"), ("n", "patch")]
    planned = [spec(model, engine=engine, kind=kind, expected_failures=expect) for model, engine in cells]
    pairs.submit("pr", planned, ["phone-a"], baseline="main")
    pairs.finish(lambda task: ended(verdict) if task.model == "n" else ended(decode_tps=50))
    rows = json.loads(farm("compare", "--json").out)["rows"]
    assert {row["model"]: row["outcome"] for row in rows}.get("n") == outcome
    assert {row["baseline"]["label"] for row in rows} == {"main"}
    done = farm("compare", *GATE)
    assert (done.status, "no task" in done.out) == (status, bool(outcome))
    assert ("no task" in client_of(pairs.database).get("/runs/r1").text) == bool(outcome)


@pytest.mark.parametrize(
    ("main", "patch", "expect", "outcome"),
    [
        ((), (2, 4), (), "newly degraded"),
        ((), range(99), ("cpu-fallback",), "no change"),
        ((), range(99), ("garbled",), "newly degraded"),
        ((2,), (4,), (), "no change"),
        ((2,), range(99), (), "newly degraded"),
    ],
)
def test_a_fallback_in_any_round_counts_unless_it_is_expected(farm, pairs, main, patch, expect, outcome):
    rounds = {"main": main, "patch": patch}
    pairs.run(
        lambda engine, round: ended(*["cpu-fallback:degraded"] * (round in rounds[engine]), decode_tps=50),
        expected_failures=expect,
    )
    assert outcomes(farm) == {"decode_tps": outcome}


def test_trends_end_on_a_night_without_a_result_where_the_devices_id_is_not_its_name(workbench):
    other = workbench.folder / "other.yaml"
    other.write_text(f"devices:\n  here: {{transport: local, folder: {workbench.folder}/other}}\n")
    workbench.cli("inventory", "list", "--inventory", other)
    workbench.run(workbench.job())
    workbench.farm.cancel(run := workbench.farm.submit(workbench.job()))
    workbench.farm.wait(run)
    series = workbench.json("history")["series"]
    assert {each["points"][-1]["verdict"] for each in series} == {"cancelled"}
