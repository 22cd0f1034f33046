"""Hand-made logs of the test program, and the log of a model's graph. All are composed."""

import csv
import io

import pytest

from farm.engines.llama_cpp.operators.graph import read_graph
from farm.model.evidence import Step, StepResult
from tests.checks.judging import judged, live
from tests.operators.test_live import blamed, counts

HEADING = "Testing 2 devices\n\nBackend 1/2: HTP0\n  Device description: Hexagon\n\n"
SUMMARY = "  1/2 tests passed\n  Backend HTP0: FAIL\n"


def case(rows):
    return f"ADD(type=f32,ne=[64,{rows},1,1])"


PASSED = f"  {case(1)}: OK\n"


@pytest.fixture
def imported(workbench):
    def read(text):
        (workbench.folder / "ops.log").write_text(text)
        workbench.start("import", "ops.log").communicate()
        return list(workbench.farm.results("last"))

    return read


@pytest.mark.parametrize(
    ("text", "verdict", "said"),
    [
        (
            f"{PASSED}[ADD] ERR = 0.5 > 0.0000001   {case(2)}: FAIL\n{SUMMARY}",
            "wrong",
            "error 0.5, limit 1e-07",
        ),
        (f"{PASSED}  {case(2)}: [ADD] NMSE = 0.5 > 0.0000001 FAIL\n{SUMMARY}", "wrong", "error 0.5"),
        (
            f"[ADD] NaN at index 1 (HTP0=nan CPU=nan) [ADD] ERR = 0.5 > 0.1   {case(2)}: FAIL\n{SUMMARY}",
            "wrong",
            "error 0.5",
        ),
        (
            f"{PASSED}[ADD] NaN at index 1 (HTP0=nan CPU=-nan)   {case(2)}: FAIL\n{SUMMARY}",
            "ok",
            "CPU gives NaN too",
        ),
        (f"{PASSED}  {case(2)}: Segmentation fault (core dumped)\n", "failed", "ADD with f32 values crashes"),
        (PASSED, "failed", "the log ends before the program did"),
        (f"{PASSED}\nFailing tests:\n  {case(2)}\n{SUMMARY}", "failed", "lacks their errors"),
        (
            f"  {case(1)}:   2580 runs -  0.39 us/run\n  Backend HTP0: OK\n",
            "failed",
            "No case passed or failed",
        ),
    ],
)
def test_a_log_gets_the_verdict_of_its_cases(imported, text, verdict, said):
    [result] = imported(HEADING + text)
    assert (result.verdict, result.params["backend"]) == (verdict, "HTP0")
    assert said in result.findings[0].message


def test_csv_keeps_its_backends_apart(imported):
    header = (
        '"backend_name","op_name","op_params","test_mode","supported","error_message","backend_reg_name"\n'
    )
    rows = [("HTP0", ""), ("GPUOpenCL", "test failed")]
    npu, gpu = imported(
        header
        + "".join(
            f'"{name}","ADD","type=f32,ne=[64,1,1,1]","test","1","{error}","x"\n' for name, error in rows
        )
    )
    assert (npu.verdict, gpu.verdict, gpu.params["backend"]) == ("ok", "wrong", "GPUOpenCL")
    assert "-b GPUOpenCL" in gpu.findings[0].next_step


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_csv_from_a_spreadsheet_is_read_and_a_damaged_row_is_owned_up_to(imported, separator):
    rows = [
        [
            "backend_name",
            "op_name",
            "op_params",
            "test_mode",
            "supported",
            "error_message",
            "backend_reg_name",
        ]
    ]
    rows += [
        ["HTP0", "ADD", f"type=f32,ne=[64,{at},1,1]", "test", flag, "", "HTP"]
        for at, flag in enumerate("1?1")
    ]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    [result] = imported(text.getvalue())
    assert (result.verdict, counts(result)) == ("failed", {"passed": 2})
    assert "1 of the log's rows" in result.findings[0].message


def test_a_long_log_counts_each_case_once(imported):
    passes = "".join(f"  {case(rows)}:{' ' * 100}OK\n" for rows in range(2, 17_000))
    text = f"[ADD] ERR = 0.5 > 0.1   {case(1)}: FAIL\n{passes}\nFailing tests:\n  {case(1)}\n{SUMMARY}"
    first, *others = imported(HEADING + text)
    assert (blamed(first), {each.verdict for each in others}) == (["ADD"], {"ok"})
    assert sum(map(counts, others), counts(first)) == {"wrong": 1, "passed": 16_998}


def test_a_graph_names_backends_and_the_test_program_devices():
    graph = read_graph(
        "## SPLIT #0: CPU # 0 inputs\nnode #  0 (  GET_ROWS):  embd (   0K) [  CPU     ]\n"
        "## SPLIT #1: OpenCL # 1 inputs\nnode #  1 (  RMS_NORM):  norm-0 (   0K) [OpenC     ]\n"
        "## SPLIT #2: CPU # 1 inputs\nnode #  2 (FLASH_ATTN):  attn-0 (   0K) [  CPU     ]\n"
    )
    assert (graph.operators((), "GPUOpenCL"), graph.fallbacks) == (["RMS_NORM"], {"FLASH_ATTN_EXT": 1})


def test_a_link_that_is_lost_in_the_follow_up_leaves_the_verdict():
    table = "| model | backend | test | t/s |\n|-|-|-|-|\n| m | CPU | tg32 | 41.50 ± 0.20 |\n"
    cut = StepResult(step=Step(name="graph", argv=()))
    assert judged(live(table, ending="lost")).verdict == "lost"
    assert judged(live(table, ending="lost", operator_steps=(cut,))).verdict == "ok"
