"""Whole jobs on simulated engines."""

import pytest

from farm.api import Farm
from farm.lab import standins
from tests.correctness.jobs import messages, run_job, stages
from tests.real import ROOT

NPU_IS_BROKEN = """\
case $1 in
    cpu) echo "The capital of France is Paris." ;;
    *) for n in $(seq 40); do printf 'orz!'; done ;;
esac
"""


def run_example(lab, folder, **behaviour):
    lab.add_phone("phone")
    model = str(standins.qwen_model(folder))
    build = str(standins.mllm_build(folder, **behaviour))
    variables, said = {"MLLM_BUILD": build, "QWEN_MODEL": model, "QWEN_TOKENIZER": model}, []
    with (
        pytest.MonkeyPatch.context() as patch,
        Farm(inventory=lab.write_inventory(folder / "inventory.yaml"), notify=said.append) as farm,
    ):
        for name, value in lab.env.items():
            patch.setenv(name, value)
        (result,) = farm.results(farm.wait(farm.submit(ROOT / "jobs/qwen-qnn.yaml", variables=variables)).id)
    return result, "\n".join(said)


@pytest.mark.parametrize("shows", ["all", "ends", "count"])
def test_the_think_tag_is_named_with_its_position_and_id_over_adb(lab, tmp_path, shows):
    result, said = run_example(lab, tmp_path, shows=shows)
    assert (result.verdict, result.findings[0].code, stages(result)) == (
        "wrong",
        "unknown-tag",
        {"tokenizer"},
    )
    # Three tags, 'user', 'assistant', three newlines and the prompt's 30 bytes come before it.
    for part in ("lacks <think>", "at position 49", "became id 0"):
        assert part in result.findings[0].message
    assert "<think> and </think>, which the vocabulary lacks" in said


def test_a_runner_with_the_right_template_passes_and_says_what_it_could_not_check(lab, tmp_path):
    result, _ = run_example(lab, tmp_path, think=False)
    assert result.verdict == "ok"
    assert {"parity-partial", "reference-not-run"} <= set(messages(result))


@pytest.mark.parametrize(("argument", "stage"), [("{backend}", "backend"), ("npu", "unknown")])
def test_a_command_is_tried_on_the_devices_cpu_only_if_it_takes_a_backend(tmp_path, argument, stage):
    (script := tmp_path / "chat.sh").write_text(NPU_IS_BROKEN)
    job = {
        "engine": {"kind": "command", "generate": ["sh", script, argument]},
        "models": {"m": script},
        "correctness": {"backend": "npu"},
    }
    result = run_job(tmp_path, job)[0]["m"]
    assert (result.verdict, result.findings[0].code, stages(result)) == ("wrong", "repeating-output", {stage})
