"""Builds go by their commit or version wherever a person reads or names one."""

import csv
import json

import pytest
from pydantic import TypeAdapter

from farm.model.artifact import Artifact, Inputs
from farm.model.build_names import name_in_source
from farm.model.comparison import Comparison
from farm.model.errors import UserError
from farm.model.evidence import Evidence
from farm.model.plan import Pool
from farm.model.provenance import Provenance
from farm.model.task import TaskSpec
from farm.model.verdict import Judgement, Verdict
from farm.report import wording
from farm.report.axes import value_on
from farm.report.builds import build_change, with_build_labels
from farm.report.comparison import against_baseline, compare_sides, tables
from farm.report.comparison.sides import compare_named
from farm.report.history.alert_ends import commit_names
from farm.report.matrix import build_matrix
from farm.report.results_export import results_csv, results_markdown
from farm.store import imports, results, runs
from farm.store import tables as store_tables
from farm.store.database import open_database
from tests.checks.judging import judged, live
from tests.report.made_up import result, speed

OLD, NEW = "54f0fec1aa89" + "0" * 28, "fbb18da3171e" + "1" * 28


@pytest.mark.parametrize(
    ("engine", "printed", "name"),
    [
        ("llama.cpp", "build: 5649 (abc1234) with cc", "abc1234"),
        ("llama.cpp", "main: build = 2000 (abc1234)", "abc1234"),
        ("llama.cpp", "build: 1234567 (129)", "1234567"),
        ("llama.cpp", "build      : b8302-1a2b3c4d5", "1a2b3c4d5"),
        ("llama.cpp", '{"build_commit": "abc1234", "build_number": 1, "n_gen": 8, "avg_ts": 5.0}', "abc1234"),
        ("llama.cpp", "build: unknown (7000)", "b7000"),
        ("llama.cpp", "build: 0 (unknown) with cc", None),
        ("mllm", "MLLM Build Version : 9f8e7d6 \n", "9f8e7d6"),
        ("mllm", "MLLM Build Version : unknown\n", None),
        ("mllm", "MLLM Build Version : \nCreate Benchmark", None),
    ],
)
def test_an_engine_names_its_build(engine, printed, name):
    assert judged(live(printed, engine=engine)).build_name == name


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        ("conda:llama.cpp==9222=cpu_mkl_h1", "9222"),
        ("https://github.com/o/r/releases/download/3.6.1/mnn_android_armv8.zip", "3.6.1"),
        ("https://example.org/llama-b9222-bin-ubuntu-22.04.tar.gz", "b9222"),
        (f"/src/engine@{OLD}", OLD),
        ("https://github.com/o/r/releases/latest/download/arm64-v8a.zip", None),
        ("https://github.com/o/r/releases/download/nightly/cuda-12.4.zip", None),
        ("/builds/b1000/bin", None),
    ],
)
def test_a_source_names_its_build(origin, name):
    assert name_in_source(origin) == name


@pytest.fixture
def database(tmp_path):
    opened = open_database(f"sqlite:///{tmp_path}/farm.db")
    yield opened
    opened.close()


def stored(database, digest, *printed, origin="https://site.test/releases/download/1.2/e.zip", **labels):
    """A run with a task for each of `printed`, and those tasks' names."""
    inputs = Inputs(build=Artifact(digest=digest * 64, name="e", is_file=False, origin=origin))
    task = TaskSpec(kind="benchmark", engine="e", engine_kind="command", inputs=[inputs])
    with database.write() as tx:
        run = runs.start(tx, "job", "job.yaml")
        pool = runs.add_pool(tx, run, Pool(label="made up", members={}))
        for name in printed:
            judgement = Judgement(verdict=Verdict.OK, metrics=speed(50), build_name=name, version=1)
            imports.add_finished(tx, run, pool, "phone", [(Evidence(task=task, inputs=inputs), judgement)])
        row = store_tables.runs.update().where(store_tables.runs.c.id == run)
        tx.execute(row.values(provenance=Provenance(labels=labels)))
        runs.end(tx, run)
    return [each.build_name for each in results.of_run(database, run)]


def test_a_label_comes_first_then_the_engines_words_then_the_source(database):
    assert stored(database, "a", "abc1234", commit=OLD) == [OLD]
    assert stored(database, "a", None, "abc1234") == ["abc1234", "abc1234"]
    assert stored(database, "a", None) == ["1.2"]
    assert stored(database, "a", "abc1234", origin="conda:e==1.3=h") == ["1.3"]


