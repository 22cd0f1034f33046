import json
from pathlib import Path

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from farm.engines.mllm import Mllm
from farm.importing import read_log
from farm.lab import standins
from farm.model.errors import UserError
from farm.model.evidence import StepResult
from farm.model.prompts import Token
from tests.standins.running import benchmark, correctness, imported, plan, run_task, workspace

MLLM = Mllm()
LOADED = (
    "\x1b[1m[INFO]\x1b[0m /s/mllm/Register.cpp:28 QNN context loaded successfully from m/qwen2-1.5b.bin\n"
)
SUMMARY = f"""{LOADED}words
============== Performance Summary ===============
Prefill time        :  100000.00 μs (640.00 tokens/s)
Decode time         :  400000.00 μs ( 25.00 tokens/s)
Prefill tokens      :         64
Decode tokens       :         10
"""
RUNS = "".join(
    f"  Run {n} of 3... \n    TTFT         : 500 ms \n    Prefill Speed: 128 tokens/s \n"
    f"    Decode Speed : {29 + n} tokens/s \n"
    for n in (1, 2, 3)
)
PAIR = f"""Test Configuration:
  Prompt Length (PP)    : 64
  Generation Length (TG): 16
{RUNS}========== Average Results ==========
Configuration: PP= 64  TG= 16
Average TTFT         : 500 ms
Average Prefill Speed: 128 tokens/s
Average Decode Speed : 31 tokens/s
"""
CPU = f"MLLM Build Version : abc \nCreate Benchmark:  qwen3-w4a32-kai \n{PAIR}Benchmark Tests Completed"
ANSWER = (
    f"{LOADED}💬 Prompt text (or 'exit/quit'): [INFO] /s/mllm/PromptProcessor.cpp:129 num_tokens: 19\n"
    "Par[ ERROR ] (12.3ms, 12300000) dsp is slow\nis.<|im_end|>\n"
)
ON_NPU = benchmark(prompt_tokens=64, decode_tokens=16, repeats=1)
ON_CPU = benchmark(prompt_tokens=64, decode_tokens=16, backend="cpu", context=512)


def observe(task, stdout):
    stdout = stdout.encode() if isinstance(stdout, str) else stdout
    steps = MLLM.steps(task, workspace(), {})
    return MLLM.observe(task, [StepResult(step=step, exit_status=0, stdout=stdout) for step in steps])


def lay_out(folder, **behaviour):
    return workspace(standins.mllm_build(folder, **behaviour), standins.qwen_model(folder))


def ask(place, text="The capital of France?"):
    task = correctness(text)
    (answer,) = MLLM.observe(task, run_task(MLLM, task, place)).answers
    return answer


def test_a_runner_gets_the_models_files_and_the_npus_search_path(tmp_path):
    place = lay_out(tmp_path)
    (step,) = plan(MLLM, ON_NPU, place)
    assert " ".join(Path(word).name for word in step.argv) == (
        "mllm-qwen2-aot-runner -m qwen2.5-1.5b-qnn.bin -t tokenizer.json -c config.json "
        "--ar_len 32 --seq_len 64 --gen_len 16"
    )
    assert step.env["ADSP_LIBRARY_PATH"].split(";")[:2] == [place.programs, "/vendor/lib/rfsa/adsp"]


def test_the_cpu_benchmark_gets_its_lengths_and_cannot_express_threads():
    (step,) = MLLM.steps(ON_CPU, workspace(), {})
    assert (step.argv[0], step.argv[-6:]) == (
        "/farm/build/mllm-llm-benchmark",
        ("-pp", "64", "-tg", "16", "-cl", "512"),
    )
    assert "threads" not in MLLM.parameters("benchmark", {})


