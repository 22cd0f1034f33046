"""Who ran what; running it again, and deleting it."""

import getpass
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy
import pytest

from farm.api import UserError
from farm.config.document import Document
from farm.planning.provenance import public_job_text
from farm.scheduler.attempt_end import note_reboot
from farm.store import attempts, tables

FAILS_AT_2 = '#!/bin/sh\n[ "$3" != 2 ] || exit 1\necho "decode: ${SPEED:-10}$3"\n'
ENGINE = {
    "kind": "command",
    "from": "build",
    "run": ["timed-engine", "{model}", "0", "{point}"],
    "metrics": {"decode_tps": {"pattern": r"decode: (\S+)"}},
}
JOB = {"models": {"tiny": Path("model.bin")}, "benchmark": {"point": 1}, "thermal": {"settle": "1s"}}
GITHUB = {
    "GITHUB_SHA": "f00d" * 10,
    "GITHUB_SERVER_URL": "https://git.test",
    "GITHUB_REPOSITORY": "a/b",
    "GITHUB_RUN_ID": "7",
}


def test_a_run_records_where_it_came_from_and_no_secret(workbench):
    job = workbench.job(
        labels={"team": "${TEAM}"}, setup=["true ${API_TOKEN} 'https://hub.test/m?sv=${SIGNED}'"]
    )
    unused = "# HF_TOKEN='hunter2' fetch --api-key=hunter2 ${HUB_PASSWORD:-hunter2} EOS_TOKEN=2\n"
    text = f"# from https://me:hunter2@hub.test/x\r\n{job.read_text()}{unused}"
    job.write_text(text, encoding="utf-16")
    options = ("--label", "commit=abc123", "--note", "fused\nkernel", "--set", "TEAM=npu", "--detach")
    workbench.farm.wait(
        workbench.cli(
            "submit", job, *options, **GITHUB, API_TOKEN="t0ps3cret", SIGNED="s1gned"
        ).stdout.strip()
    )
    [listed], shown = workbench.json("runs")["runs"], workbench.json("show", "mine")
    assert (listed["labels"], listed["note"]) == ({"team": "npu", "commit": "abc123"}, "fused\nkernel")
    assert (listed["submitted_by"], listed["variables"]) == (getpass.getuser(), {"TEAM": "npu"})
    assert listed["ci"] == {"commit": "f00d" * 10, "url": "https://git.test/a/b/actions/runs/7"}
    assert shown["job_text"].startswith("# from https://***@hub.test/x\r\nengine:")
    assert shown["job_text"].endswith("HF_TOKEN='***' fetch --api-key=*** ${HUB_PASSWORD:-***} EOS_TOKEN=2\n")
    said = workbench.cli("show", "r1").stdout
    assert all(each in said for each in ("commit=abc123", "TEAM=npu", "actions/runs/7", "team: ${TEAM}"))
    assert not any(each in f"{said}{shown}" for each in ("hunter2", "t0ps3cret", "s1gned"))


@pytest.mark.parametrize(
    "line",
    [
        "# env: {HF_TOKEN: ***, EOS_TOKEN: 2}",
        '#   "OPENAI_API_KEY": "***"',
        "prepare: \"curl -H 'Authorization: Bearer ***' hub.test\"",
        "setup: ['login ${HUB_AUTH:-***}']",
        "# env: {HF_TOKEN: '${HF_TOKEN}', HEADER: 'Authorization: Bearer $HF_TOKEN'}",
    ],
)
def test_a_jobs_text_is_kept_without_the_secrets_written_in_it(line):
    text = f"secrets: [HUB_AUTH]\n{line}\n"
    written = text.replace("***", "hunter2").encode()
    assert public_job_text(Document.from_bytes(Path("job.yaml"), written, {"HUB_AUTH": "another"})) == text


@pytest.mark.parametrize(
    ("labels", "why"), [({"a b": "x"}, "cannot name a label"), ({"a": "x" * 501}, "longer than 500")]
)
def test_a_bad_label_is_refused(workbench, labels, why):
    with pytest.raises(UserError, match=f"--label: .*{why}"):
        workbench.farm.submit(workbench.job(), labels=labels)
    with pytest.raises(UserError, match=rf"job.yaml:\d+: .*{why}"):
        workbench.farm.submit(workbench.job(labels=labels))


