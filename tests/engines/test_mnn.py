import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from farm.engines.mnn import Mnn
from farm.importing import read_log
from farm.lab import standins
from farm.model.errors import UserError
from farm.model.evidence import StepResult
from tests.standins.running import benchmark, correctness, imported, plan, run_task, workspace

MNN = Mnn()
START = "The device supports: i8sdot:1, fp16:1, i8mm: 1, sve2: 0, sme2: 0\n"
NO_GPU = "Can't Find type=3 backend, use 0 instead"


def table(*rows, columns="test | t/s", backend="CPU"):
    lines = [f"| model | modelSize | backend | threads | precision | {columns} |", "| --- | ---: | --- |"]
    return (
        "\n".join(lines + [f"| tiny-q4_0 | 1.50 GiB | {backend} | 4 | Low | {row} |" for row in rows]) + "\n"
    )


SPLIT = table("pp64 | 200.50 ± 2.00", "tg16 | 40.25 ± 0.50")
KV = table("prompt=64<br>decode=16 | 200.50 ± 2.00<br>40.25 ± 0.50", columns="llm_demo | speed(tok/s)")
STATISTICS = (
    f"\n{'#' * 33}\nprompt tokens num = 20\ndecode tokens num = 8\nprefill time = 0.10 s\n"
    f"prefill speed = 200.00 tok/s\n decode speed = 40.00 tok/s\n{'#' * 34}\n"
)


def logcat(text, tag="MNNJNI"):
    return "".join(f"03-04 10:20:30.123  900  900 I {tag:8}: {line}\n" for line in text.splitlines()).encode()


def observe(task, stdout, **streams):
    stdout = stdout.encode() if isinstance(stdout, str) else stdout
    steps = MNN.steps(task, workspace(), {})
    return MNN.observe(
        task, [StepResult(step=step, exit_status=0, stdout=stdout, **streams) for step in steps]
    )


def means(seen):
    return {metric: figure.mean for metric, figure in seen.measurements.items()}


@pytest.fixture
def place(tmp_path):
    return workspace(standins.mnn_build(tmp_path, prefill=20000, decode=500), standins.gemma_model(tmp_path))


def test_every_parameter_reaches_llm_bench():
    params = {"prompt_tokens": 64, "decode_tokens": 16, "repeats": 2, "backend": "gpu", "threads": 8}
    params |= {"precision": "high", "memory": "normal", "power": "low", "mmap": True, "dynamic_option": 1}
    params |= {"quant_kv": 2, "flash_attention": False, "sme_cores": 1, "sme_ratio": 33}
    params |= {"kv": True, "load_time": True}
    assert params.keys() == MNN.parameters("benchmark", {}).keys()
    (step,) = MNN.steps(benchmark(args=("--raw",), **params), workspace(), {})
    assert " ".join(step.argv) == (
        "/farm/build/llm_bench -m /farm/model/config.json -p 64 -n 16 -rep 2 -a opencl -t 8 -c 1 --memory 0 "
        "--power 2 -mmp 1 -dyo 1 -qatten 2 -fa 0 -scn 1 -mr 33 -kv true -load true --raw"
    )


def test_every_parameter_reaches_llm_demo_and_decoding_is_greedy():
    params = {"backend": "npu", "threads": 2, "precision": "high", "memory": "low", "power": "high"}
    params |= {"mmap": True, "thinking": False, "repeats": 2}
    assert params.keys() == MNN.parameters("correctness", {}).keys()
    step, _ = MNN.steps(correctness("Hi", **params), workspace(), {})
    expected = {
        "backend_type": "hexagon",
        "thread_num": 2,
        "precision": "high",
        "memory": "low",
        "power": "high",
    }
    expected |= {"use_mmap": True, "sampler_type": "greedy", "base_dir": "/farm/model/"}
    assert json.loads(step.files["farm-config.json"]).items() >= expected.items()
    assert (step.argv[3:], step.files["prompt.txt"]) == (("32", "no-thinking"), "Hi\n")
    assert step.env["ADSP_LIBRARY_PATH"].startswith("/farm/build;")


@pytest.mark.parametrize(
    ("name", "value"), [("precision", "fp16"), ("backend", "cpu,opencl"), ("threads", "0")]
)
def test_a_value_that_it_cannot_express_is_invalid(name, value):
    with pytest.raises(ValidationError):
        TypeAdapter(MNN.parameters("benchmark", {})[name]).validate_python(value)


