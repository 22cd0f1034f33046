"""MNN's real output, read as a live step and as an imported log."""

import math
import re

import pytest

from farm.engines.mnn import Mnn
from farm.model.evidence import StepResult
from tests.standins.running import correctness, imported, workspace

MNN = Mnn()
OLD, NEW = "mnn-3.4.1", "mnn-3.6.1-4d40bdb"
WITHOUT_FIGURES = {
    *(f"{OLD}/bench-{case}" for case in ("missing-config", "missing-weight")),
    *(f"{NEW}/bench-{case}" for case in ("dynamic-option-broken", "pg-not-a-number", "unknown-flag")),
    *(f"{NEW}/demo-missing-{case}" for case in ("model", "prompt-file", "weight")),
    f"{NEW}/demo-truncated-weight-no-limit",
}


def read(shared, case):
    streams = (shared / "captures" / case / name for name in ("stdout", "stderr"))
    return imported(MNN, "".join(stream.read_text(encoding="utf-8") for stream in streams))


def test_llm_demos_load_time_leaves_out_its_tuning(shared):
    ((_, seen),) = read(shared, f"{NEW}/demo-two-prompts")
    assert seen.measurements["load_seconds"].mean == pytest.approx(0.60007)


def test_every_printed_speed_of_every_capture_is_read_once(shared):
    folders = sorted((shared / "captures").glob("mnn-*/*"))
    assert folders
    for folder in folders:
        case = f"{folder.parent.name}/{folder.name}"
        found = [seen for _, seen in read(shared, case)]
        assert all(bool(seen.missing) == (case in WITHOUT_FIGURES) for seen in found), case
        assert all(bool(seen.placement.fallback) == ("opencl" in case) for seen in found), case
        stdout = re.sub(r".*pp0\+tg0.*", "", (folder / "stdout").read_text(encoding="utf-8"))
        printed = re.findall(r"(?:[\d.]+|inf|nan)(?= ± | tok/s)", stdout)
        figures = [each for seen in found for each in seen.measurements.items()]
        means = [f"{each.mean:.2f}" for name, each in figures if name != "load_seconds" or "bench" in case]
        assert sorted(means) == sorted(printed), case


@pytest.mark.parametrize(
    ("case", "tokens"),
    [
        ("early-eos-tg-profile", 18),
        ("stop-tokens-altered-profile", 4),
        ("stop-tokens-altered-banned-profile", 32),
    ],
)
def test_a_profile_gives_the_tokens_really_generated(shared, case, tokens):
    ((_, seen),) = read(shared, f"{NEW}/bench-{case}")
    assert seen.measurements["decode_tps"].tokens_done == tokens


@pytest.mark.parametrize(
    ("case", "suspect"),
    [(f"{OLD}/bench-kv", True), (f"{NEW}/bench-kv", False), (f"{NEW}/bench-early-eos-tg", True)],
)
def test_only_rows_that_divide_the_tokens_asked_for_may_have_stopped_early(shared, case, suspect):
    assert {seen.may_stop_early for _, seen in read(shared, case)} == {suspect}


def test_optional_columns_become_parameters(shared):
    ((block, _),) = read(shared, f"{NEW}/bench-optional-columns")
    expected = {"sme_ratio": 33, "quant_kv": 1, "flash_attention": False, "sme_cores": 1, "mmap": True}
    assert block.params.items() >= expected.items()


def test_a_missing_weight_file_has_no_size_and_its_errors_stay_with_the_row(shared):
    ((block, seen),) = read(shared, f"{NEW}/bench-missing-weight-kv")
    assert seen.weight_bytes is None
    assert "weight file not found" in block.text


@pytest.mark.parametrize(
    ("case", "text", "cut_short"),
    [
        ("greedy", b"The capital of France is Paris.", False),
        ("opencl-not-built", b"The capital of France is Paris.", False),
        ("weight-tail-cut", b" Shan" * 16, True),
        ("truncated-weight", b"", True),
    ],
)
def test_real_answers_are_read_alone(shared, case, text, cut_short):
    task, stdout = correctness("?"), (shared / "captures" / NEW / f"demo-{case}" / "stdout").read_bytes()
    (step,) = MNN.steps(task, workspace(), {})
    (answer,) = MNN.observe(task, [StepResult(step=step, stdout=stdout)]).answers
    assert (answer.text, answer.cut_short) == (text, cut_short)


@pytest.mark.parametrize(("name", "rows", "inflated"), [("oneplus13", 16, 12), ("pasted-table", 4, 0)])
def test_the_field_logs_give_a_result_for_each_row(shared, name, rows, inflated):
    found = imported(MNN, (shared / "field-logs" / f"mnn-gemma-{name}.txt").read_text(encoding="utf-8"))
    assert len(found) == rows
    assert sum(seen.measurements["decode_tps"].mean > 284 for _, seen in found) == inflated
    assert all(math.isclose(seen.weight_bytes, 994.65 * 2**20) and not seen.missing for _, seen in found)
