import csv
import json
import re
from pathlib import Path

import pytest
import yaml

from farm.model.errors import UserError
from tests.report.made_up import farm_says, finding, result, speed, store_run

ROOT = Path(__file__).parents[2]


@pytest.fixture
def two_runs(workbench):
    first = [
        result("Qwen2-7B", metrics=speed(10), params={"threads": 4}),
        result("Qwen2-7B", metrics=speed(20), params={"threads": 8}, device="phone-b"),
        result("<b>|ÜBER[1]", "failed", "f16", kind="correctness", engine="mnn"),
    ]
    fell_back = [finding("implausible"), finding("degraded")]
    second = [
        result("Qwen2-7B", "throttled", metrics=speed(5, valid=False)),
        result("Qwen2-7B", "degraded", metrics=speed(1)),
        result("Qwen2-7B", "implausible", metrics=speed(3), findings=fell_back),
        result("Qwen2-7B", metrics=speed(900), simulated=True),
    ]
    store_run(workbench.farm, "nightly", first)
    store_run(workbench.farm, "trial", second)


@pytest.mark.parametrize(
    ("arguments", "tasks"),
    [
        ("", "4567"),
        ("r1", "123"),
        ("r2 r1 last", "4567123"),
        ("--all", "1234567"),
        ("--model qwen-2-7b", "124567"),
        ("--model *über[1]", "3"),
        ("--device phone-?", "2"),
        ("--engine MNN", "3"),
        ("--quantization FP16", "3"),
        ("--verdict failed,throttled", "34"),
        ("r2 --verdict failed --verdict ok", "7"),
        ("--kind correctness", "3"),
        ("--name night*", "123"),
        ("r2 --name nightly", ""),
        ("--param threads=4,8 --device phone", "1"),
        ("--since 1d", "1234567"),
        ("--since 2999-01-01", ""),
    ],
)
def test_filters_choose_results_across_runs(two_runs, arguments, tasks):
    printed = json.loads(farm_says("results", *arguments.split(), "--json"))
    assert [each["task"] for each in printed["results"]] == [f"t{number}" for number in tasks]


def test_aggregates_hold_only_valid_numbers_with_degraded_and_simulated_apart(two_runs):
    arguments = ("results", "--kind", "benchmark", "--group-by", "model")
    groups = json.loads(farm_says(*arguments, "--json"))["groups"]
    means = [
        (g["apart"], g["metrics"]["decode_tps"]["mean"], g["metrics"]["decode_tps"]["n"]) for g in groups
    ]
    assert means == [([], 15, 2), (["degraded"], 2, 2), (["simulated"], 900, 1)]
    assert (groups[0]["verdicts"], groups[0]["mixes"]) == ({"ok": 2, "throttled": 1}, ["device", "threads"])
    rows = csv.DictReader(farm_says(*arguments, "--format", "csv").splitlines())
    assert [(row["apart"], row["mean"]) for row in rows] == [
        ("", "15.0"),
        ("degraded", "2.0"),
        ("simulated", "900.0"),
    ]
    assert re.search(r"degraded +2 ± 1.41 \(n=2\)", farm_says(*arguments))


@pytest.mark.parametrize("command", ["results", "matrix"])
def test_a_name_stays_text_in_markdown(two_runs, command):
    printed = farm_says(command, "r1", "--format", "markdown")
    assert "| &lt;b&gt;\\|ÜBER\\[1\\] |" in printed
    assert "<" not in printed


def test_the_matrix_shows_changes_in_every_format(workbench):
    store_run(workbench.farm, "before", [result("phi")])
    store_run(workbench.farm, "after", [result("phi1", "failed")])
    for form in ("table", "markdown", "csv", "json"):
        assert "worse" in farm_says("matrix", "--against", "r1", "--alias", "phi=phi1", "--format", form)
    assert "No changes against r1" in farm_says("matrix", "r1", "--against", "r1")
    assert farm_says("matrix", "--format", "csv") == "model,q4_0\r\nphi1,failed\r\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("results r9", "there is no run r9"),
        ("results --verdict faild", "Did you mean 'failed'"),
        ("results --format xml", "Choose from: csv, json, junit"),
        ("results --json --format csv", "contradict"),
        ("results --since 7", "write it like 12h"),
        ("results --param threads", "NAME=VALUE"),
        ("results --param thread=4", "Did you mean 'threads'"),
        ("results r1 --group-by modle", "Did you mean 'model'"),
        ("matrix --rows quant", "two different axes"),
        ("matrix --alias phi", "SPELLING=NAME"),
        ("matrix --aliases absent.yaml", "absent.yaml: cannot be read"),
        ("repro t1", "no commands to repeat"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(two_runs, arguments, message):
    with pytest.raises(UserError, match=message):
        farm_says(*arguments.split())


def test_the_ascend_field_logs_give_the_support_table(shared, workbench):
    for name in ("fp16", "q8_0", "q4_0"):
        farm_says("import", shared / "field-logs" / f"cann-{name}.txt")
    matrix = json.loads(farm_says("matrix", "r1", "r2", "r3", "--json"))
    assert (matrix["columns"], matrix["counts"]["fallback"]) == (["f16", "q8_0", "q4_0"], 20)
    implausible = [
        (cell["row"], cell["column"]) for cell in matrix["cells"] if cell["state"] == "implausible"
    ]
    assert implausible == [("Mixtral-8x7B-Instruct-v0.1", column) for column in ("q8_0", "q4_0")]
    assert "n_dims == src0->ne[0]" in matrix["causes"][0]["signature"]
    assert matrix["causes"][0]["count"] == 19
    with pytest.raises(UserError, match="was imported from"):
        farm_says("repro", "t1")


def test_the_documented_script_runs(workbench, capsys):
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1]
    job = yaml.safe_load(workbench.job(benchmark={"threads": [1, 2]}).read_text())
    job["engine"]["run"].append("{threads}")
    exec(re.sub(r"job = \{.*?\n\}", "", script, flags=re.DOTALL), {"job": job})
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == [["0", "here", "1", "ok", "100.0"], ["1", "here", "2", "ok", "100.0"]]


def test_the_docs_name_all_that_is_public():
    from farm import api

    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in api.__all__ if f"`{name}" not in page] == []