@pytest.mark.parametrize("params", [{}, {"kv": True, "prompt_tokens": 8}])
def test_a_benchmark_that_would_print_no_row_is_refused(params):
    with pytest.raises(UserError, match="decode_tokens above 0"):
        MNN.steps(benchmark(**params), workspace(), {})


def test_stop_tokens_are_banned_in_a_config_of_our_own_that_still_finds_the_weights(place):
    task = benchmark(prompt_tokens=8, decode_tokens=8, repeats=1)
    (result,) = run_task(MNN, task, place)
    config = json.loads(result.step.files["farm-config.json"])
    assert (config["banned_tokens"], config["sampler_type"]) == ([1, 106], "mixed")
    assert b"not exist" not in result.stdout
    assert MNN.observe(task, [result]).weight_bytes == round(994.65 * 2**20)


@pytest.mark.parametrize(
    ("usage", "tokenizer", "kv", "may_stop_early", "claimed"),
    [
        (b"--profile", b"430 3\n1 1 0\n5 2 \n", False, False, 16),
        (b"--profile", b"", False, True, 16),
        (b"--profile", b"", True, False, None),
        (b"", b"430 3\n1 1 0\n5 2 \n", True, True, 16),
    ],
)
def test_a_decode_speed_is_suspect_unless_the_build_bans_or_counts(
    usage, tokenizer, kv, may_stop_early, claimed
):
    said = {"help": usage, "tokenizer.mtok": tokenizer, "config": b'{"tokenizer_file": "tokenizer.mtok"}'}
    task = benchmark(prompt_tokens=64, decode_tokens=16, kv=kv)
    (step,) = plan(
        MNN, task, workspace(), lambda step: StepResult(step=step, stdout=said.get(step.name, b""))
    )
    seen = MNN.observe(task, [StepResult(step=step, stdout=(KV if kv else SPLIT).encode())])
    assert (seen.may_stop_early, seen.measurements["decode_tps"].tokens_claimed) == (may_stop_early, claimed)


def test_the_model_may_be_its_config_but_not_one_copied_alone(place, tmp_path):
    task = benchmark(prompt_tokens=8)
    config = f"{place.model}/config.json"
    assert plan(MNN, task, workspace(place.programs, config))[0].argv[2] == config
    (tmp_path / "config.json").write_text('{"llm_model": "llm.mnn"}')
    with pytest.raises(UserError, match="model's folder"):
        plan(MNN, task, workspace(place.programs, tmp_path / "config.json"))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [("config.json", "{", "not valid JSON"), ("llm_config.json", '{"thread_num": 8}', "fixes 'thread_num'")],
)
def test_a_model_that_would_make_llm_demo_drop_a_parameter_is_refused(place, tmp_path, name, text, said):
    (standins.gemma_model(tmp_path) / name).write_text(text)
    with pytest.raises(UserError, match=said):
        plan(MNN, correctness("Hi", threads=2), place)


@pytest.mark.parametrize("task", [benchmark(prompt_tokens=8), benchmark(decode_tokens=8), correctness("Hi")])
def test_a_time_limit_in_the_models_config_does_not_cut_a_task_short(place, tmp_path, task):
    (standins.gemma_model(tmp_path) / "config.json").write_text('{"timeout_ms": 300}')
    (step,) = plan(MNN, task, place)
    assert "./farm-config.json" in step.argv
    assert json.loads(step.files["farm-config.json"])["timeout_ms"] == -1


def test_speculative_decoding_is_reported_as_sparse(place, tmp_path):
    (standins.gemma_model(tmp_path) / "config.json").write_text('{"speculative_type": "eagle"}')
    task = benchmark(decode_tokens=4, repeats=1)
    assert MNN.observe(task, run_task(MNN, task, place)).sparse


@pytest.mark.parametrize(("output", "kv"), [(SPLIT, False), (KV, True)])
def test_a_table_cut_anywhere_never_looks_whole(output, kv):
    task, whole = benchmark(prompt_tokens=64, decode_tokens=16, kv=kv), output.rstrip().encode()
    seen = observe(task, whole)
    assert (means(seen), seen.missing) == ({"prefill_tps": 200.5, "decode_tps": 40.25}, None)
    assert all(observe(task, whole[:end]).missing for end in range(len(whole)))


