"""MNN's QNN route, on the stand-in programs."""

import json

import pytest
import yaml

from farm.lab import standins
from tests.jobs import codes

COMPILED = {"llm_model": "qnn/llm.mnn", "llm_weight": "llm.mnn.weight", "backend_type": "cpu"}


@pytest.fixture
def run(lab, workbench):
    lab.add_phone("phone")
    workbench.use(lab)
    model = standins.gemma_model(workbench.folder)
    (model / "qnn").mkdir()
    (model / "qnn" / "llm.mnn").write_text("1.50 MiB\n")

    def submit(backend, config=COMPILED, *, without=(), **sections):
        if config:
            (model / "config_qnn.json").write_text(json.dumps(config, indent=1))
        for name in without:
            (model / name).unlink()
        keys = {
            "engine": {"kind": "mnn", "from": str(standins.mnn_build(workbench.folder, early_stop=False))},
            "models": {"m": str(model)},
            "benchmark": {"prompt_tokens": 16, "decode_tokens": 16, "repeats": 1, "backend": backend},
            "thermal": {"settle": "1s"},
        }
        (workbench.folder / "job.yaml").write_text(yaml.safe_dump(keys | sections))
        results = workbench.run(workbench.folder / "job.yaml")
        return [(each, next(iter(workbench.attempts(each)[-1].evidence.steps), None)) for each in results]

    return submit


@pytest.mark.parametrize("backend", ["qnn", "npu"])
def test_the_npu_is_reached_through_the_models_qnn_config(run, backend):
    tasks = run(backend, without=["llm.mnn", "llm.mnn.weight"], correctness={"prompts": "France?"})
    for result, ran in tasks:
        config = json.loads(ran.step.files["farm-config.json"])
        assert (result.verdict, config["llm_model"], config["backend_type"]) == ("ok", "qnn/llm.mnn", "cpu")
        assert "ADSP_LIBRARY_PATH" in ran.step.env
        assert "placement-unknown" not in codes(result)
    assert "-a cpu" in " ".join(tasks[1][1].step.argv)


def test_other_backends_keep_to_the_usual_config(run):
    [(_, on_cpu)] = run("cpu")
    assert "qnn" not in on_cpu.step.files["farm-config.json"]


def test_a_model_that_was_not_compiled_goes_to_hexagon_unless_qnn_is_named(run):
    (_, npu), (qnn, _) = run(["npu", "qnn"], None)
    assert "-a hexagon" in " ".join(npu.step.argv)
    assert (qnn.verdict, "generate_llm_qnn.py" in qnn.findings[0].message) == ("failed", True)


def test_a_config_that_compiles_only_the_vision_model_is_refused(run):
    [(result, _)] = run("qnn", {"llm_model": "llm.mnn", "visual_model": "qnn/visual.mnn"})
    assert "does not put the language model on QNN" in result.findings[0].message
