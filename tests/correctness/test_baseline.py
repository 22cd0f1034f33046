"""`reference: baseline` on programs that only answer, and the build that triage needs."""

import json

import pytest

from farm.api import Farm
from farm.artifacts.sources import Sources
from farm.lab import standins
from farm.model.errors import UserError
from tests.correctness.jobs import messages, run_job, stages

RIGHT, FLUENT = "echo The capital of France is Paris.", "echo I would rather talk about the weather today."
GARBLED = "for n in $(seq 40); do printf 'orz!'; done"


def patch_against(folder, main, patch, **keys):
    (folder / "model").write_text("weights")
    engines = {
        name: {"kind": "command", "generate": ["sh", "-c", line]}
        for name, line in (("main", main), ("patch", patch))
    }
    job = {
        "engines": engines,
        "baseline": "main",
        "models": {"m": "model"},
        "correctness": {"reference": "baseline"},
    }
    return run_job(folder, job | keys)[0]["m"]


def test_a_patch_that_answers_as_the_baseline_does_is_ok(tmp_path):
    result = patch_against(tmp_path, RIGHT, RIGHT)
    assert (result.engine, result.verdict) == ("patch", "ok")
    assert {"greedy-passed", "divergence-not-run"} <= messages(result).keys()


def test_a_patch_that_is_fluent_and_answers_otherwise_is_wrong(tmp_path):
    result = patch_against(tmp_path, RIGHT, FLUENT)
    assert (result.verdict, result.findings[0].code, stages(result)) == (
        "wrong",
        "reference-disagrees",
        {"backend"},
    )


@pytest.mark.parametrize(("main", "why"), [(GARBLED, "is wrong itself"), ("exit 3", "did not answer")])
def test_a_patch_that_mends_the_baseline_is_not_wrong_for_it(tmp_path, main, why):
    result = patch_against(tmp_path, main, RIGHT)
    assert result.verdict == "ok"
    assert why in messages(result)["reference-not-run"]


def test_a_job_with_no_baseline_is_told_what_it_lacks(tmp_path):
    with pytest.raises(UserError, match="needs two or more 'engines', and 'baseline:'"):
        patch_against(tmp_path, RIGHT, RIGHT, baseline=None)


@pytest.fixture
def fetched(monkeypatch):
    """The conda sources that were asked for. None can be had."""
    asked, build = [], Sources.build

    def recording(self, source, **options):
        if not source.startswith("conda:"):
            return build(self, source, **options)
        asked.append(source)
        raise UserError("offline")

    monkeypatch.setattr(Sources, "build", recording)
    return asked


def cann_job(folder, model):
    return {
        "engine": {
            "kind": "llama.cpp",
            "from": standins.cann_build(folder),
            "env": {"ASCEND_RT_VISIBLE_DEVICES": "0"},
        },
        "models": {"m": standins.cann_models(folder) / model},
        "correctness": {
            "backend": "npu",
            "prompts": {"text": "What is the capital of France?", "contains": "Paris"},
        },
    }


@pytest.mark.parametrize(
    ("model", "stage"), [("sim-dense-F16.gguf", set()), ("sim-softcap-Q4_0.gguf", {"backend"})]
)
def test_no_trusted_build_is_fetched_while_the_device_can_tell(tmp_path, fetched, model, stage):
    result = run_job(tmp_path, cann_job(tmp_path, model))[0]["m"]
    assert (stages(result), fetched) == (stage, [])


def test_it_is_fetched_for_a_file_that_is_wrong_on_the_devices_cpu_too(tmp_path, fetched):
    job = cann_job(tmp_path, "sim-dense-F16.gguf")
    job["correctness"]["prompts"]["contains"] = "Rome"
    assert stages(run_job(tmp_path, job)[0]["m"]) == {"conversion"}
    assert len(fetched) == 1


def test_farm_fetch_gets_it_beforehand(tmp_path, fetched):
    (tmp_path / "job.yaml").write_text(json.dumps(cann_job(tmp_path, "sim-dense-F16.gguf"), default=str))
    (tmp_path / "inventory.yaml").write_text(
        f"devices: {{here: {{transport: local, folder: {tmp_path}/device}}}}"
    )
    with Farm(inventory=tmp_path / "inventory.yaml") as farm:
        farm.plan(farm.read(tmp_path / "job.yaml", {}), purpose="fetch")
    assert len(fetched) == 1
