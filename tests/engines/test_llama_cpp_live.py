"""The planned steps, run on real builds."""

import os
import subprocess
from dataclasses import replace

import pytest

from farm.model.evidence import Step, StepResult
from farm.model.prompts import PlannedPrompt
from tests.engines.llama_cpp_samples import ENGINE, WORKSPACE, benchmark, correctness

FRANCE = PlannedPrompt(text="What is the capital of France?", max_tokens=12)


def speeds(seen):
    return {name: figure for name, figure in seen.measurements.items() if name != "load_seconds"}


@pytest.fixture(params=["llama_bin", "old_llama_bin", "current_llama_bin"])
def workspace(request, smollm_q4_0):
    programs = request.getfixturevalue(request.param)
    libraries = (str(programs.parent / "lib"),)
    return replace(WORKSPACE, programs=str(programs), libraries=libraries, model=str(smollm_q4_0))


def execute(step, workspace, folder):
    for name, text in step.files.items():
        (folder / name).write_bytes(text.encode())
    env = os.environ | step.env | {"LD_LIBRARY_PATH": ":".join(workspace.libraries), "MKL_NUM_THREADS": "1"}
    argv = ["sh", "-c", 'exec "$@"', "sh", *step.argv]
    done = subprocess.run(argv, cwd=folder, env=env, input=b"", capture_output=True, timeout=200)
    return StepResult(step=step, exit_status=done.returncode, stdout=done.stdout, stderr=done.stderr)


def attempt(task, workspace, folder, absent=None):
    survey = {step.name: execute(step, workspace, folder) for step in ENGINE.survey(task, workspace)}
    survey.pop(absent, None)
    results = [execute(step, workspace, folder) for step in ENGINE.steps(task, workspace, survey)]
    return ENGINE.observe(task, results), results


@pytest.mark.parametrize("backend", ["cpu", "CANN0"])
def test_a_benchmark_runs_on_the_cpu_whatever_the_backend_and_says_so(workspace, tmp_path, backend):
    task = benchmark(prompt_tokens=4, decode_tokens=2, threads=1, repeats=2, backend=backend)
    seen, _ = attempt(task, workspace, tmp_path)
    done = {metric: (figure.tokens_done, len(figure.samples)) for metric, figure in speeds(seen).items()}
    assert (done, seen.missing) == ({"prefill_tps": (4, 2), "decode_tps": (2, 2)}, None)
    assert (seen.placement.load_log, seen.placement.accelerators) == (True, ())


def test_a_benchmark_with_a_context_times_the_tokens_asked_for(workspace, tmp_path):
    task = benchmark(prompt_tokens=8, decode_tokens=4, threads=1, repeats=1, context=256, backend="cpu")
    seen, _ = attempt(task, workspace, tmp_path)
    assert seen.measurements["load_seconds"].source == "engine"
    done = {metric: figure.tokens_done for metric, figure in speeds(seen).items()}
    assert (done, seen.missing) == ({"prefill_tps": 8, "decode_tps": 4}, None)


def test_a_model_that_will_not_load_shows_why(workspace, tmp_path, smollm_q4_0):
    with smollm_q4_0.open("rb") as model:
        (tmp_path / "cut.gguf").write_bytes(model.read(4_000_000))
    seen, (ran,) = attempt(benchmark(decode_tokens=2), replace(workspace, model="cut.gguf"), tmp_path)
    assert seen.missing == "the decode speed"
    assert b"not within the file bounds" in ran.stderr


def test_answers_come_clean_and_prompts_arrive_byte_for_byte(workspace, tmp_path):
    probe = PlannedPrompt(text="it's a\\n  1 '\n\n", max_tokens=1, probe=True)
    seen, _ = attempt(correctness(FRANCE, probe, threads=1, backend="gpu"), workspace, tmp_path)
    answer, probed = seen.answers
    assert answer.text.startswith(b"The capital of France is Paris.")
    assert b"[end of text]" not in answer.text
    assert f"user\n{probe.text}<|im_end|>" in "".join(token.piece for token in probed.prompt_tokens)
    # A build with the RPC backend does not warn, and then its load log must tell.
    assert "no usable GPU" in (seen.placement.fallback or "") or seen.placement.accelerator_bytes == 0
    assert seen.missing is None


@pytest.mark.parametrize("workspace", ["llama_bin"], indirect=True)
def test_the_chat_program_stands_in_where_a_build_has_no_other(workspace, tmp_path):
    seen, (ran,) = attempt(correctness(FRANCE, threads=1), workspace, tmp_path, "llama-completion-help")
    assert ran.step.argv[0].endswith("llama-cli")
    assert seen.answers[0].text.startswith(b"The capital of France is Paris.")


def test_a_model_does_not_diverge_from_its_own_logits(workspace, tmp_path):
    (tmp_path / "text").write_text("A farm keeps hens, and the hens lay eggs for the market. " * 24)
    making = (f"{workspace.programs}/llama-perplexity", "-m", workspace.model, "-f", "text", "-c", "128")
    argv = (*making, "--chunks", "2", "-t", "1", "--kl-divergence-base", "base")
    execute(Step(name="base", argv=argv), workspace, tmp_path)
    task = correctness(threads=1, backend="cpu").model_copy(update={"args": ("-sys", "Be brief.")})
    seen, _ = attempt(task, replace(workspace, extras={"logits": "base"}), tmp_path)
    assert abs(seen.divergence.mean_kl) < 0.01
    assert seen.divergence.top_agreement > 0.9


@pytest.mark.parametrize("mmap", [True, False])
def test_mmap_is_spelt_as_each_build_wants_it(workspace, tmp_path, mmap):
    for task in (benchmark(decode_tokens=2, repeats=1, mmap=mmap), correctness(FRANCE, mmap=mmap)):
        task = task.model_copy(update={"params": task.params | {"threads": 1}})
        seen, (ran,) = attempt(task, workspace, tmp_path)
        assert seen.missing is None
        assert (b"CPU_Mapped model buffer" in ran.stderr) == mmap
