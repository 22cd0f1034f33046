"""Whole bisections, from the command line."""

import json
import signal
from collections import Counter

import pytest
import yaml

from farm.artifacts.commits import commits_between
from farm.lab.fleet import Fleet
from farm.report.alerts import report_finished_runs
from tests.bisection.builds import ASKING, WRONG, Repository, engine, write_builds, write_job
from tests.jobs import eventually

BUILDS = ("bisect", "job.yaml", "--builds", "builds/*")


def slow_from(first):
    return lambda at: engine(f"b{at}", 80 if at >= first else 100)


def starts(folder) -> list[str]:
    return (folder / "book").read_text().splitlines() if (folder / "book").exists() else []


@pytest.fixture
def repository(workbench):
    workbench.set({"BUILT": str(workbench.folder / "built")})
    return Repository(workbench.folder / "engine's source")


def test_a_slowdown_is_searched_in_the_cell_that_shows_it_and_reported_in_every_format(workbench):
    folder = workbench.folder
    write_builds(folder, 12, lambda at: engine(f"b{at}", 80 if at >= 10 else 100, one_thread=30))
    write_job(folder, benchmark={"threads": [1, 4]})
    done = workbench.cli(*BUILDS)
    assert "The first bad build is b10." in done.stdout
    assert "11 builds left, b0..b11" in done.stderr
    assert {line.split()[0] for line in starts(folder) if line.endswith(" 1")} == {"b0", "b11"}

    found = workbench.json("bisect", "last")
    assert (found["culprit"], found["last_good"]) == (f"{folder}/builds/b10", f"{folder}/builds/b9")
    assert found["change"]["low"] <= found["change"]["change"] == pytest.approx(-0.2)
    assert found["cell"]["params"]["threads"] == 4
    assert found["invocations"] == len(starts(folder))
    markdown = workbench.cli("bisect", "r1", "--format", "markdown").stdout
    assert markdown.startswith("**The first bad build is b10.**")
    assert "-20.0%" in markdown
    assert workbench.farm.run("r1").outcome.status == "regression"


def test_with_no_change_nothing_is_blamed(workbench):
    write_builds(workbench.folder, 6, slow_from(6))
    write_job(workbench.folder)
    found = workbench.json(*BUILDS, "--metric", "decode_tps", status=1)
    assert (found["culprit"], found["last_good"]) == (None, None)
    assert found["reason"] == "the two ends do not differ"
    assert {line.split()[0] for line in starts(workbench.folder)} == {"b0", "b5"}


def test_a_build_that_does_not_run_beside_the_step_leaves_a_range(workbench):
    crash = "#!/bin/sh\necho 'error while loading shared libraries: libx.so' >&2; exit 127\n"
    write_builds(workbench.folder, 6, lambda at: crash if at == 2 else slow_from(3)(at))
    write_job(workbench.folder)
    found = workbench.json(*BUILDS, status=1)
    assert found["culprit"] is None
    assert [name[-2:] for name in found["steps"][0]["candidates"]] == ["b2", "b3"]
    assert "could not be built or judged" in found["reason"]
    assert [each["build"][-2:] for each in found["skipped"]] == ["b2"]


def test_in_the_lab_the_first_slow_and_the_first_wrong_commit_are_found_past_one_that_does_not_build(
    lab, workbench, repository
):
    for name in ("phone-a", "phone-b"):
        lab.add_phone(name, "no_sensors")
    workbench.use(lab)
    for at in range(9):
        script = engine(at, 80 if at >= 2 else 100, **({"answer": WRONG} if at >= 7 else {}))
        repository.commit("if then" if at == 4 else script, f"Change <{at}> | *all*")
    (repository.folder / "engine.sh").write_text("work in progress")
    before = repository.git("status", "--porcelain"), sorted(repository.folder.rglob("*"))
    command = ("bisect", "job.yaml", *repository.options, "--good", repository.commits[0])

    write_job(workbench.folder, book="/dev/null")
    slow = workbench.json(*command)
    assert [slow["last_good"], slow["culprit"]] == repository.commits[1:3]
    assert [each["build"] for each in slow["skipped"]] == [repository.commits[4]]
    assert len({each.device for each in workbench.farm.results("last")}) == 1

    write_job(workbench.folder, book="/dev/null", **ASKING)
    wrong = workbench.json(*command)
    assert [wrong["last_good"], wrong["culprit"]] == repository.commits[6:8]
    assert wrong["symptom"]["verdict"] == "wrong"
    assert r"Change &lt;7&gt; \| \*all\*" in workbench.cli("bisect", "last", "--format", "markdown").stdout

    built = Counter((workbench.folder / "built").read_text().split())
    assert {commit for commit, times in built.items() if times > 1} <= {repository.commits[4]}
    assert (repository.git("status", "--porcelain"), sorted(repository.folder.rglob("*"))) == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_stopped_search_goes_on_where_it_was(workbench, ending):
    write_builds(workbench.folder, 8, slow_from(3))
    write_job(workbench.folder)
    child = workbench.start(*BUILDS, FARM_LEASE="3s")
    eventually(lambda: len(starts(workbench.folder)) >= 10)
    child.send_signal(ending)
    _, said = child.communicate()
    assert ending == signal.SIGKILL or (child.returncode, "farm resume r1" in said) == (130, True)
    assert not workbench.json("bisect", "r1", status=1)["finished"]
    if ending == signal.SIGINT:
        moved = (workbench.folder / "builds").rename("elsewhere")
        assert "is gone" in workbench.cli("resume", "r1", status=2).stderr
        moved.rename("builds")
    found = workbench.json("resume", "r1")
    assert found["culprit"].endswith("/b3")
    assert len(starts(workbench.folder)) <= found["invocations"] + 1


