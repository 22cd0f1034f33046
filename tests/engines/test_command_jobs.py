"""The shipped jobs for outside engines. Scripts stand in for the programs, and print composed output."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.jobs import codes

JOBS = Path(__file__).parents[2] / "jobs"

EXECUTORCH = """Tell a long story. Once {"upon": 1} a time
PyTorchObserver {"prompt_tokens":24,"generated_tokens":127,"model_load_start_ms":1760000000000,\
"model_load_end_ms":1760000002500,"inference_start_ms":1760000003000,"inference_end_ms":1760000008280,\
"prompt_eval_end_ms":1760000003200,"first_token_ms":1760000003201,"SCALING_FACTOR_UNITS_PER_SECOND":1000}
"""
LITERT = """Number of tokens in decode : 128
----- Results -----
Prefill speed:        640.00 tokens/s
Decode speed:         32.00 tokens/s
Init time:            1.2500 s
Time to first token:  0.4312 s
"""
LITERT_NATIVE = """BenchmarkInfo:
    - Init Executor: 1500.00 ms
    - Init Total: 1600.00 ms
  Time to first token: 0.51 s
    Prefill Turn 1: Processed 512 tokens in 477.85ms duration.
      Prefill Speed: 1071.47 tokens/sec.
    Decode Turn 1: Processed 128 tokens in 1m2.5s duration.
      Decode Speed: 2.05 tokens/sec.
"""
ORT = """timings: {"load_s": 0.25, "prompted": 128, "prefill_s": 0.5, "first_token_ms": 501, \
"decode_s": 2, "decoded": 64}
"""
ORT_NATIVE = "Batch size: 1, prompt tokens: 128, tokens to generate: 64\n" + "".join(
    f"{title}:\n\tavg (us):       {us}\n\tavg (tokens/s): 1\n\tp50 (us):       1\n\tstddev (us):    0\n"
    f"\tn:              {n} token(s)\n"
    for title, us, n in [
        ("Prompt processing (time to first token)", "1.6e+06", "1 * 128"),
        ("Token generation", "25000", "63 * 1"),
        ("Token sampling", "12.5", "1 * 1"),
    ]
)
QUERY = {
    "num-prompt-tokens": {"value": 24, "unit": ""},
    "prompt-processing-rate": {"value": 480.0, "unit": "toks/sec"},
    "time-to-first-token": {"value": 50000, "unit": "us"},
    "num-generated-tokens": {"value": 200, "unit": ""},
    "token-generation-rate": {"value": 40.0, "unit": "toks/sec"},
}
CREATE = {"init-time": {"value": 1125000, "unit": "us"}}
GENIE = json.dumps({"components": [{"events": [CREATE, QUERY, {"type": "GenieDialog_free"}]}]}, indent=2)

# By job: the program, what it does, and its prefill_tps, decode_tps, ttft_ms and load_seconds.
CASES = {
    "executorch": ("llama_main", f"cat <<'END'\n{EXECUTORCH}END", (120, 25, 201, 2.5)),
    "litert-lm": ("litert-lm", f"cat <<'END'\n{LITERT}END", (640, 32, 431.2, 1.25)),
    "litert-lm-android": (
        "litert_lm_advanced_main",
        f"log -t native '{LITERT_NATIVE}'",
        (1071.466, 2.048, 510, 1.6),
    ),
    "onnxruntime-genai": ("python", f"[ -s \"$1\" ] && printf %s '{ORT}'", (256, 32, 501, 0.25)),
    "onnxruntime-genai-android": ("model_benchmark", f"printf %s '{ORT_NATIVE}'", (80, 40, 1600, None)),
    "genie": (
        "genie-t2t-run",
        '[ -s genie_config.json ] && [ -x "$ADSP_LIBRARY_PATH/genie-t2t-run" ] && [ ! -e profile.json ] && '
        f"printf %s '{GENIE}' >profile.json",
        (480, 40, 50, 1.125),
    ),
}


def run(workbench, name, script):
    """The job as shipped, but without the wait for a cool device."""
    folder = workbench.folder / name
    program, model = folder / "build" / CASES[name][0], folder / "model"
    for path, text in ((program, f"#!/bin/sh\n{script}\n"), (model / "genie_config.json", "{}")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
        path.chmod(0o755)
    text = (JOBS / f"{name}.yaml").read_text()
    job = yaml.safe_load(text) | {"thermal": {"settle": "0s"}}
    if "driver" in job.get("files", {}):
        job["files"]["driver"] = str(JOBS / job["files"]["driver"])
    (folder / "job.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
    paths = {"BUILD": program.parent, "MODEL": model, "TOKENIZER": model / "genie_config.json"}
    variables = {
        variable: str(paths.get(variable.split("_")[1], program))
        for variable in re.findall(r"--set (\w+)=", text)
    }
    (result,) = workbench.run(folder / "job.yaml", variables=variables)
    return result


def use_a_phone(workbench, lab):
    lab.add_phone("phone")
    workbench.use(lab)


@pytest.mark.parametrize("name", CASES)
def test_a_job_reads_its_engines_figures_from_every_repeat(workbench, request, name):
    if name == "genie" or name.endswith("android"):
        use_a_phone(workbench, request.getfixturevalue("lab"))
    _, script, figures = CASES[name]
    result = run(workbench, name, script)
    metrics = [result.metrics.get(each) for each in ("prefill_tps", "decode_tps", "ttft_ms", "load_seconds")]
    assert [each and each.samples for each in metrics] == [
        figure and pytest.approx((figure,) * 3, rel=1e-5) for figure in figures
    ], result.findings
    # A script ends sooner than its figures allow, and nothing else is wrong with them.
    assert {finding.code for finding in result.findings if finding.verdict} == {"wall-time"}


@pytest.mark.parametrize("name", ["genie", "litert-lm-android"])
def test_a_silent_repeat_does_not_inherit_the_file_or_the_logcat_of_the_one_before(workbench, lab, name):
    use_a_phone(workbench, lab)
    result = run(workbench, name, f"[ -e ran ] && exit 0\n: >ran\n{CASES[name][1]}")
    assert result.verdict == "failed"
    assert "decode_tps in repeats 2, 3 of 3" in result.findings[0].message


def test_litert_lm_fails_on_a_corrupt_model_though_it_exits_with_0(workbench):
    script = """echo An error occurred during benchmarking
echo 'E0000 00:00:1.0 42 engine.cc:854] Failed to create engine: INVALID_ARGUMENT' >&2"""
    result = run(workbench, "litert-lm", script)
    assert result.verdict == "failed"
    assert "load-failed" in codes(result)
