"""The stand-ins under a lab phone's own shell and tools, driven by the engines' real steps."""

import shlex
from functools import partial

from farm.engines.mllm import Mllm
from farm.engines.mnn import Mnn
from farm.lab import standins
from farm.model.evidence import StepResult
from tests.standins.running import benchmark, correctness, run_task, workspace

FOLDER = "/data/local/tmp"


def run_on(phone, step):
    home = phone.data / "local" / "tmp"
    for name, text in {**step.files, "stdin": step.stdin}.items():
        (home / name).write_text(text, encoding="utf-8")
    command = shlex.join(["env", *(f"{name}={value}" for name, value in step.env.items()), *step.argv])
    phone.shell(f"cd {FOLDER}; logcat -c; {command} <stdin >stdout 2>stderr; logcat -d >logcat")
    stdout, stderr, logcat = ((home / name).read_bytes() for name in ("stdout", "stderr", "logcat"))
    return StepResult(step=step, stdout=stdout, stderr=stderr, system_log=logcat)


def attempt(phone, engine, task, build, model):
    place = workspace(f"{FOLDER}/{build.name}", f"{FOLDER}/{model.name}")
    results = run_task(engine, task, place, partial(run_on, phone))
    return results, engine.observe(task, results)


def test_the_simulated_mnn_stops_early_logs_to_logcat_and_slows_under_a_cap(lab):
    phone = lab.add_phone("phone")
    home = phone.data / "local" / "tmp"
    on_phone = partial(
        attempt, phone, Mnn(), build=standins.mnn_build(home, logcat=True), model=standins.gemma_model(home)
    )

    task = benchmark(prompt_tokens=128, decode_tokens=128, kv=True, repeats=2, backend="gpu")
    (result,), cool = on_phone(task)
    assert cool.measurements["decode_tps"].mean > 1000
    assert "Can't Find" in cool.placement.fallback
    assert b"Can't Find" not in result.stdout

    (answer,) = on_phone(correctness("The capital of France?"))[1].answers
    assert (answer.text, answer.prompt_token_count) == (b"The capital of France is Paris.", 13)

    phone.heat(hold=True)
    hot = on_phone(task)[1]
    assert hot.measurements["prefill_tps"].mean < 0.7 * cool.measurements["prefill_tps"].mean


def test_the_simulated_mllm_turns_the_think_tag_into_id_0(lab):
    phone = lab.add_phone("phone")
    home = phone.data / "local" / "tmp"
    on_phone = partial(
        attempt, phone, Mllm(), build=standins.mllm_build(home), model=standins.qwen_model(home)
    )

    (answer,) = on_phone(correctness("你 a"))[1].answers
    assert [token.id for token in answer.prompt_tokens[6:11]] == [195, 156, 127, 255, 64]
    assert (answer.prompt_tokens[-4].id, answer.prompt_tokens[-4].piece) == (0, "<think>")

    seen = on_phone(benchmark(prompt_tokens=64, decode_tokens=8, repeats=1))[1]
    assert (seen.missing, seen.measurements["decode_tps"].tokens_done) == (None, 8)
