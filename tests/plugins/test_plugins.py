"""A package that is installed from outside the tree, and knows only farm.plugin."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from farm.scheduler.recheck import revise_run
from tests.jobs import codes
from tests.web.serving import client_of

EXAMPLE = Path(__file__).with_name("example")
EMBED = """#!/bin/sh
case $1 in
serve) trap ': >stopped; exit' TERM; echo "width $(cat "$2")"; echo $$ >server.pid
    [ -z "$CRASH" ] || exit 134; sleep 600 & wait ;;
wait) until [ -s server.pid ]; do sleep 0.05; done; [ -z "$CRASH" ] || sleep 1 ;;
ask) kill -0 "$(cat server.pid)" && echo "sentences $(($2 * SPEED))" ;;
report) [ ! -e stopped ] || echo "stopped in $SANDBOX" >report.txt ;;
esac
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    source, uv = shutil.copytree(EXAMPLE, folder / "source"), Path(sys.executable).with_name("uv")
    install = [uv, "pip", "install", "-q", "--python", sys.executable, "--target", folder / "site", source]
    subprocess.run(install, check=True, env=os.environ | {"UV_SYSTEM_CERTS": "true"})
    return folder / "site"


@pytest.fixture
def bench(workbench, site):
    """Only the commands that it starts have the package. This process has not."""
    workbench.set({"PYTHONPATH": str(site)})
    entry = {"transport": "sandbox", "options": {"name": "one"}, "folder": str(workbench.folder / "device")}
    workbench.inventory.write_text(yaml.safe_dump({"devices": {"box": entry}}))
    (workbench.folder / "build").mkdir()
    (workbench.folder / "build/embed").write_text(EMBED)
    (workbench.folder / "build/embed").chmod(0o755)
    for width in (384, 100):
        (workbench.folder / f"{width}.bin").write_text(f"{width}\n")
    return workbench


def write_job(bench, **keys):
    job = {
        "models": {"mini": "384.bin"},
        "embedding": {"dimensions": 384},
        "thermal": {"settle": "1s"},
    } | keys
    (bench.folder / "job.yaml").write_text(yaml.safe_dump({key: job[key] for key in job if job[key]}))
    return "job.yaml"


def embedder(speed, **env):
    return {"kind": "embedder", "from": "build", "env": {"SPEED": speed, **env}}


def test_the_example_imports_only_farm_plugin():
    sources = "".join(path.read_text() for path in EXAMPLE.rglob("*.py"))
    assert set(re.findall(r"^\s*(?:from|import) ((?:farm|workers)\S*)", sources, re.M)) == {"farm.plugin"}


def test_its_job_runs_and_shows_in_results_compare_and_the_dashboard(bench):
    engines = {"old": embedder(100), "new": embedder(50)}
    job = write_job(bench, engines=engines, baseline="old", paired={"rounds": 4}, collect="report.txt")
    results = bench.json("submit", job)["results"]
    assert {(each["kind"], each["verdict"], each["params"]["batch"]) for each in results} == {
        ("embedding", "ok", 1)
    }
    assert len(results) == 8
    assert re.search(
        r"sentences/s.*\n.*embedding +(100.0|50.0) ", bench.cli("results", "--kind", "embedding").stdout
    )
    assert re.search(r"slower +-50.0% +sentences", bench.cli("compare", "r1").stdout)
    bench.cli("pull", "t1", "-o", ".")
    assert Path("report.txt").read_text() == "stopped in one\n"
    client = client_of(bench.farm.database)
    assert all(word in client.get("/runs/r1").text for word in ("embedding", "sentences/s", "slower"))
    # Where the package is missing, its results can be read, and are not judged again.
    assert len(bench.json("results", "--kind", "embedding", PYTHONPATH="")["results"]) == 8
    assert "unknown kind 'embedding'" in bench.cli("recheck", "r1", status=2, PYTHONPATH="").stderr
    revise_run(bench.farm.database, 1)
    assert all(
        each.verdict == "ok" and "sweep-not-checked" in codes(each) for each in bench.farm.results("r1")
    )
    steps = client.get("/api/tasks/t1").json()["attempt"]["steps"]
    assert [step["role"] for step in steps] == ["setup", "background", "measured", "teardown"]


def test_its_check_and_a_background_step_that_dies_decide_verdicts(bench):
    engines = {"sound": embedder(1), "crashing": embedder(1, CRASH=1)}
    job = write_job(bench, engines=engines, models={"narrow": "100.bin"})
    found = {each["engine"]: each["findings"][0] for each in bench.json("submit", job, status=1)["results"]}
    assert (found["sound"]["code"], found["sound"]["verdict"]) == ("wrong-width", "wrong")
    assert "sentences scatters by 10% (1 ± 0.1 sentences/s)" in bench.cli("show", "t2").stdout
    assert (found["crashing"]["verdict"], "SIGABRT" in found["crashing"]["message"]) == ("failed", True)


def test_mistakes_in_its_section_engine_and_transport_name_their_lines(bench):
    for keys, message in (
        (
            {"embedding": {"dimensions": "many"}},
            r"job.yaml:\d+: 'dimensions' under embedding should be a whole",
        ),
        (
            {"benchmark": {"batch": 1}},
            r"job.yaml:\d+: embedder cannot run 'benchmark' tasks. It runs: embedding",
        ),
        ({"engine": {"kind": "mnn", "from": "build"}}, "mnn cannot run 'embedding' tasks"),
    ):
        assert re.search(
            message, bench.cli("submit", write_job(bench, **{"engine": embedder(1)} | keys), status=2).stderr
        )
    assert "embedding" in json.loads(bench.cli("schema", "job").stdout)["properties"]
    bench.inventory.write_text("devices:\n  box:\n    transport: sandbx\n")
    refusal = bench.cli("submit", write_job(bench, engine=embedder(1)), status=2).stderr
    assert "inventory.yaml:3: unknown transport 'sandbx'. Did you mean 'sandbox'?" in refusal


def test_an_engine_of_the_first_release_runs_both_kinds_and_imports(bench):
    job = write_job(
        bench,
        engine={"kind": "first-release", "from": "build"},
        embedding=None,
        benchmark={"env": {"LANES": [2]}},
        correctness={"prompts": [{"text": "The capital of France?", "contains": "Paris"}]},
    )
    check, speed = bench.json("submit", job)["results"]
    assert (check["verdict"], speed["verdict"], speed["metrics"]["decode_tps"]["mean"]) == ("ok", "ok", 32)
    Path("by-hand.txt").write_text("tiny speed 20\n\nsecond try\ntiny speed 21\n")
    imported = bench.json("import", "by-hand.txt", "--set", "decode_tokens=32")["results"]
    assert [each["metrics"]["decode_tps"]["mean"] for each in imported] == [20, 21]
