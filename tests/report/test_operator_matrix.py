import csv
import json
import re

import pytest

from farm.model.device import DeviceFacts
from farm.report.matrix import build_matrix
from farm.report.operators import layout
from tests.report.made_up import cases, farm_says, finding, piece, result, store_run

FORMATS = ("table", "markdown", "csv", "json")
ADD = cases("ADD", passed=2)


def grid(*results, **options):
    table = layout.grid_table(build_matrix(results, **options).operators)
    return [list(map(str, row)) for row in (table.columns, *table.rows)]


@pytest.mark.parametrize(
    ("counts", "text"),
    [
        ({"passed": 30}, "✓ 30 passed"),
        ({"passed": 30, "inconclusive": 4}, "◐ 30 passed, 4 inconclusive"),
        ({"unsupported": 1, "passed": 1}, "◐ 1 passed, 1 unsupported"),
        ({"unsupported": 2, "inconclusive": 1}, "? 1 inconclusive, 2 unsupported"),
        ({"unsupported": 2}, "○ 2 unsupported"),
        ({"passed": 1, "crashed": 1}, "✗ 1 crashed, 1 passed"),
        ({"crashed": 2, "wrong": 1}, "≠ 1 wrong, 2 crashed"),
    ],
)
def test_a_cell_is_passed_only_if_every_case_is(counts, text):
    assert grid(piece(cases("ADD", **counts)))[1] == ["ADD", "f32", text]


def test_types_that_end_alike_share_a_row():
    fine = [cases("MUL_MAT", f"q{bits}", passed=2) for bits in range(1, 9)]
    assert grid(piece(*fine, cases("MUL_MAT", "f16", wrong=1)))[1:] == [
        ["MUL_MAT", "f16", "≠ 1 wrong"],
        ["MUL_MAT", "q8, q7, q6, q5, q4, q3", "✓ 12 passed"],
        ["MUL_MAT", "q2, q1", "✓ 4 passed"],
    ]


def test_identical_devices_share_a_column_unless_each_did_the_same_work():
    first, second = (piece(ADD, device=name, params={"part": f"{at}/2"}) for at, name in ((1, "a"), (2, "b")))
    assert grid(first, second) == [["operator", "types", "any OnePlus 13"], ["ADD", "f32", "✓ 4 passed"]]
    assert grid(first, second, columns="device")[0][2:] == ["a", "b"]
    assert grid(piece(ADD, device="a"), piece(ADD, device="b"))[0][2:] == ["a", "b"]


def test_other_chips_backends_and_engines_get_their_own_columns():
    assert grid(*(piece(ADD, params={"backend": name}) for name in ("gpu", "npu")))[0][2:] == [
        *("phone gpu", "phone npu")
    ]
    assert grid(piece(ADD, engine="new"), piece(cases("MUL", passed=1), engine="old"))[:2] == [
        ["operator", "types", "phone new", "phone old"],
        ["ADD", "f32", "✓ 2 passed", "· untested"],
    ]
    chips = {
        name: DeviceFacts(platform="android", model="S24", soc=name[0]) for name in ("x1", "x2", "y1", "y2")
    }
    pieces = [piece(ADD, device=name, facts=facts, params={"part": name}) for name, facts in chips.items()]
    assert grid(*pieces)[0][2:] == ["any S24 (x)", "any S24 (y)"]


def test_a_later_run_replaces_a_cell_however_it_was_cut():
    old = piece(cases("ADD", wrong=2), cases("MUL", wrong=1), run="r9", params={"part": "1/2"})
    assert [row[2] for row in grid(old, piece(ADD, run="r10"))[1:]] == ["✓ 2 passed", "≠ 1 wrong"]


def test_pieces_with_missing_cases_are_listed_until_a_later_run_fills_them():
    def gaps(*results):
        return [gap.reason for gap in build_matrix(results).operators.gaps]

    blamed, late = finding("wrong", "operator-wrong"), finding(None, "timeout", "9 cases had not run.")
    wrong, lost = cases("ADD", wrong=1), piece(verdict="lost", run="r2")
    assert gaps(piece(wrong, verdict="wrong", findings=[blamed])) == []
    assert gaps(piece(wrong, verdict="wrong", findings=[blamed, late])) == [late.message]
    assert gaps(piece(verdict=None, attempts=0, device=None, facts=None)) == ["No case has a result."]
    assert gaps(piece(ADD, run="r1"), lost) == ["It went so."]
    assert gaps(piece(ADD, run="r3"), lost) == []


def test_a_fault_is_told_once_for_all_its_types_and_devices():
    broken = [cases("MUL_MAT", type_, passed=4, wrong=4) for type_ in ("q8_0", "q5_0", "q4_0")]
    pieces = [piece(*broken, device="a"), piece(*broken, cases("MUL_MAT", "f16", wrong=1), device="b")]
    alone, shared = build_matrix(pieces).operators.failures
    assert (alone.devices, shared.devices) == (("b",), ("a", "b"))
    assert re.fullmatch(r"MUL_MAT with q8_0 .* 1 to 4 rows pass\. Likewise with q5_0, q4_0\.", shared.summary)