def test_libraries_for_another_soc_are_refused_unless_the_job_sets_the_search_paths(tmp_path):
    place = workspace(standins.mllm_build(tmp_path), standins.qwen_model(tmp_path), soc="SM8850")
    with pytest.raises(UserError, match=r"SM8850 needs libQnnHtpV81Stub.so .* and libQnnHtpV81Skel.so"):
        plan(MLLM, ON_NPU, place)
    task = ON_NPU.model_copy(update={"env": {"ADSP_LIBRARY_PATH": "/qnn", "LD_LIBRARY_PATH": "/qnn"}})
    assert len(plan(MLLM, task, place)) == 1


def test_a_choice_among_the_models_files_is_left_to_the_user(tmp_path):
    place = lay_out(tmp_path)
    Path(place.model, "other.bin").touch()
    with pytest.raises(UserError, match=r"several files.*'model_file'"):
        plan(MLLM, ON_NPU, place)
    assert (
        plan(MLLM, benchmark({"model_file": "other.bin"}, prompt_tokens=8), place)[0]
        .argv[2]
        .endswith("/other.bin")
    )
    with pytest.raises(UserError, match=r"no absent\.bin"):
        plan(MLLM, benchmark({"model_file": "absent.bin"}, prompt_tokens=8), place)


@pytest.mark.parametrize(
    ("task", "said"),
    [
        (benchmark(), "measures nothing"),
        (benchmark(prompt_tokens=1000, decode_tokens=32), "fixed context"),
        (benchmark(prompt_tokens=8, context=2048), "fixed context"),
        (benchmark(prompt_tokens=8, backend="cpu", repeats=5), "always runs 3"),
        (benchmark(prompt_tokens=8, backend="cpu", ar_len=32), "NPU runners"),
        (benchmark({"runner": "qwen3"}, prompt_tokens=8), "no timings"),
        (correctness("Hi", settings={"runner": "qwen2"}), "takes no prompt"),
        (correctness("Hi", backend="cpu"), "prints no text"),
        (correctness("two\nlines"), "only one line"),
    ],
)
def test_what_it_cannot_express_is_refused(task, said):
    with pytest.raises(UserError, match=said):
        MLLM.steps(task, workspace(), {})


def test_a_summary_gives_the_tokens_really_generated():
    seen = observe(benchmark(prompt_tokens=64, decode_tokens=16), SUMMARY)
    decode = seen.measurements["decode_tps"]
    assert (decode.mean, decode.n, decode.tokens_done) == (25, 3, 10)
    assert (seen.measurements["prefill_tps"].mean, seen.placement.accelerators) == (640, ("HTP",))


def test_a_speed_that_is_left_out_is_zero_and_a_skipped_phase_is_absent():
    output = SUMMARY.replace(" ( 25.00 tokens/s)", "")
    assert observe(ON_NPU, output).measurements["decode_tps"].mean == 0
    assert list(observe(benchmark(prompt_tokens=64), output).measurements) == ["prefill_tps"]


def test_the_cpu_benchmarks_runs_are_its_repeats():
    figures = observe(ON_CPU, CPU).measurements
    assert (figures["decode_tps"].samples, figures["decode_tps"].stdev) == ((30, 31, 32), pytest.approx(1))
    assert (figures["prefill_tps"].mean, figures["ttft_ms"].mean) == (128, 500)
    assert figures["ttft_ms"].source == "engine"


@pytest.mark.parametrize("printed", ["101500.00 μs", "101.5 ms"])
def test_a_runner_that_tells_its_first_token_is_taken_at_its_word(printed):
    told = SUMMARY.replace("Prefill tokens", f"TTFT                :  {printed}\nPrefill tokens")
    wait = observe(ON_NPU, told).measurements["ttft_ms"]
    assert (wait.mean, wait.source) == (101.5, "engine")
    assert "ttft_ms" not in observe(ON_NPU, SUMMARY).measurements


@pytest.mark.parametrize(("task", "output"), [(ON_NPU, SUMMARY), (ON_CPU, CPU), (correctness("Hi"), ANSWER)])
def test_output_cut_anywhere_never_looks_whole(task, output):
    whole = output.encode()
    assert observe(task, whole).missing is None
    assert all(observe(task, whole[:end]).missing for end in range(len(whole)))