def test_the_junk_row_of_an_old_build_is_no_measurement():
    seen = observe(benchmark(prompt_tokens=64), table("pp64 | 9.00 ± 0.10", "pp0+tg0 | -nan ± -nan"))
    assert (means(seen), seen.missing) == ({"prefill_tps": 9}, None)


def test_several_configurations_from_raw_arguments_are_not_taken_for_one():
    seen = observe(benchmark(prompt_tokens=64), table("pp64 | 9.00 ± 0.10", "pp64 | 5.00 ± 0.10"))
    assert "made 2" in seen.missing


def test_placement_is_read_from_stdout_or_logcat_and_never_from_the_table_alone():
    task, output = benchmark(prompt_tokens=64, backend="gpu"), table("pp64 | 9.00 ± 0.10", backend="OPENCL")
    assert observe(task, output).placement.accelerators == ()
    assert observe(task, START + output).placement.accelerators == ("OPENCL",)
    assert observe(task, output, system_log=logcat(START + NO_GPU)).placement.fallback == NO_GPU
    assert observe(task, output, system_log=logcat(NO_GPU, tag="other")).placement.fallback is None
    assert "'vulkan'" in observe(benchmark(prompt_tokens=64, backend="vulkan"), SPLIT).placement.fallback


@pytest.mark.parametrize("text", ["a\nb", "# a", "id,question,A,B,C,D,answer"])
def test_what_llm_demo_cannot_take_verbatim_is_skipped_as_a_probe_and_refused_as_a_prompt(text):
    seen = observe(correctness("Hi", probes=[text]), "prompt file is prompt.txt\nHello\n" + STATISTICS)
    assert ([answer.prompt for answer in seen.answers], seen.missing) == ([1], None)
    with pytest.raises(UserError, match="prompt 1"):
        MNN.steps(correctness(text), workspace(), {})


def test_an_answer_is_free_of_log_lines_wherever_the_statistics_go():
    start = b"config path is c\nprompt file is prompt.txt\n"
    noisy = start + b"Par\xffUpdate cache to tmp/c.bin, size = 3\nis\n" + STATISTICS.encode()
    (answer,) = observe(correctness("Hi"), noisy).answers
    assert (answer.text, answer.cut_short, answer.prompt_token_count) == (b"Par\xffis", False, 20)
    (answer,) = observe(correctness("Hi"), start + b"Par", system_log=logcat(STATISTICS)).answers
    assert (answer.text, answer.cut_short, answer.prompt_token_count) == (b"Par", True, 20)


@pytest.mark.parametrize(("tokens", "text", "cut_short"), [(31, b"Steps:", False), (32, b"Steps:\n", True)])
def test_a_newline_at_the_token_limit_is_not_taken_for_the_end_of_text(tokens, text, cut_short):
    statistics = STATISTICS.replace("decode tokens num = 8", f"decode tokens num = {tokens}")
    (answer,) = observe(correctness("Hi"), "prompt file is prompt.txt\nSteps:\n" + statistics).answers
    assert (answer.text, answer.cut_short) == (text, cut_short)


@pytest.mark.parametrize("task", [correctness("Hi"), benchmark({"tool": "llm_demo"}, decode_tokens=8)])
def test_llm_demos_output_cut_before_its_last_figure_never_looks_whole(task):
    whole = ("prompt file is prompt.txt\nHello\n" + STATISTICS).rstrip("#\n")
    assert observe(task, whole).missing is None
    assert all(observe(task, whole[:end]).missing for end in range(len(whole)))


def test_llm_demos_load_time_is_that_of_its_own_run_and_never_a_later_stage():
    def stage(name, ms):
        return f"Prepare for {name} opt Begin\nPrepare for {name} opt End\nmain, 9, cost time: {ms} ms\n"

    task = benchmark({"tool": "llm_demo"}, decode_tokens=8, repeats=2)
    run = "main, 1, cost time: {} ms\n" + stage("resize", 70) + stage("tuning", 80) + STATISTICS
    load = observe(task, "", system_log=logcat(run.format(900) + run.format(1500))).measurements[
        "load_seconds"
    ]
    assert (load.samples, load.source) == ((1.5, 1.5), "engine")
    assert "load_seconds" not in observe(task, "main, 9, cost time: 80 ms\n" + STATISTICS).measurements


def test_llm_demo_as_a_benchmark_gives_the_tokens_really_generated(place):
    task = benchmark({"tool": "llm_demo"}, prompt_tokens=40, decode_tokens=64, repeats=2)
    figures = MNN.observe(task, run_task(MNN, task, place)).measurements
    assert (figures["prefill_tps"].tokens_done, figures["decode_tps"].tokens_done) == (40, 17)
    assert figures["decode_tps"].n == 2


