import pytest

from farm.checks.judge import _open_case
from farm.checks.placement import ran_on
from farm.model.observation import Observation, Placement
from tests.checks.judging import MNN_HEADER, Told, codes, judged, judged_log, live, mnn_row
from tests.engines.llama_cpp_samples import in_format, json_row, timings

ROWS = in_format("jsonl", [json_row(0, 32)])


def load_log(offloaded=29, layers=29, on_npu=7000, on_cpu=500, splits="2"):
    return (
        "llama_model_loader: loaded meta data with 26 key-value pairs and 339 tensors from m.gguf\n"
        + f"load_tensors: offloaded {offloaded}/{layers} layers to GPU\n" * bool(layers)
        + f"load_tensors: CPU_Mapped model buffer size = {on_cpu}.00 MiB\n"
        + f"load_tensors: CANN0 model buffer size = {on_npu}.00 MiB\n" * bool(on_npu)
        + f"llama_context: graph splits = {splits}\n"
    )


def on_npu(log, **params):
    return live(ROWS, log, params={"decode_tokens": 32, "backend": "npu", **params})


@pytest.mark.parametrize(
    ("log", "params", "code", "count"),
    [
        (load_log(layers=0, on_npu=0, splits="1"), {}, "cpu-fallback", "no weights"),
        (load_log(offloaded=0, on_npu=0, splits="1"), {}, "cpu-fallback", "no weights"),
        (
            "warning: no usable GPU found, --gpu-layers option will be ignored\n",
            {},
            "cpu-fallback",
            "no usable",
        ),
        (load_log(offloaded=10), {}, "partial-offload", "10 of 29"),
        (load_log(on_npu=2, on_cpu=4400), {}, "partial-offload", "4,400 MiB"),
        (load_log(splits="134"), {}, "graph-splits", "134"),
        (load_log(splits="58 (with bs=512), 2 (with bs=1)"), {}, "graph-splits", "58"),
        (load_log(offloaded=7, layers=7, splits="14"), {}, "graph-splits", "14"),
    ],
)
def test_work_that_fell_to_the_cpu_is_degraded_with_the_count(log, params, code, count):
    judgement = judged(on_npu(log, **params))
    assert (judgement.verdict, codes(judgement)) == ("degraded", [code])
    assert count in judgement.findings[0].message
    assert judgement.metrics["decode_tps"].valid


@pytest.mark.parametrize(
    ("log", "params"),
    [
        (load_log(splits="6"), {}),
        (load_log(offloaded=10, on_cpu=5000, splits="200 (with bs=512), 3 (with bs=1)"), {"gpu_layers": 10}),
        (load_log(on_npu=900, on_cpu=16000, splits="98"), {"cpu_moe_layers": 48}),
        (load_log(layers=0, on_npu=0, splits="482"), {"backend": "cpu"}),
    ],
)
def test_a_model_that_lies_where_it_was_asked_to_is_not_flagged(log, params):
    assert codes(judged(on_npu(log, **params))) == []


@pytest.mark.parametrize("params", [{}, {"backend": "npu"}])
def test_a_log_that_shows_nothing_either_way_gets_a_note(tmp_path, params):
    (judgement,) = judged_log(tmp_path, timings(), params=params)
    assert (judgement.verdict, codes(judgement)) == ("ok", ["placement-unknown"])


def test_a_backend_column_is_no_proof(tmp_path):
    table = MNN_HEADER + mnn_row(200, 30, backend="OPENCL")
    assert codes(judged_log(tmp_path, table)[0]) == ["placement-unknown"]
    assert codes(judged_log(tmp_path, "Can't Find type=3 backend, use 0 instead\n" + table)[0]) == [
        "cpu-fallback"
    ]


def test_an_engine_that_takes_the_npu_unasked_is_judged_by_the_npus_clock():
    told = Told(Observation(placement=Placement(accelerators=("HTP",))))
    assert ran_on(_open_case(live(), told)) == {"npu"}
