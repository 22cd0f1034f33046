from dataclasses import replace

import pytest

from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.model.prompts import PlannedPrompt
from tests.engines.llama_cpp_samples import ENGINE, WORKSPACE, benchmark, correctness, result

OLD_HELP = "  -m, --model <file>\n  -o <csv|json|md>\n  -t <n>\n  -ngl <n>\n  -sm <mode>\n  -mg <i>\n"
NEW_HELP = OLD_HELP + "  -dev, --device <dev0/dev1>\n  -oe <jsonl>\n"
HELLO = PlannedPrompt(text="a\\n b\n", max_tokens=8)


def survey(help_text, *devices):
    listing = "Available devices:\n" + "".join(f"  {name}: Chip (9 MiB, 8 MiB free)\n" for name in devices)
    return {"llama-bench-help": result(help_text), "llama-cli-devices": result(listing)}


def command(task, answers):
    (step,) = ENGINE.steps(task, WORKSPACE, answers)
    return " ".join(step.argv)


def test_a_benchmark_is_one_verbose_command_with_raw_arguments_last():
    task = benchmark(prompt_tokens=64, threads=2, repeats=3, mmap=False).model_copy(update={"args": ("-x",)})
    expected = "/b/bin/llama-bench -m /m/model.gguf -p 64 -n 0 -r 3 -o jsonl -v -t 2 -mmp 0 -x"
    assert command(task, {}) == expected


@pytest.mark.parametrize(
    ("backend", "answers", "ending"),
    [
        ("cpu", survey(NEW_HELP, "CUDA0"), "-v -ngl 0 -dev none"),
        ("cpu", survey(OLD_HELP + "  -nopo <0|1>\n", "CANN0"), "-v -ngl 0 -nopo 1"),
        ("gpu", survey(NEW_HELP, "BLAS"), "-v -ngl 999"),
        ("CANN0", survey(NEW_HELP), "-v -ngl 999"),
        ("npu", survey(NEW_HELP, "GPUOpenCL", "HTP0", "HTP1"), "-ngl 999 -dev HTP0/HTP1"),
        ("gpu", survey(NEW_HELP, "GPUOpenCL", "HTP0"), "-ngl 999 -dev GPUOpenCL"),
        ("metal", survey(NEW_HELP, "MTL0", "Vulkan0"), "-ngl 999 -dev MTL0"),
        ("npu", survey(NEW_HELP, "GPUOpenCL"), "-v -ngl 0 -dev none"),
        ("cuda1", survey(OLD_HELP, "CUDA0", "CUDA1"), "-o json -v -ngl 999 -sm none -mg 1"),
    ],
)
def test_a_backend_gets_the_devices_that_it_means_and_no_others(backend, answers, ending):
    assert command(benchmark(decode_tokens=8, backend=backend), answers).endswith(ending)


def test_a_build_with_no_flag_to_keep_off_its_gpu_has_it_hidden():
    (step,) = ENGINE.steps(benchmark(decode_tokens=8, backend="cpu"), WORKSPACE, survey(OLD_HELP, "CUDA0"))
    assert step.env["CUDA_VISIBLE_DEVICES"] == "-1"


def test_a_phone_is_told_where_the_hexagon_kernels_are():
    phone = replace(WORKSPACE, device=DeviceFacts(platform="android", system="android"))
    (step,) = ENGINE.steps(benchmark(decode_tokens=8, backend="npu"), phone, {})
    assert "/b/lib" in step.env["ADSP_LIBRARY_PATH"].split(";")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"depth": 16}, "has no -d"),
        ({"flash_attention": True}, "has no -fa"),
        ({"backend": "cpu"}, "cannot be kept off CANN0"),
        ({"backend": "cpu", "gpu_layers": 4}, "contradicts"),
        ({"precision": "low"}, "no benchmark parameter 'precision'"),
        ({"context": 8}, "Make it 14 or more"),
        ({"context": 512, "depth": 16}, "cannot be set together"),
        ({"decode_tokens": 0}, "nothing to measure"),
    ],
)
def test_what_a_build_cannot_express_is_refused(params, message):
    with pytest.raises(UserError, match=message):
        ENGINE.steps(benchmark(**{"decode_tokens": 8} | params), WORKSPACE, survey(OLD_HELP, "CANN0"))


def test_a_build_that_cannot_start_is_planned_for_as_a_current_one():
    task = benchmark(decode_tokens=8, depth=4, backend="cpu")
    broken = result(stderr="error while loading shared libraries: libllama.so: No such file or directory")
    answers = {step.name: broken for step in ENGINE.survey(task, WORKSPACE)}
    assert command(task, answers) == command(task, {})


def test_a_context_reaches_the_generation_program_which_may_not_stop_early():
    steps = ENGINE.steps(benchmark(decode_tokens=8, context=10**8, repeats=2), WORKSPACE, {})
    assert len(steps) == 2
    assert "llama-completion -m /m/model.gguf -c 100000000 -n 9 --ignore-eos" in " ".join(steps[0].argv)


def test_prompts_are_repeated_and_probes_are_not():
    task = correctness(HELLO, PlannedPrompt(text="x", max_tokens=1, probe=True), repeats=2)
    steps = ENGINE.steps(task, replace(WORKSPACE, extras={"logits": "/m/base"}), {})
    assert [step.name for step in steps] == ["prompt-1-1", "prompt-1-2", "prompt-2-1", "divergence"]
    assert {"-st", "--jinja", "--no-escape", "--verbose-prompt"} <= set(steps[0].argv)
    assert steps[0].files == {"prompt.txt": "a\\n b\n\n"}


def test_flash_attention_is_spelt_as_each_generation_program_wants_it():
    def flags(usage):
        answers = {"llama-cli-help": result(f"-m, --model F\n-st\n{usage}\n")}
        return command(correctness(HELLO, flash_attention=True), answers)

    assert flags("-fa,   --flash-attn   enable Flash Attention").endswith(" -fa")
    assert flags("-fa,   --flash-attn [on|off|auto]").endswith(" -fa on")