@pytest.mark.parametrize(
    "log",
    [
        KV,
        KV.splitlines()[-1],
        KV.replace(" | ", "\t").replace("| ", "").replace(" |", "").replace("<br>", " "),
        KV.replace(" | ", "\t").replace("| ", "").replace(" |", "").replace("<br>", "\n"),
        KV.replace("|", "").replace("±", "Â±"),
        table("pp64+tg16 | 200.50 ± 2.00<br>40.25 ± 0.50", columns="test | speed(tok/s)"),
    ],
)
def test_a_row_imports_however_it_was_pasted(log):
    ((block, seen),) = imported(MNN, log)
    assert (block.model, block.quantization, seen.weight_bytes) == ("tiny-q4_0", "q4_0", 1.5 * 2**30)
    expected = {"prompt_tokens": 64, "decode_tokens": 16, "backend": "cpu", "threads": 4, "precision": "low"}
    assert block.params == expected | {"kv": True}
    assert (means(seen), seen.missing) == ({"prefill_tps": 200.5, "decode_tps": 40.25}, None)


def test_a_prefill_and_a_decode_row_merge_only_where_there_is_one_of_each():
    assert [len(seen.measurements) for _, seen in imported(MNN, SPLIT + SPLIT)] == [2, 2]
    log = table("pp64 | 9.00 ± 0.10", "pp128 | 8.00 ± 0.10", "tg16 | inf ± -nan")
    found = imported(MNN, log)
    assert [(block.line, *means(seen).values()) for block, seen in found] == [(3, 9), (4, 8), (5, math.inf)]


def test_messages_stay_with_their_own_invocation():
    gpu = table("pp64 | 9.00 ± 0.10", "pp128 | 8.00 ± 0.10", backend="OPENCL")
    log = f"{SPLIT}Segmentation fault\n{START}{NO_GPU}\n{gpu}\n$ ./llm_bench -m x/config.json\nKilled\n"
    first, *on_gpu, last = imported(MNN, log)
    assert "Segmentation" in first[0].text
    assert [seen.placement.fallback for _, seen in (first, *on_gpu)] == [None, NO_GPU, NO_GPU]
    assert not any("Segmentation" in block.text or "Killed" in block.text for block, _ in on_gpu)
    assert last[1].missing


@pytest.mark.parametrize("log", [table(), SPLIT[:-8], "LLM init error"])
def test_an_imported_log_without_a_whole_result_says_what_is_missing(log):
    assert imported(MNN, log)[-1][1].missing


def test_a_heading_in_llm_demos_answer_does_not_cut_its_log(tmp_path):
    log = tmp_path / "demo.log"
    log.write_text(f"config path is tiny/config.json\n{NO_GPU}\n\n# A story\n\nOnce.\n{STATISTICS}" * 2)
    found = list(read_log(log, engine=None))
    assert [(each.model, NO_GPU in each.text, each.params["decode_tokens"]) for each in found] == [
        ("tiny", True, 8)
    ] * 2


def test_other_engines_lines_are_not_recognised():
    foreign = [
        "| model | size | params | backend | threads | test | t/s |",
        "[Error]: oh",
        "Decode time : 1 μs",
    ]
    foreign += ["| llama 7B Q4_0 | 3.56 GiB | 6.74 B | CPU | 4 | pp512 | 10.00 ± 0.10 |"]
    assert not any(map(MNN.recognises, foreign))
    assert all(map(MNN.recognises, [START, NO_GPU, *SPLIT.splitlines()[::2]]))


PIECES = [
    *(SPLIT + KV + STATISTICS).splitlines(keepends=True),
    "prompt file is prompt.txt\n",
    "prompt=1\n",
    "9" * 5000,
]


@given(st.lists(st.binary(max_size=9) | st.sampled_from(PIECES).map(str.encode), max_size=30).map(b"".join))
def test_no_bytes_crash_the_reading(output):
    seen = observe(benchmark(prompt_tokens=64, decode_tokens=16), output, stderr=output, system_log=output)
    assert seen.missing or len(seen.measurements) == 2
    seen = observe(correctness("Hi"), output)
    assert seen.missing or seen.answers
    assert all(
        seen.missing or seen.measurements for _, seen in imported(MNN, output.decode(errors="replace"))
    )
