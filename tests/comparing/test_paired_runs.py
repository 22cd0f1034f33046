"""Whole paired runs. The engine is a script that prints the speeds it is told to."""

import json
from collections import Counter

import pytest

from farm.api import Farm
from farm.report.comparison import against_baseline
from farm.report.history import trends

# Its first argument is a list, of which each invocation takes the next: a speed, `crash` or `slowly`.
ENGINE = """#!/bin/sh
count=$2; echo >> $count; set -- $(echo $1 | tr , ' ')
shift $(( ($(wc -l < $count) - 1) % $# ))
case $1 in crash) exit 3;; slowly) sleep 3; set -- 20;; esac
echo "decode: $1"
"""


def write_job(folder, speeds, *, counts=None, own=None, **more):
    (folder / "bin").mkdir()
    (folder / "bin" / "bench").write_text(ENGINE)
    (folder / "model.bin").write_text("weights")
    engines = {
        name: {
            "kind": "command",
            "from": "bin",
            "run": [
                "bench",
                "{speeds}",
                f"{counts or folder}/{name}.count",
                *(f"{{{key}}}" for key in (*more.get("benchmark", ()), *(own or {}).get(name, ()))),
            ],
            "params": {"speeds": each, **(own or {}).get(name, {})},
            "metrics": {"decode_tps": {"pattern": r"decode: (\S+)"}},
        }
        for name, each in speeds.items()
    }
    job = {"engines": engines, "baseline": "old", "models": {"m": "model.bin"}, "benchmark": {}} | more
    (folder / "job.yaml").write_text(json.dumps(job))
    return folder / "job.yaml"


@pytest.fixture
def here(tmp_path, home):
    device = {"transport": "local", "folder": str(tmp_path / "device")}
    (tmp_path / "inventory.yaml").write_text(json.dumps({"devices": {"here": device}}))
    return tmp_path / "inventory.yaml"


def run(inventory, job):
    with Farm(inventory=inventory) as farm:
        return sorted(farm.results(farm.wait(farm.submit(job)).id), key=lambda result: result.ended_at)


def test_a_quiet_pair_is_interleaved_stops_early_and_gates_ci(farm, here, tmp_path):
    job = write_job(tmp_path, {"old": "50,50.1,49.9", "new": "45.1,45,44.9"})
    done = farm("submit", job, "--inventory", here)
    assert done.status == 0
    lines = done.out.splitlines()
    assert sum(line.endswith(" ok") for line in lines) == 2
    assert lines[-1].split()[:2] == ["slower", "-10.0%"]
    assert lines[-1].endswith("4 rounds")
    with Farm() as api:
        order = [each.engine for each in sorted(api.results("last"), key=lambda result: result.ended_at)]
        nightly = {
            each.label.split()[0]: [point.value for point in each.points] for each in trends(api.database)
        }
    assert len(order) == 8
    assert all(order[i : i + 2] == order[i + 2 : i + 4][::-1] for i in (0, 4))
    assert nightly == {"old": [50], "new": [pytest.approx(45.05)]}
    assert farm("compare", "--fail-on", "regression").status == 1
    (row,) = json.loads(farm("compare", "new", "old", "--json").out)["rows"]
    assert (row["change"]["paired"], row["change"]["outcome"]) == (True, "faster")


def test_a_noisy_pair_runs_to_its_budget_and_claims_nothing(here, tmp_path):
    results = run(here, write_job(tmp_path, {"old": "50,60,40", "new": "42,50,61,47"}, paired={"rounds": 8}))
    assert Counter(each.round for each in results) == dict.fromkeys(range(1, 9), 2)
    assert [row.change.outcome for row in against_baseline(results, "old").rows] == ["not enough data"]


def test_a_failing_engine_leaves_the_rounds_and_the_others_go_on(here, tmp_path):
    results = run(
        here, write_job(tmp_path, {"old": "50", "new": "50", "bad": "50,crash"}, paired={"rounds": 4})
    )
    assert Counter(each.engine for each in results) == {"old": 4, "new": 4, "bad": 2}
    rows = against_baseline(results, "old").rows
    assert {row.candidate.label: row.is_regression for row in rows} == {"bad": True, "new": False}


def test_a_failing_baseline_ends_the_comparison(here, tmp_path):
    results = run(here, write_job(tmp_path, {"old": "crash", "new": "50"}))
    (row,) = against_baseline(results, "old").rows
    assert (len(results), row.baseline.broken, row.change.ratio, row.is_regression) == (
        2,
        "failed",
        None,
        False,
    )


def test_each_cell_stays_on_one_phone_and_a_throttled_attempt_is_repeated_in_its_round(lab, home, tmp_path):
    phones = [lab.add_phone(name) for name in ("phone-a", "phone-b")]
    for phone in phones:
        phone.throttle_next_load(after=1.5)
    job = write_job(
        tmp_path,
        {"old": "50,slowly,50", "new": "45"},
        counts="/data/local/tmp",
        benchmark={"threads": [1, 2]},
        paired={"rounds": 2},
        thermal={"settle": 1},
    )
    results = run(lab.write_inventory(tmp_path / "inventory.yaml"), job)
    assert len({(each.group, each.device) for each in results}) == len({each.device for each in results}) == 2
    assert {each.verdict for each in results} == {"ok"}
    assert [(each.engine, each.round) for each in results if each.attempts > 1] == [("old", 2)] * 2
    rows = against_baseline(results, "old").rows
    assert [(row.change.ratio, row.change.n) for row in rows] == [(pytest.approx(0.9), (2, 2))] * 2


def test_engines_may_take_different_numbers_of_npus(lab, home, tmp_path):
    lab.add_server("atlas", npus=2)
    own = {"old": {"npus": "1"}, "new": {"npus": "2"}}
    job = write_job(
        tmp_path, {"old": "50", "new": "90"}, own=own, counts=".", paired={"rounds": 2}, deadline=200
    )
    results = run(lab.write_inventory(tmp_path / "inventory.yaml"), job)
    assert {(each.engine, len(each.slots), each.verdict) for each in results} == {
        ("old", 1, "ok"),
        ("new", 2, "ok"),
    }