def test_an_alert_gives_the_task_and_both_commits(workbench, repository):
    for at in range(6):
        repository.commit(engine(at) + "exit 3" * (at >= 4))
    write_job(workbench.folder, source="tonight")
    tonight = workbench.folder / "tonight"
    tonight.mkdir()
    for night, at in enumerate((1, 5)):
        # As llama.cpp does, it prints its commit.
        banner = f"echo 'build: 7 ({repository.commits[at][:8]})' >&2\n"
        (tonight / "engine").write_text(engine(at) + banner + "exit 3" * (at >= 4))
        if not night:
            workbench.cli("schedule", "add", "job.yaml")
        workbench.cli("schedule", "run-now", "nightly", status=night)
        report_finished_runs(workbench.farm.database, None)
    (alert,) = workbench.json("alerts")["alerts"]
    (workbench.folder / "job.yaml").unlink()
    found = workbench.json("bisect", "--alert", alert["alert"], *repository.options)
    assert (found["culprit"], found["builds"]) == (repository.commits[4], 5)


def test_an_alert_of_a_paired_run_gives_the_metric_and_both_builds(workbench):
    write_builds(workbench.folder, 8, slow_from(4))
    job = yaml.safe_load(write_job(workbench.folder).read_text())
    entry = job.pop("engine")
    job["engines"] = {"old": entry | {"from": "builds/b2"}, "new": entry | {"from": "builds/b5"}}
    (workbench.folder / "job.yaml").write_text(yaml.safe_dump(job | {"baseline": "old"}))
    workbench.cli("schedule", "add", "job.yaml")
    workbench.cli("schedule", "run-now", "nightly")
    report_finished_runs(workbench.farm.database, None)
    found = workbench.json("bisect", "--alert", 1, "--builds", "builds/*")
    assert (found["culprit"][-2:], found["builds"], found["symptom"]["metric"]) == ("b4", 4, "decode_tps")


def test_a_fleet_runs_a_detached_search(workbench, postgres, redis_server):
    workbench.inventory.write_text(workbench.inventory.read_text().replace("local,", "local, worker: rack,"))
    write_builds(workbench.folder, 5, slow_from(2))
    write_job(workbench.folder)
    with Fleet(workbench.folder, postgres.create_database(), redis_server.url, {}) as fleet:
        workbench.set(fleet.env)
        fleet.start("rack")
        fleet.start("scheduler")
        fleet.await_ready()
        workbench.cli("inventory", "sync")
        run = workbench.json(*BUILDS, "--detach", FARM_HOME=str(workbench.folder / "laptop"))["run"]
        eventually(lambda: workbench.farm.run(run).ended_at)
        assert json.loads(workbench.cli("bisect", run, "--json").stdout)["culprit"].endswith("/b2")


def test_a_good_commit_that_came_in_by_a_merge_clears_the_commits_before_it(repository):
    repository.commit("old bug")
    repository.git("branch", "feature")
    good = repository.commit("mended")
    repository.git("checkout", "-q", "feature")
    repository.git("commit", "-q", "--allow-empty", "-m", "Still has the old bug")
    before = repository.git("rev-parse", "HEAD")
    repository.git("merge", "-q", "--no-edit", good)
    merge, culprit = repository.git("rev-parse", "HEAD"), repository.commit("new bug")
    builds = commits_between(repository.folder, good, "HEAD")
    assert [(each.name, each.merged) for each in builds] == [(good, None), (merge, before), (culprit, None)]


def test_gc_spares_a_search_that_is_building_and_cancel_ends_the_build(workbench, repository):
    for at in range(3):
        repository.commit(engine(at, 80 if at else 100))
    write_job(workbench.folder)
    (workbench.folder / "mk.sh").write_text(
        f"[ $FARM_COMMIT != {repository.commits[1]} ] || {{ touch $BUILT.stuck; sleep 600; }}\n"
        + repository.BUILD
    )
    options = ("--repo", repository.folder, "--build", "sh ~/mk.sh", "--from", "out", "--good", "HEAD~2")
    child = workbench.start("bisect", "job.yaml", *options, HOME=str(workbench.folder))
    eventually((workbench.folder / "built.stuck").exists)
    workbench.cli("gc", "--older-than", "1s")
    workbench.cli("cancel", "r1")
    child.communicate()
    (workbench.folder / "mk.sh").write_text(repository.BUILD)
    assert workbench.json("resume", "r1", HOME=str(workbench.folder))["culprit"] == repository.commits[1]


def test_mistakes_are_named_before_anything_runs(workbench, repository):
    write_builds(workbench.folder, 2, slow_from(1))
    write_job(workbench.folder)
    first, broken = repository.commit(engine(0)), repository.commit("if then")
    mistakes = {
        ("--builds", "absent/*"): "nothing matches",
        ("--builds", "builds/b0"): "only one build",
        ("--builds", "builds/*", "--good", "b7"): "none of the builds",
        ("--builds", "builds/*", "--engine", "new"): "no `engines`",
        ("--repo", str(repository.folder)): "needs --build and --from",
        (*repository.options, "--good", "v9"): "has no such commit",
        (*repository.options, "--good", broken, "--bad", first): "no ancestor",
        (*repository.options, "--good", first): "Syntax error",
    }
    for options, message in mistakes.items():
        assert message in workbench.cli("bisect", "job.yaml", *options, status=2).stderr
    assert "no alert 7" in workbench.cli("bisect", "--alert", 7, "--builds", "builds/*", status=2).stderr
    assert not workbench.farm.runs()
