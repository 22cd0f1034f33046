"""The real test-backend-ops, on the lab's accelerator and on BLAS."""

import subprocess
from collections import Counter

import pytest
import yaml

from tests.correctness.jobs import messages
from tests.jobs import codes
from tests.real import ROOT


@pytest.fixture
def write(workbench, current_llama_bin):
    (workbench.folder / "home").mkdir()
    (workbench.folder / "home" / "cache").symlink_to(ROOT / ".cache" / "real")

    def job(build=current_llama_bin, **keys):
        keys = {"engine": {"kind": "llama.cpp", "from": str(build)}, **keys}
        (workbench.folder / "job.yaml").write_text(yaml.safe_dump(keys))
        return workbench.folder / "job.yaml"

    return job


@pytest.fixture
def accelerator(lab, workbench, current_llama_bin):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    return lab.add_accelerator(phone)


def counts(result) -> Counter:
    return sum((Counter(each.counts) for each in result.operators), Counter())


def blamed(result) -> list[str]:
    return [each.message.split()[0] for each in result.findings if each.code == "operator-wrong"]


def test_the_example_spreads_over_npus_and_names_the_broken_kernel(
    lab, workbench, write, current_llama_bin, smollm_q4_0
):
    lab.add_accelerator(lab.add_server("atlas", npus=2))
    lab.add_accelerator(lab.add_phone("phone-b")).break_kernel("MUL_MAT", weights="q4_0", from_rows=5)
    workbench.use(lab)
    keys = yaml.safe_load((ROOT / "jobs" / "operators.yaml").read_text())
    del keys["engine"]
    *parts, phone = workbench.run(write(**keys | {"models": {"smollm2": str(smollm_q4_0)}}))

    assert [(each.verdict, each.params["part"]) for each in parts] == [("ok", "1/2"), ("ok", "2/2")]
    assert sum(counts(each).total() for each in parts) == counts(phone).total()
    assert (phone.verdict, blamed(phone)) == ("wrong", ["MUL_MAT"])
    assert "q4_0 weights is wrong from 5 rows on" in phone.findings[0].message
    assert "1 to 4 rows pass" in phone.findings[0].message
    cells = workbench.json("matrix")["operators"]["cells"]
    assert [(each["operator"], each["type"]) for each in cells if each["state"] == "wrong"] == [
        ("MUL_MAT", "q4_0")
    ]


def test_a_crash_costs_one_case_and_its_log_can_be_imported(workbench, write, accelerator):
    job = write(operators={"backend": "RPC0", "only": ["sqr"], "types": "f32"})
    [healthy] = workbench.run(job)
    assert (healthy.verdict, set(counts(healthy))) == ("ok", {"passed"})

    accelerator.break_kernel("SQR", from_rows=100, effect="crash")
    [result] = workbench.run(job)
    assert (result.verdict, result.findings[0].code) == ("failed", "operator-crashed")
    assert counts(result).total() == counts(healthy).total() > counts(result)["crashed"] > 0
    assert "newly crashed" in workbench.cli("matrix", "r2", "--against", "r1").stdout

    crashes = counts(result)["crashed"]
    accelerator.break_kernel("SQR", from_rows=100)
    [result] = workbench.run(job)
    assert counts(result)["wrong"] == crashes
    repeated = subprocess.run(
        ["sh"], input=workbench.cli("repro", result.task).stdout, text=True, capture_output=True
    )
    assert "FAIL" in repeated.stdout
    (workbench.folder / "by-hand.log").write_text(repeated.stdout)
    workbench.cli("import", "by-hand.log", status=1)
    [imported] = workbench.farm.results("last")
    assert (imported.verdict, blamed(imported), counts(imported)) == ("wrong", ["SQR"], counts(result))


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"backend": "RPC7", "only": "SQR"}, "none of them is 'rpc7'"),
        ({"backend": "RPC0", "only": "MUL_MATT"}, "no case of mul_matt"),
    ],
)
def test_a_misspelling_is_a_failure(workbench, write, accelerator, section, message):
    [result] = workbench.run(write(operators=section))
    assert (result.verdict, result.findings[0].code) == ("failed", "no-cases")
    assert message in result.findings[0].message.lower()


def test_triage_names_a_kernel_that_is_wrong_only_in_large_batches(
    workbench, write, accelerator, smollm_q4_0
):
    accelerator.break_kernel("RMS_NORM", from_rows=16, effect="nan")
    prompts = [{"text": "What is the capital of France?", "contains": "Paris"}]
    section = {"prompts": prompts, "backend": "RPC0", "threads": 1, "max_tokens": 8}
    [result] = workbench.run(write(models={"m": str(smollm_q4_0)}, correctness=section))
    assert (result.verdict, blamed(result)) == ("wrong", ["RMS_NORM"])
    assert "from 16 rows on" in messages(result)["operator-wrong"]
    assert "operator: RMS_NORM" in workbench.cli("matrix").stdout


def test_operators_that_fell_back_are_counted_apart_from_the_timed_run(
    workbench, write, accelerator, smollm_q4_0
):
    section = {
        "prompt_tokens": 16,
        "repeats": 1,
        "threads": 1,
        "backend": "RPC0",
        "args": ["-ot", "ffn_down=CPU"],
    }
    [result] = workbench.run(write(models={"m": str(smollm_q4_0)}, benchmark=section))
    assert (result.verdict, result.fallbacks["MUL_MAT"]) == ("degraded", 30)
    assert "MUL_MAT ×30" in messages(result)["graph-splits"]
    evidence = workbench.attempts(result)[-1].evidence
    assert not any("GGML_SCHED_DEBUG" in each.step.env for each in evidence.steps)


def test_on_blas_all_but_matrix_products_fall_back(workbench, write, llama_bin, smollm_q4_0):
    section = {"prompt_tokens": 64, "repeats": 1, "threads": 1, "backend": "blas"}
    [result] = workbench.run(write(llama_bin, models={"m": str(smollm_q4_0)}, benchmark=section))
    assert "operators-on-cpu" in codes(result)
    assert (result.fallbacks["RMS_NORM"], result.fallbacks["ROPE"]) == (61, 60)
    assert result.fallbacks["MUL_MAT"] == 30  # Of 271. BLAS leaves it one of attention's in each layer.
    assert {each["operator"] for each in workbench.json("matrix")["fallbacks"]} == set(result.fallbacks)