def test_an_answer_is_free_of_log_lines_and_of_its_end_mark():
    (answer,) = observe(correctness("Hi", probes=["a\nb"]), ANSWER).answers
    assert (answer.prompt, answer.text, answer.cut_short, answer.prompt_token_count) == (
        1,
        b"Paris.",
        False,
        19,
    )


def trusted_ids(place, text):
    template = json.loads(Path(place.model, "tokenizer_config.json").read_text())["chat_template"]
    chat = jinja2.Template(template).render(
        messages=[{"role": "user", "content": text}], add_generation_prompt=True
    )
    return Tokenizer.from_file(f"{place.model}/tokenizer.json").compile().encode(chat).ids


def test_a_healthy_runner_feeds_the_ids_of_the_real_tokenizer(tmp_path):
    place, text = lay_out(tmp_path, think=False), "France!  12 \\n 你好 $x *"
    answer = ask(place, text)
    assert [token.id for token in answer.prompt_tokens] == trusted_ids(place, text)
    assert (answer.text, answer.unknown_tokens) == (b"The capital of France is Paris.", ())


def test_a_tag_that_the_vocabulary_lacks_is_named_however_few_ids_the_build_shows(tmp_path):
    places = [lay_out(tmp_path / shows, shows=shows) for shows in ("all", "ends", "count")]
    whole, ends, counted = answers = [ask(place) for place in places]
    tags = (Token(id=0, piece="<think>"), Token(id=0, piece="</think>"))
    trusted = len(trusted_ids(places[0], "The capital of France?"))
    assert {(each.unknown_tokens, each.prompt_token_count, each.text[:8]) for each in answers} == {
        (tags, trusted + 4, b"!orz!orz")
    }
    assert whole.prompt_tokens[trusted] == tags[0]
    assert (ends.prompt_tokens, ends.prompt_ends) == (
        None,
        (whole.prompt_tokens[:6], whole.prompt_tokens[-6:]),
    )
    assert (counted.prompt_tokens, counted.prompt_ends) == (None, None)


def test_an_imported_log_gives_a_block_for_each_result_and_each_failure():
    crash = "$ ./mllm-qwen2-aot-runner -m x\nError: Received signal 6 - SIGABRT\n"
    found = imported(MLLM, f"{SUMMARY}{crash}{SUMMARY}{CPU}\n{PAIR}")
    assert [(block.model, block.params.get("backend"), bool(seen.missing)) for block, seen in found] == [
        ("qwen2-1.5b", "npu", False),
        (None, None, True),
        ("qwen2-1.5b", "npu", False),
        *[(found[3][0].model, "cpu", False)] * 2,
    ]
    assert found[3][0].params == {"prompt_tokens": 64, "decode_tokens": 16, "backend": "cpu"}
    assert [seen.measurements["decode_tps"].mean for _, seen in found if not seen.missing] == [25, 25, 31, 31]


def test_a_heading_in_a_runners_text_does_not_cut_its_log(tmp_path):
    log = tmp_path / "mllm.log"
    log.write_text(SUMMARY.replace("words", "\n# A story\n\nOnce.") + CPU + "\n" + PAIR, encoding="utf-8")
    found = list(read_log(log, engine=None))
    assert [each.params["backend"] for each in found] == ["npu", "cpu", "cpu"]
    assert found[0].model == "qwen2-1.5b"


PIECES = [
    *(SUMMARY + CPU + ANSWER).splitlines(keepends=True),
    "[1, 2] \ntensor(\n[[1, ..., ...]], dtype=a, device=b)\n",
]


@given(st.lists(st.binary(max_size=9) | st.sampled_from(PIECES).map(str.encode), max_size=30).map(b"".join))
def test_no_bytes_crash_the_reading(output):
    for task in (ON_NPU, ON_CPU, correctness("Hi")):
        seen = observe(task, output)
        assert seen.missing or seen.measurements or seen.answers
    assert all(
        seen.missing or seen.measurements for _, seen in imported(MLLM, output.decode(errors="replace"))
    )
