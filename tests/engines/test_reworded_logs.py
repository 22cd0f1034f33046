"""Engines reword their logs every month. That must cost a healthy run neither its verdict nor a figure."""

import random
import re
import socket
from dataclasses import replace

import pytest

from farm.lab.accelerator import AcceleratorPlan, VirtualAccelerator
from farm.model.evidence import Evidence
from farm.model.prompts import PlannedPrompt
from tests.checks.judging import judged, judged_log
from tests.engines.llama_cpp_samples import WORKSPACE, benchmark, correctness
from tests.engines.test_llama_cpp_live import attempt

TRIES = 15
RESULT = re.compile(r"avg_ts|eval time =|tokens in prompt|\d+ -> '|^'$")
NEW_LINES = (
    "",
    "llama_context: a new cache is enabled (3 levels, 12.50 MiB)",
    "ggml_backend_load_best: failed to enumerate /usr/lib/ggml: No such file or directory",
    "warning: failed to mlock 4096-byte buffer: Cannot allocate memory",
    "W common_init: unknown option in the preset, ignored",
    "load_tensors: op not supported on this buffer, using another",
    "sched_reserve: error correction is off",
    "| stage | seconds |",
    '{"event": "loaded", "ms": 412}',
    "progress: 45.5% at 812.25 MiB/s",
    "温度: 41.5",
)
TASKS = {
    "bench": benchmark(prompt_tokens=16, decode_tokens=8, repeats=1),
    "generation": benchmark(prompt_tokens=16, decode_tokens=8, repeats=1, context=256),
    "answer": correctness(
        PlannedPrompt(text="What is the capital of France?", contains="Paris", max_tokens=12)
    ),
}


@pytest.fixture(scope="module")
def accelerator_address(current_llama_bin, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    no_fault = tmp_path_factory.mktemp("accelerator") / "fault"
    accelerator = VirtualAccelerator(AcceleratorPlan(current_llama_bin, (port,), no_fault))
    accelerator.start()
    yield f"127.0.0.1:{port}"
    accelerator.stop()


def reworded(line, chance):
    words = line.split(" ")
    at = chance.randrange(len(words))
    match chance.randrange(5):
        case 0:
            words[at] = chance.choice(["total", "count", "new_name:", "is", "MB", ""])
        case 1:
            words.insert(at, chance.choice(["(was 3)", "now", "[main]", "approx."]))
        case 2:
            return line.replace(" = ", ": ")
        case 3:
            return f"{line}, copies = 4"
        case _:
            return re.sub(r"\w+:", "renamed:", line, count=1)
    return " ".join(words)


def altered(log, seed):
    """From one line in a hundred to all of them."""
    chance, lines = random.Random(seed), []
    share = chance.choice([0.01, 0.1, 0.3, 0.6, 1])
    for line in log.split("\n"):
        if RESULT.search(line) or chance.random() > share:
            lines.append(line)
        else:
            lines += chance.choice([[], [reworded(line, chance)], [line, chance.choice(NEW_LINES)]])
    return "\n".join(lines)


def figures(judgement):
    return {name: metric for name, metric in judgement.metrics.items() if name.endswith("_tps")}


@pytest.mark.parametrize("kind", TASKS)
@pytest.mark.parametrize("build", ["old_llama_bin", "llama_bin", "current_llama_bin"])
def test_a_healthy_run_keeps_its_verdict_and_its_figures(request, tmp_path, smollm_q4_0, build, kind):
    programs, task = request.getfixturevalue(build), TASKS[kind]
    settings = {"params": task.params | {"threads": 1, "backend": "cpu"}}
    if build == "current_llama_bin":
        settings["params"]["backend"] = "RPC0"
        settings["args"] = ("--rpc", request.getfixturevalue("accelerator_address"))
    task = task.model_copy(update=settings)
    places = {
        "programs": str(programs),
        "libraries": (str(programs.parent / "lib"),),
        "model": str(smollm_q4_0),
    }
    _, (step,) = attempt(task, replace(WORKSPACE, **places), tmp_path)
    whole = judged(Evidence(task=task, steps=(step,)))
    assert whole.verdict == "ok"
    assert "placement-unknown" not in {finding.code for finding in whole.findings}

    for seed in range(TRIES):
        log = altered(step.stderr.decode(errors="replace"), seed).encode()
        live = judged(Evidence(task=task, steps=(step.model_copy(update={"stderr": log}),)))
        assert (live.verdict, figures(live)) == ("ok", figures(whole)), seed
        memory = live.metrics.get("device_memory_mib")
        assert memory in (None, whole.metrics.get("device_memory_mib")), seed
        if kind != "answer" and seed < TRIES // 3:
            (pasted,) = judged_log(tmp_path, log + b"\n" + step.stdout)
            assert (pasted.verdict, figures(pasted)) == ("ok", figures(whole)), seed
