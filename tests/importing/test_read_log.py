import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.importing import ImportedBlock, Unread, parsing, read_log, segments
from farm.model.errors import UserError
from tests.engines.llama_cpp_samples import (
    CANN_LOAD,
    HEADER,
    in_format,
    json_row,
    observe_imported,
    table_row,
    timings,
)

TABLE = HEADER + table_row("pp512") + table_row("tg128")
SPLITS = "llama_new_context_with_model: graph splits = 4\n"
ASSERTION = "/src/ggml-cann/aclnn_ops.cpp:30: GGML_ASSERT(scale == 1) failed\n"
GENERATING = "system_info: n_threads = 4 / 8 | NEON = 1\ngenerate: n_ctx = 512, n_batch = 2048\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="run.log", engine=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_log(tmp_path / name, engine=engine))

    return read


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("cp1252"),
        lambda text: f"```console\n{text}```\n",
        lambda text: re.sub(r"(?m)^\| --.*\n|^\| | \|$", "", text).replace(" | ", "\t"),
        lambda text: text.replace("50.00", "\x1b[1;32m50.00\x1b[0m"),
        lambda text: text.replace(" ± ", "\xa0±\xa0"),
        lambda text: text[text.index("| qwen2") :],
        prefixed("> "),
        prefixed("03-04 10:20:30.123  4321  4330 I llama   : "),
        prefixed("03-04 10:20:30.123 I/llama   ( 4321): "),
        prefixed("I/llama   ( 4321): "),
        prefixed("2025-03-04 10:20:30.123  4321-4330  llama    com.example.app    I  "),
    ],
)
def test_a_table_is_read_however_it_was_carried(read, dress):
    (block,) = read(dress(TABLE))
    assert (block.engine_kind, block.model, block.quantization) == ("llama.cpp", "qwen2 7B", "q4_k_m")
    assert block.params == {"prompt_tokens": 512, "decode_tokens": 128, "backend": "cuda"}
    assert [figure.mean for figure in observe_imported(block.text).measurements.values()] == [50, 50]


@pytest.mark.parametrize("name", ["md", "csv", "json", "jsonl", "sql"])
def test_one_prefill_and_one_decode_row_are_one_result_and_a_sweep_is_one_for_each_row(read, name):
    assert len(read(in_format(name, [json_row(16, 0), json_row(0, 8)]))) == 1
    sweep = read(in_format(name, [json_row(16, 0), json_row(32, 0), json_row(0, 8)]))
    seen = [observe_imported(block.text).measurements for block in sweep]
    assert [[figure.tokens_done for figure in row.values()] for row in seen] == [[16], [32], [8]]


def test_rows_pair_up_by_configuration(read):
    rows = [json_row(*test, n_threads=threads) for test in ((16, 0), (0, 8)) for threads in (2, 4)]
    blocks = read(in_format("jsonl", rows))
    assert [(block.params["threads"], block.params["decode_tokens"]) for block in blocks] == [(2, 8), (4, 8)]


def test_a_load_log_belongs_to_the_rows_that_follow_it(read):
    other = CANN_LOAD.replace("Qwen2-7B", "Yi-6B").replace(" 12 ", " 2 ")
    rows = table_row("pp512") + timings() + "llama_context: n_ctx = 128\n" + table_row("tg128")
    blocks = read(CANN_LOAD + HEADER + rows + other + rows)
    splits = [observe_imported(block.text).placement.graph_splits for block in blocks]
    assert ([block.model for block in blocks], splits) == (["Qwen2-7B", "Yi-6B"], [12, 2])


def test_headings_name_the_runs_and_an_error_alone_is_a_run(read):
    log = f"gpt2\n\nKilled\n\nQwen-7B:\n\nno chat\n\n{SPLITS}\n{timings()}\n## phi2 F16\n{ASSERTION}"
    blocks = read(log, "npu-q8_0.txt")
    assert [(block.line, block.model, block.quantization) for block in blocks] == [
        (3, "gpt2", "q8_0"),
        (9, "Qwen-7B", "q8_0"),
        (15, "phi2", "f16"),
    ]
    assert {block.engine_kind for block in blocks} == {"llama.cpp"}


def test_a_run_that_stops_without_a_word_does_not_swallow_the_next(read):
    assert [block.model for block in read(f"phi2\n{SPLITS}\nYi-6B\n{timings()}")] == ["phi2", "Yi-6B"]


def test_a_heading_that_only_names_a_quantization_takes_the_model_from_above(read):
    blocks = read(f"# Yi-6B\n## Q4_0\n{timings()}## Q8_0\n{timings()}")
    assert [(block.model, block.quantization) for block in blocks] == [("Yi-6B", "q4_0"), ("Yi-6B", "q8_0")]