def test_python_takes_any_value_for_a_note_and_checks_a_priority(workbench):
    farm = workbench.farm
    run = farm.wait(farm.submit(workbench.job(), note=1234, priority=numpy.int64(5)))
    assert (run.note, farm.run(farm.rerun(run, note=Path("why.txt"))).note) == ("1234", "why.txt")
    for priority in ("high", 1.5, 10**30):
        with pytest.raises(UserError, match="a whole number from -1000 to 1000"):
            farm.submit(workbench.job(), priority=priority)


def test_a_dry_run_checks_labels_and_show_takes_one_run(workbench):
    refused = workbench.cli("submit", workbench.job(), "--dry-run", "--label", "a b=x", status=2)
    assert "cannot name a label" in refused.stderr
    for several in ("r1..r2", "r1,last"):
        assert f"use `farm results {several}`" in workbench.cli("show", several, status=2).stderr


def test_labels_filter_runs_results_and_history(workbench):
    farm, _ = workbench.farm, workbench.job()
    engines = {name: ENGINE | {"labels": {"commit": name * 3}} for name in "ab"}
    for job, labels in (
        ({"engines": engines}, {"pr": 7}),
        ({"engine": ENGINE}, {"commit": "aaa"}),
        ({"engine": ENGINE}, {}),
    ):
        farm.wait(farm.submit(JOB | job, labels=labels))
    assert [each.id for each in farm.runs(labels={"commit": "AA*"})] == ["r2", "r1"]
    assert [each.id for each in farm.runs(labels={"commit": "aaa"}, limit=1)] == ["r2"]
    assert farm.runs(labels={"commit": "aaa", "pr": 8}) == []
    assert [(each.run, each.engine) for each in farm.results(labels={"commit": "aaa"})] == [
        ("r1", "a"),
        ("r2", "command"),
    ]
    assert [
        each["task"]
        for each in workbench.json("results", "--label", "commit=bbb", "--label", "pr")["results"]
    ] == ["t2"]
    series = workbench.json("history", "--label", "commit=aaa")["series"]
    assert {point["task"] for each in series for point in each["points"]} == {"t1", "t3"}


def test_a_rerun_has_the_chosen_tasks_with_the_files_that_they_had(workbench):
    farm, job = workbench.farm, workbench.job(engine=FAILS_AT_2, benchmark={"point": [1, 2, 3]})
    first = list(farm.results(farm.wait(farm.submit(job, labels={"commit": "abc"}, note="first"))))
    workbench.job()
    [again] = workbench.json("rerun", "last", "--verdict", "failed", status=1)["results"]
    assert (again["run"], again["params"], again["build"]) == ("r2", {"point": 2}, first[1].build)
    whole = farm.wait(farm.rerun("r1", labels={"try": 2}))
    assert (whole.labels, whole.note, whole.provenance.rerun_of) == (
        {"commit": "abc", "try": "2"},
        "first",
        "r1",
    )
    assert [each.verdict for each in farm.results(whole)] == ["ok", "failed", "ok"]
    with pytest.raises(UserError, match="no task that is wrong"):
        farm.rerun("r1", verdict="wrong")
    workbench.cli("gc", "--older-than", "0s")
    with pytest.raises(UserError, match="does not have build"):
        farm.rerun("r1")


def test_a_paired_run_is_paired_again_and_can_be_deleted_whole(workbench):
    farm, _ = workbench.farm, workbench.job(engine=FAILS_AT_2)
    engines = {"old": ENGINE, "new": ENGINE | {"env": {"SPEED": 5}}}
    first = farm.wait(farm.submit(JOB | {"engines": engines, "baseline": "old", "paired": {"rounds": 3}}))
    again = farm.wait(farm.rerun(first))
    assert [(each.engine, each.round) for each in farm.results(again)] == [
        (each.engine, each.round) for each in farm.results(first)
    ]
    assert [row.outcome for row in farm.compare(again).regressions] == ["slower"]
    workbench.cli("delete", "r1..r2")
    kept = {"identity", "devices", "slots"}
    with closing(sqlite3.connect(farm.database.address)) as store:
        assert {
            name for name in tables.metadata.tables if store.execute(f"select 1 from {name}").fetchone()
        } == kept
    assert farm.submit(workbench.job()) == "r3"