def test_a_side_is_named_by_a_commit_of_any_length(database):
    stored(database, "a", None, commit=OLD)
    stored(database, "b", NEW[:7])
    stored(database, "c", "fbb1999")
    for old, new in [("build:54F0", f"build:{NEW}"), ("build:aaaa", "fbb18"), ("build=54f0", "build=fbb18")]:
        (row,) = compare_named(database, old, new, "r1..r3", margin=0.05).rows
        assert (row.baseline.tasks, row.candidate.tasks) == (("t1",), ("t2",))
    with pytest.raises(UserError, match="could be build:fbb18da or build:fbb1999"):
        compare_named(database, "build:54f0", "build:fbb1", None, margin=0.05)


def built(digest, name, engine="e", **more):
    own = {"metrics": speed(50), "params": {"threads": 4}} | more
    return result(engine=engine, build=digest and digest * 64, build_name=name, **own)


def test_a_pull_request_is_told_both_commits_and_how_the_answers_were_checked():
    speeds = [built("a", OLD, "main"), built("b", NEW, "patch")]
    assert "Correctness: not checked." in tables.markdown(against_baseline(speeds, "main"))
    checks = [
        built("a", OLD, "main", kind="correctness", metrics={}),
        built("b", NEW, "patch", kind="correctness", metrics={}, verdict="wrong"),
    ]
    comparison = against_baseline([*checks, *speeds], "main")
    text = tables.markdown(comparison)
    assert f"Builds: main is {OLD}; patch is {NEW}." in text
    assert "Correctness of main: 1 task passed; of patch: 1 task wrong." in text
    assert "| outcome | change | metric | device | model |" in text
    assert text.count("threads=4") == 1
    assert tables.describe_row(comparison.rows[0]).endswith(f"build {OLD[:12]} → {NEW[:12]}")
    sent = json.loads(TypeAdapter(Comparison).dump_json(comparison))
    assert sent["rows"][0]["candidate"]["build_name"] == NEW


def test_two_builds_with_one_name_stay_apart():
    one, other = built("a", "v1"), built("b", "v1")
    labels = [f"v1 ({'a' * 12})", f"v1 ({'b' * 12})"]
    assert [value_on("build", each) for each in with_build_labels([one, other])[0]] == labels
    assert build_change(one, other) == f"build {labels[0]} → {labels[1]}"
    for told in (" ".join(compare_sides([one], [other]).warnings), results_markdown([one, other])):
        assert "The name v1 stands for 2 different builds" in told


def test_the_matrix_names_its_builds():
    every = [built("a", "v1"), built("b", "v1"), built("c", OLD), built("d", None)]
    names = {f"v1 ({'a' * 12})", f"v1 ({'b' * 12})", OLD[:12], "d" * 12}
    assert set(build_matrix(every, columns="build").columns) == names


def test_a_new_name_alone_is_no_new_build():
    assert build_change(built("a", OLD[:7]), built("a", OLD)) is None
    assert build_change(built("a", None), built("a", OLD)) is None
    assert build_change(built("a", "v1"), built("a", "v2")) == "build v1 → v2 (the same files)"
    assert "differ in build" not in " ".join(compare_sides([built("a", "v1")], [built("a", "v2")]).warnings)


def test_a_bisection_tries_the_label_first():
    evidence = live("build: 5649 (abc1234) with cc")
    assert list(commit_names(evidence, built("a", OLD, labels={"commit": OLD}))) == [OLD, "abc1234"]
    assert list(commit_names(evidence, built("a", "9222", labels={"commit": OLD}))) == ["abc1234"]


def test_csv_ends_with_the_name_and_the_labels():
    heading, row = csv.reader(results_csv([built("a", "v1", labels={"pr": "=1+1"})]))
    assert (heading[-3:], row[-2:]) == (["source", "build_name", "labels.pr"], ["v1", "'=1+1"])


def test_what_rounds_to_zero_has_no_minus():
    shown = [wording.signed(-1e-5), wording.signed(-1e-12, relative=False), wording.number(-0.0)]
    assert [*shown, wording.span(-0.01)] == ["+0.0%", "+0", "0", "0.0 s"]
