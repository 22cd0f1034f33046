"""Crashes, hangs and false passes in older builds of the test program, on a stand-in for them."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.correctness.jobs import messages
from tests.operators.test_live import blamed, counts

STANDIN = Path(__file__).with_name("standin.py")


def write_build(folder, age, faults):
    folder.mkdir(parents=True)
    (folder / "faults.json").write_text(json.dumps(faults))
    start = f'AGE={age} FAULTS=$(cat "${{0%/*}}/faults.json") exec "{sys.executable}" -IS "{STANDIN}" "$@"'
    (folder / "test-backend-ops").write_text(f"#!/bin/sh\n{start}\n")
    (folder / "test-backend-ops").chmod(0o755)


def write_job(folder, section, **keys):
    job = {
        "engine": {"kind": "llama.cpp", "from": "build"},
        "operators": {"backend": "npu", **section},
        **keys,
    }
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
    return folder / "job.yaml"


@pytest.fixture
def run(workbench):
    def on(age, faults, timeout="20m", **section):
        write_build(workbench.folder / "build", age, faults)
        return workbench.run(write_job(workbench.folder, section, timeout=timeout))

    return on


@pytest.mark.parametrize("age", ["old", "middle", "new"])
def test_many_wrong_cases_are_one_sentence(run, age):
    faults = {
        "q4_0.*n=[5-8]": "wrong",
        "f16.*n=1,": "unsupported",
        "f16.*n=2,": "nan-in-both",
        "q4_0.*n=4": "no-memory",
    }
    [result] = run(age, faults, only="MUL_MAT")
    assert counts(result) == {"wrong": 4, "passed": 9, "unsupported": 1, "inconclusive": 2}
    assert (result.verdict, result.findings[0].message) == (
        "wrong",
        "MUL_MAT with q4_0 weights is wrong from 5 rows on (error 0.2, limit 0.0005); 1 to 3 rows pass. "
        "It passes with f16.",
    )


@pytest.mark.parametrize("age", ["middle", "new"])
def test_a_crash_costs_its_own_case_even_if_it_is_the_first_or_loses_output(run, age):
    [result] = run(age, {r"ADD.*64,1,": "crash", r"ROPE.*64,3,": "crash"})
    assert (result.verdict, counts(result)) == ("failed", {"passed": 22, "crashed": 2})
    add, rope = (each.next_step for each in result.findings if each.code == "operator-crashed")
    assert ("ADD" in add, "64,1,1" in add, "ROPE" in rope, "64,3,3" in rope) == (True,) * 4


def test_a_hang_costs_one_case_and_wrong_outranks_it(run):
    [result] = run("middle", {r"ADD.*64,2,": "hang", "ROPE": "wrong"}, case_timeout="4s")
    assert (result.verdict, counts(result)) == ("wrong", {"passed": 19, "crashed": 1, "wrong": 4})
    assert (blamed(result), "hangs" in messages(result)["operator-crashed"]) == (["ROPE"], True)


def test_without_a_list_the_case_that_crashed_is_named_and_the_rest_are_owned_up_to(run):
    add, rope = run("old", {r"ADD.*64,2,": "crash"}, only=["ADD", "ROPE"])
    assert (add.verdict, counts(add), rope.verdict) == ("failed", {"passed": 1, "crashed": 1}, "ok")
    assert "stopped at ADD(type=f32,ne=[64,2,2,1])" in messages(add)["cases-not-run"]


def test_a_crash_after_the_last_case_blames_no_operator(run):
    [result] = run("new", {"exit": "crash"}, only="ADD")
    assert (result.verdict, list(messages(result))) == ("ok", ["crash-at-exit"])


@pytest.mark.parametrize(
    ("age", "faults", "section", "code"),
    [
        ("old", {}, {"only": "ADD", "backend": "HTP1"}, "no-cases"),
        ("old", {}, {"only": "ADDD"}, "no-cases"),
        ("new", {}, {"types": "q80"}, "no-cases"),
        ("new", {"ROPE": "crash-in-list"}, {}, "no-cases"),
        ("new", {"ADD": "nan-in-both"}, {"only": "ADD"}, "nothing-concluded"),
        ("old", {"ADD": "unsupported"}, {"only": "ADD"}, "nothing-concluded"),
    ],
)
def test_what_shows_nothing_is_no_pass(run, age, faults, section, code):
    [result] = run(age, faults, **section)
    assert result.verdict == "failed"
    assert code in messages(result) or "did not finish listing" in result.findings[0].message


def test_an_operator_that_the_backend_lacks_does_not_fail_the_others(run):
    add, rope = run("new", {"ROPE": "unsupported"}, only=["ADD", "ROPE"], types=["f32", "f61"])
    assert (add.verdict, rope.verdict, counts(rope)) == ("ok", "ok", {"unsupported": 4})
    assert "f61" in messages(add)["operators-untested"]


def test_a_bisection_finds_the_build_that_broke_a_kernel(workbench):
    for at in range(4):
        write_build(workbench.folder / "builds" / f"b{at}", "new", {"ROPE": "wrong"} if at >= 2 else {})
    write_job(workbench.folder, {"only": "ROPE"})
    report = workbench.cli("bisect", "job.yaml", "--builds", "builds/*").stdout
    assert "The first bad build is b2." in report
    assert "ROPE with f32 values is wrong in 4 of 4 cases" in report


def test_a_crash_beside_wrong_cases_is_traced_to_its_own_build(workbench):
    for at, faults in enumerate([{}, {"ADD.*64,2": "crash", "ADD": "wrong"}, {"ADD.*64,2": "crash"}]):
        write_build(workbench.folder / "builds" / f"b{at}", "new", faults)
    write_job(workbench.folder, {"only": "ADD"})
    steps = workbench.json("bisect", "job.yaml", "--builds", "builds/*")["steps"]
    assert [each["culprit"][-2:] for each in steps] == ["b1"]


@pytest.mark.parametrize(
    ("fault", "verdict", "said"),
    [
        ("late-crash", "failed", "ADD crashes when its cases run together"),
        ("late-hang", "ok", "hangs only after"),
    ],
)
def test_a_fault_that_needs_earlier_cases_is_not_lost(run, fault, verdict, said):
    [result] = run("new", {"ADD.*64,4": fault}, only="ADD", case_timeout="4s")
    assert (result.verdict, said in result.findings[0].message) == (verdict, True)