def test_a_rerun_does_not_measure_a_wrong_build_without_its_check(workbench):
    farm, _ = workbench.farm, workbench.job(engine=FAILS_AT_2)
    engines = {
        name: ENGINE | {"generate": ["echo", answer]} for name, answer in (("a", "Paris"), ("b", "Rome"))
    }
    job = JOB | {"engines": engines, "baseline": "a", "paired": {"rounds": 2}, "benchmark": {"point": 2}}
    job["correctness"] = {"prompts": [{"text": "The capital of France?", "contains": "Paris"}]}
    again = farm.wait(farm.rerun(farm.wait(farm.submit(job)), verdict="failed"))
    assert {(each.engine, each.kind, each.verdict) for each in farm.results(again)} == {
        ("a", "benchmark", "failed"),
        ("b", "correctness", "wrong"),
        ("b", "benchmark", "wrong"),
    }
    # A phone may come back from its reboot after that.
    farm.delete(again)
    with farm.database.write() as tx:
        note_reboot(tx, attempts.newest_of_run(tx, 1) + 1)


def test_an_engine_may_be_named_mine(workbench):
    farm, _ = workbench.farm, workbench.job()
    for name in ("mine", "yours"):
        farm.wait(farm.submit(JOB | {"engines": {"upstream": ENGINE, name: ENGINE}}))
    assert [list(row.candidate.tasks) for row in farm.compare("upstream", "mine").rows] == [["t2"]]
    assert "t3" in [task for row in farm.compare("r1", "mine").rows for task in row.candidate.tasks]
    assert {each.run for each in farm.results("r1..mine")} == {"r1", "r2"}
    for name in ("fork.mine", "mine.v2"):
        with pytest.raises(UserError, match=name):
            farm.compare("upstream", name)


def test_python_takes_a_mapping_and_gives_flat_records(workbench):
    farm, _ = workbench.farm, workbench.job(engine=FAILS_AT_2)
    runs = [
        farm.wait(farm.submit(JOB | {"engine": ENGINE, "benchmark": {"point": points}}, labels={"n": 1}))
        for points in (range(1, 3), numpy.array([3]))
    ]
    records = farm.records(runs)
    assert [
        (each["point"], each.get("decode_tps"), each["verdict"], each["labels.n"]) for each in records
    ] == [(1, 101, "ok", "1"), (2, None, "failed", "1"), (3, 103, "ok", "1")]
    assert {type(value) for each in records for value in each.values()} <= {str, int, float, bool, type(None)}
    assert [each.task for each in farm.results(verdict="ok", params={"point": [2, 3]})] == ["t3"]
    assert farm.records([]) == []
    assert [each.task for each in farm.results(params={"point": numpy.float64(3)})] == ["t3"]
    assert [each.task for each in farm.results(2, labels={"n": None}, params={"point": None})] == ["t3"]
    assert farm.best(runs, where=None).results
    assert [each.params["point"] for each in farm.best(runs, where="decode_tps>102").results] == [3]
    with pytest.raises(UserError, match="Did you mean 'model'"):
        farm.results(models="tiny")
    with pytest.raises(UserError, match=r"job:thermal.setle: .*Did you mean 'settle'"):
        farm.submit(JOB | {"engine": ENGINE, "thermal": {"setle": 1}})
    with pytest.raises(UserError, match="a function"):
        farm.submit(JOB | {"engine": lambda: None})


def test_python_bisects(workbench):
    for number in range(1, 4):
        workbench.job(engine=f"#!/bin/sh\necho decode: 10\nexit {int(number > 1)} # {number}\n")
        Path("build").rename(f"b{number}")
    found = workbench.farm.bisect(JOB | {"engine": ENGINE}, builds="b[123]")
    assert Path(found.culprit).name == "b2"
    assert found.as_json()["run"] == found.run == workbench.farm.run("mine").id


def test_labels_and_secrets_need_no_utf8_locale(workbench):
    job = workbench.job(labels={"ticket": "Größe 7"}, setup=["true ${API_TOKEN:-größeres}"])
    workbench.cli("submit", job, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert workbench.json("runs")["runs"][0]["labels"] == {"ticket": "Größe 7"}