def test_what_a_model_writes_is_no_heading(read):
    (block,) = read(f"{CANN_LOAD}{GENERATING}\n# Paris\n\nA guide\n\nIt is big. [end of text]\n\n{timings()}")
    assert (block.heading, block.model) == (None, "Qwen2-7B")
    assert block.params == {"threads": 4, "prompt_tokens": 16, "decode_tokens": 31, "backend": "cann"}


def test_runs_with_no_headings_come_apart(read):
    failure = "llama_model_load: error loading model: bad magic\nmain: error: unable to load model\n"
    blocks = read(timings() * 2 + SPLITS + ASSERTION + SPLITS + timings() + failure * 2 + TABLE)
    whole = [observe_imported(block.text).missing is None for block in blocks]
    assert whole == [True, True, False, True, False, False, True]


def test_each_request_to_a_server_has_the_servers_model(read):
    request = "slot print_timing: id  0 | task 0 |\n" + timings("", unit="tokens")
    assert [block.model for block in read(CANN_LOAD + request * 3)] == ["Qwen2-7B"] * 3


@pytest.mark.parametrize(
    ("log", "backend"),
    [
        (SPLITS + timings(), None),
        (HEADER + table_row("tg8", backend="BLAS,RPC"), "cpu"),
        (HEADER + table_row("tg8", layers=0), "cpu"),
        ("$ ./llama-cli -m a.gguf -ngl 99\n" + timings(), "gpu"),
        ("$ ./llama-cli \\\n  -m a.gguf \\\n  --device HTP0\n" + timings(), "HTP0"),
    ],
)
def test_the_backend_is_stated_only_where_the_log_shows_it(read, log, backend):
    (block,) = read(log)
    assert block.params.get("backend") == backend


def test_what_cannot_be_read_is_reported_with_its_line(read):
    found = read(TABLE + table_row("tg256")[:-12] + "\n\n# Another engine\ndecode: 12.5 tok/s\n")
    assert [(type(entry), entry.line) for entry in found] == [(ImportedBlock, 3), (Unread, 5), (Unread, 8)]


def test_a_header_with_no_rows_is_a_block(read):
    (block,) = read(HEADER)
    assert observe_imported(block.text).missing


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"GGUF" + bytes(range(32)) * 9, "binary"), (b"Dear all,\n", "found no output")],
)
def test_a_file_that_is_no_log_is_refused(read, content, message):
    with pytest.raises(UserError, match=f"run.log: .*{message}"):
        read(content)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"absent\.log: cannot read"):
        list(read_log(tmp_path / "absent.log", engine=None))


@pytest.mark.parametrize(
    "log",
    [(CANN_LOAD + timings()) * 60, CANN_LOAD + HEADER + "".join(table_row(f"pp{n + 1}") for n in range(300))],
    ids=["runs", "one table"],
)
def test_a_log_read_in_parts_gives_the_same_results(read, monkeypatch, log):
    def results():
        return [(block.line, block.model, block.params, observe_imported(block.text)) for block in read(log)]

    at_once = results()
    for module in (segments, parsing):
        monkeypatch.setattr(module, "MOST_CHARACTERS", 5000)
    assert results() == at_once


LINES = ("# Yi-6B\nphi2\n\n" + TABLE + CANN_LOAD + ASSERTION + timings()).encode().splitlines(keepends=True)


@given(st.lists(st.sampled_from(LINES) | st.binary(max_size=6), max_size=30).map(b"".join))
def test_no_bytes_crash_the_reader(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.log"
    path.write_bytes(content)
    with contextlib.suppress(UserError):
        assert all(1 <= found.line <= len(content) for found in read_log(path, engine=None))


@pytest.mark.parametrize(("name", "quantization"), [("fp16", "f16"), ("q8_0", "q8_0"), ("q4_0", "q4_0")])
def test_every_run_in_the_ascend_logs_comes_out_under_its_own_heading(shared, name, quantization):
    path = shared / "field-logs" / f"cann-{name}.txt"
    blocks = list(read_log(path, engine=None))
    # One log has the heading gpt2 with only another heading under it.
    headings = re.findall(
        r"(?m)^(?!llama_|ggml_|GGML|main:|CANN e)[A-Za-z][^/\n]*$(?!\s+gpt2-)", path.read_text()
    )
    assert [block.heading for block in blocks] == [heading.strip(": ") for heading in headings]
    assert blocks[0].quantization == quantization
    assert not any("backend" in block.params for block in blocks)
    for block in blocks:
        assert (observe_imported(block.text).missing is None) == ("eval time" in block.text)


def test_every_capture_of_a_run_is_one_block(shared, read):
    captures = shared / "captures"
    for case in [*captures.glob("llama.cpp-*/bench*"), *captures.glob("llama.cpp-*/generate*")]:
        for order in (("stdout", "stderr"), ("cmd", "stderr", "stdout")):
            found = read(b"".join((case / stream).read_bytes() for stream in order))
            assert [type(entry) for entry in found] == [ImportedBlock], case