@pytest.mark.parametrize(
    ("before", "now", "change"),
    [
        ({"passed": 4}, {"passed": 3, "wrong": 1}, "newly wrong"),
        ({"wrong": 4}, {"wrong": 3, "crashed": 1}, "newly crashed"),
        ({"wrong": 1, "passed": 3}, {"wrong": 4}, "more failures"),
        ({"wrong": 4}, {"wrong": 1, "passed": 3}, "fewer failures"),
        ({"wrong": 1, "passed": 3}, {"passed": 4}, "fixed"),
        ({"wrong": 1, "passed": 3}, {"passed": 3, "unsupported": 1}, "newly unsupported"),
        ({"wrong": 1, "passed": 3}, {"passed": 3, "inconclusive": 1}, "newly inconclusive"),
        ({"wrong": 1, "passed": 3}, {"passed": 3}, "fewer cases"),
        ({"unsupported": 4}, {"passed": 4}, "newly supported"),
        ({"passed": 4}, {"inconclusive": 4}, "newly inconclusive"),
        ({"inconclusive": 4}, {"passed": 4}, "newly passed"),
        ({}, {"passed": 1}, "new"),
        ({"passed": 1}, {}, "not tested"),
        ({"passed": 3, "inconclusive": 1}, {"passed": 2, "inconclusive": 2}, None),
        ({"passed": 3}, {"passed": 4, "unsupported": 1}, None),
    ],
)
def test_changes_follow_a_cell_to_an_identical_device(before, now, change):
    earlier = piece(cases("ADD", **before), device="a", engine="old")
    matrix = build_matrix([piece(cases("ADD", **now), device="b", run="r2")], against=[earlier])
    assert [each.direction for each in matrix.operators.changes] == ([change] if change else [])


def test_fallbacks_are_ranked_by_distinct_models_of_the_newest_runs():
    results = [
        result("phi", "degraded", bits, fallbacks={"SOFT_MAX": 90}) for bits in ("f16", "q8_0", "q4_0")
    ]
    results += [
        result(name, "degraded", device=name[0], fallbacks={"ROPE": len(name)})
        for name in ("gemma", "Qwen-2", "qwen2")
    ]
    results += [result("mended", "degraded", fallbacks={"ROPE": 1, "GELU": 1}), result("mended", run="r2")]
    ranked = build_matrix(results).fallbacks
    assert [(each.operator, len(each.models), each.nodes) for each in ranked] == [
        ("ROPE", 2, 6),
        ("SOFT_MAX", 1, 90),
    ]


def test_a_cause_names_the_operator_that_triage_blames():
    def blaming(operator, verdict):
        culprit = finding(
            None, "operator-wrong", f"{operator} is wrong.", signature=f"operator-wrong: {operator}"
        )
        return result(
            operator, verdict, findings=[finding(verdict, "it"), finding(None, "stage-backend"), culprit]
        )

    causes = build_matrix([blaming("ROPE", "wrong"), blaming("ADD", "failed")]).causes
    assert [(each.signature, each.message) for each in causes] == [
        ("it (operator: ADD)", "ADD is wrong."),
        ("it (stage: backend; operator: ROPE)", "ROPE is wrong."),
    ]


@pytest.fixture
def runs(workbench):
    store_run(workbench.farm, "before", [piece(cases("MUL_MAT", "q4_0", passed=8))])
    wrong = piece(cases("MUL_MAT", "q4_0", passed=4, wrong=4), cases("ADD", "=<b>|\x1b", wrong=1))
    store_run(workbench.farm, "after", [wrong, piece(verdict="lost", params={"operator": "ROPE"})])
    store_run(workbench.farm, "both", [piece(ADD), result("phi", "degraded", fallbacks={"SOFT_MAX": 90})])


def test_every_format_shows_failures_gaps_changes_and_fallbacks(runs):
    for form in FORMATS:
        alone, both = (farm_says("matrix", run, "--format", form) for run in ("r2", "r3"))
        assert alone.count("is wrong from 5 rows on") == (2 if form == "json" else 1)
        assert "It went so." in alone
        assert "\x1b" not in alone
        assert form == "json" or not re.search(r"model|Cells", alone)
        assert all(re.search(word, both) for word in ("phi", "ADD", "SOFT_MAX", "fallback"))
        assert "newly wrong" in farm_says("matrix", "r2", "--against", "r1", "--format", form)
    assert "<" not in farm_says("matrix", "r2", "--format", "markdown")
    assert "No changes of operators against r1" in farm_says("matrix", "r1", "--against", "r1")


def test_the_csv_of_operator_tests_is_one_table(runs):
    rows = csv.DictReader(farm_says("matrix", "r2", "--format", "csv").splitlines())
    assert [(row["operator"], row["type"][:2], row["state"], row["passed"]) for row in rows] == [
        ("ADD", "'=", "wrong", "0"),
        ("MUL_MAT", "q4", "wrong", "4"),
        ("ROPE", "", "incomplete", ""),
    ]


def test_results_count_the_cases_of_a_task(runs):
    for command in ("results r2", "results r2 --format markdown", "results r2 --format junit", "show t2"):
        assert "5 wrong, 4 passed" in farm_says(*command.split())
    rows = csv.DictReader(farm_says("results", "r3", "--format", "csv").splitlines())
    assert [(row["cases.passed"], row["cases.wrong"]) for row in rows] == [("2", "0"), ("", "")]


def test_an_imported_log_gives_a_column_for_each_backend(workbench):
    case = "MUL_MAT(type_a=q4_0,type_b=f32,m=16,n=1,k=256)"
    log = workbench.folder / "ops.txt"
    log.write_text(
        f"Backend 1/2: HTP0\n[MUL_MAT] ERR = 0.2 > 0.000500000   {case}: FAIL\n"
        f"Backend 2/2: Vulkan0\n  {case}: OK\n"
    )
    farm_says("import", log)
    cells = json.loads(farm_says("matrix", "--json"))["operators"]["cells"]
    assert [(cell["column"], cell["state"]) for cell in cells] == [("HTP0", "wrong"), ("Vulkan0", "passed")]
