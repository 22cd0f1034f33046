import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.model.observation import Divergence, Placement
from farm.model.prompts import PlannedPrompt
from tests.engines.llama_cpp_samples import (
    CANN_LOAD,
    ENGINE,
    HEADER,
    benchmark,
    correctness,
    in_format,
    json_row,
    observe_imported,
    result,
    table_row,
    timings,
)

FORMATS = ["md", "csv", "json", "jsonl", "sql"]
ROWS = [json_row(16, 0), json_row(0, 8)]
TASK = benchmark(prompt_tokens=16, decode_tokens=8)
ASKED = correctness(PlannedPrompt(text="Hi", max_tokens=32))
TOKENS = (
    "0.1.2 I main: number of tokens in prompt = 3\n0.1.3 I   1 -> '<s>'\n0.1.4 I 198 -> '\n'\n  7 -> '''\n"
)


def speeds(seen):
    return {metric: figure.mean for metric, figure in seen.measurements.items()}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_speeds(name):
    seen = ENGINE.observe(TASK, [result(in_format(name, ROWS))])
    decode = seen.measurements["decode_tps"]
    assert speeds(seen) == {"prefill_tps": 50, "decode_tps": 50}
    assert (decode.stdev, decode.tokens_done, seen.missing) == (1, 8, None)
    assert decode.samples == ((49, 50, 51) if "json" in name else ())


@pytest.mark.parametrize("name", FORMATS)
def test_results_cut_anywhere_are_missing_or_the_same(name):
    text = in_format(name, ROWS).encode()
    whole = ENGINE.observe(TASK, [result(text)])
    for end in range(len(text)):
        seen = ENGINE.observe(TASK, [result(text[:end])])
        assert seen.missing or seen.measurements == whole.measurements, text[:end]


def test_a_load_log_that_stops_short_keeps_its_speeds_and_says_what_it_lacks():
    task, rows = benchmark(decode_tokens=8, backend="npu"), in_format("jsonl", ROWS)
    for end in range(len(CANN_LOAD)):
        seen = ENGINE.observe(task, [result(rows, CANN_LOAD[:end])])
        assert seen.missing is None
        assert "the number of graph splits" in seen.placement.unread


@pytest.mark.parametrize(
    ("line", "splits"),
    [
        ("sched_reserve: graph: nodes = 939, splits = 2, input objects = 4, input tensors = 9", (2, None)),
        (
            "graph (pp bs=512, tg bs=1): nodes = 1131 / 1100, splits = 62 / 3, input objects = 4",
            (3, 62),
        ),
        ("sched_reserve: graph (pp bs=512, tg bs=1): nodes = 1131 / 1100, splits = 2 / 3", (3, 2)),
        ("llama_context: graph splits = 7", (7, None)),
    ],
)
def test_graph_splits_are_read_in_every_wording(line, splits):
    placement = observe_imported(line + "\n").placement
    assert (placement.graph_splits, placement.batch_splits) == splits


@pytest.mark.parametrize(
    ("test", "metric", "tokens"),
    [("pp 512", "prefill_tps", 512), ("pp8+tg4", "combined_tps", 12), ("tg4 @ d16", "decode_tps", 4)],
)
def test_every_spelling_of_a_test_is_read(test, metric, tokens):
    seen = observe_imported(HEADER + table_row(test))
    assert seen.measurements[metric].tokens_claimed == tokens
    assert seen.weight_bytes == 4 * 2**30


def test_a_header_with_no_rows_is_missing_them_when_imported_too():
    assert observe_imported(HEADER).missing == "the rows of its results"


def test_bare_inf_and_nan_in_json_get_through():
    text = json.dumps(json_row(0, 8, avg_ts="A", stddev_ts="B")).replace('"A"', "inf").replace('"B"', "-nan")
    decode = observe_imported(text).measurements["decode_tps"]
    assert math.isinf(decode.mean)
    assert math.isnan(decode.stdev)


@pytest.mark.parametrize(
    "text",
    [
        timings("llama_print_timings:"),
        timings("0.01.643.575 I common_perf_print:"),
        timings("", unit="tokens"),
        timings("slot print_timing: id  0 | task 0 |", unit="tokens"),
        timings().replace(".", ","),
        "[ Prompt: 100.0 t/s | Generation: 20.0 t/s ]",
        '{"timings":{"prompt_n":16,"prompt_ms":160,"prompt_per_second":100.0,'
        '"predicted_n":31,"predicted_ms":1550,"predicted_per_second":20.0}}',
    ],
)
def test_every_dialect_of_timings_is_read(text):
    assert speeds(observe_imported(text)) == {"prefill_tps": 100, "decode_tps": 20}


def test_repeats_of_generation_are_pooled_and_keep_the_fewest_tokens():
    task = benchmark(decode_tokens=31, context=512, repeats=2)
    steps = [result(stderr=timings()), result(stderr=timings(runs=3).replace("20.00", "22.00"))]
    decode = ENGINE.observe(task, steps).measurements["decode_tps"]
    assert (decode.mean, decode.samples, decode.tokens_done) == (21, (20, 22), 3)
    assert ENGINE.observe(task, steps[:1]).missing == "repeat 2"


def test_a_load_log_gives_the_placement():
    assert observe_imported(CANN_LOAD).placement == Placement(
        accelerators=("CANN0",),
        load_log=True,
        layers_offloaded=29,
        layers=29,
        accelerator_bytes=7000 * 2**20,
        host_bytes=500 * 2**20,
        graph_splits=12,
        batch_splits=114,
    )


@pytest.mark.parametrize(
    ("line", "accelerators"),
    [
        ("llm_load_tensors:      CUDA0 buffer size =  9.00 MiB", ("CUDA0",)),
        ("load_tensors: Metal_Mapped model buffer size =  9.00 MiB", ("Metal",)),
        ("load_tensors:  HTP0-REPACK model buffer size =  9.00 MiB", ("HTP0",)),
        ("load_tensors:       OpenCL model buffer size =  9.00 MiB", ("OpenCL",)),
        ("load_tensors:  Vulkan_Host model buffer size =  9.00 MiB", ()),
        ("load_tensors: CPU_KLEIDIAI model buffer size =  9.00 MiB", ()),
    ],
)
def test_buffers_are_told_apart_by_device(line, accelerators):
    placement = observe_imported(line).placement
    assert placement.accelerators == accelerators
    assert not placement.load_log


def test_a_missed_backend_is_a_fallback_only_when_no_other_holds_the_weights():
    warning = "ggml_cuda_init: failed to initialize CUDA: no CUDA-capable device is detected"
    assert observe_imported(warning).placement.fallback == warning
    assert observe_imported(f"{warning}\n{CANN_LOAD}").placement.fallback is None


@pytest.mark.parametrize(
    ("model", "sparse"),
    [
        ("llama 8x7B Q4_0", True),
        ("qwen3moe 30B.A3B Q4_0", True),
        ("llama 7B Q4_0", False),
        ("gemma3 1B", False),
    ],
)
def test_mixtures_of_experts_are_sparse(model, sparse):
    assert observe_imported(HEADER + table_row("tg8", model=model)).sparse is sparse


def test_an_answer_keeps_its_bytes_and_its_prompts_tokens():
    step = result(b"Caf\xc3\n\nau [end of text]\n\n\n", TOKENS + timings(runs=4), "prompt-1-1")
    (answer,) = ENGINE.observe(ASKED, [step]).answers
    assert (answer.text, answer.cut_short) == (b"Caf\xc3\n\nau", False)
    assert [(token.id, token.piece) for token in answer.prompt_tokens] == [(1, "<s>"), (198, "\n"), (7, "'")]


def test_an_answer_cut_anywhere_is_missing_or_the_same():
    text = b"One.\n\nTwo. [end of text]\n\n\n"
    for end in range(len(text)):
        seen = ENGINE.observe(ASKED, [result(text[:end], timings(runs=4), "prompt-1-1")])
        assert seen.missing or seen.answers[0].text == b"One.\n\nTwo."


def test_a_divergence_is_read_even_when_it_is_nan():
    def divergence(mean):
        text = f"Mean    KLD: {mean} ±   0.01\nSame top p: 50.000 ± 2.600 %\n"
        return ENGINE.observe(correctness(), [result(text, name="divergence")]).divergence

    assert divergence("0.25") == Divergence(0.25, 0.5)
    assert math.isnan(divergence("-nan").mean_kl)
    assert ENGINE.observe(correctness(), [result(name="divergence")]).missing == "the KL divergence"


SAMPLE = (CANN_LOAD + TOKENS + timings() + "".join(in_format(name, ROWS) for name in FORMATS)).encode()
scraps = st.builds(
    lambda start, size: SAMPLE[start : start + size], st.integers(0, len(SAMPLE)), st.integers(0, 600)
)


@given(st.lists(scraps | st.binary(max_size=8), max_size=12).map(b"".join))
def test_no_bytes_crash_the_parser(output):
    for task, name in ((TASK, "bench"), (TASK, "imported"), (ASKED, "prompt-1-1")):
        seen = ENGINE.observe(task, [result(output, output, name)])
        assert seen.missing or seen.measurements or seen.answers
    lines = list(enumerate(output.decode(errors="replace").split("\n"), start=1))
    assert all(1 <= block.line <= len(lines) for block in ENGINE.blocks(lines))


@pytest.mark.parametrize("build", ["b5649", "b9222"])
def test_every_capture_is_read_as_it_ended(shared, build):
    folder = shared / "captures" / f"llama.cpp-{build}"
    cases = [*folder.glob("bench*"), *folder.glob("generate*")]
    assert len(cases) > 20
    for case in cases:
        step = result((case / "stdout").read_bytes(), (case / "stderr").read_bytes())
        seen = ENGINE.observe(benchmark(), [step])
        assert (seen.missing is None) == (int((case / "exit_code").read_text()) == 0), case.name
        assert all(0 < figure.mean < 200 for figure in seen.measurements.values()), case.name
        assert bool(seen.placement.fallback) == ("gpu" in case.name), case.name
        assert (seen.placement.accelerators, seen.sparse) == ((), False), case.name
