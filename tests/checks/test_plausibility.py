import math

import pytest

from farm.kinds.benchmark.bandwidth import known_bandwidth
from farm.model.artifact import ModelFacts
from farm.model.device import DeviceFacts
from farm.model.observation import Measurement
from farm.model.task import ScatterPolicy
from tests.checks.judging import MNN_HEADER, codes, judged_log, judged_speeds, mnn_row, outcome, phone

GIGABYTE = {"weight_bytes": 10**9}
ASKED = {"prompt_tokens": 128, "decode_tokens": 128}


@pytest.mark.parametrize("speed", [math.inf, math.nan, 0, -3, 750_000])
def test_a_figure_that_is_no_speed_costs_only_its_own_metric(speed):
    judgement = judged_speeds(speed)
    assert (judgement.verdict, outcome(judgement)) == ("implausible", "not-a-speed")
    assert [metric.valid for metric in judgement.metrics.values()] == [True, False]


def test_a_speed_that_counts_tokens_never_generated_is_corrected():
    judgement = judged_speeds(Measurement(240, tokens_claimed=128, tokens_done=16), params=ASKED)
    assert outcome(judgement) == "stopped-early"
    assert "near 30" in judgement.findings[0].message


@pytest.mark.parametrize(
    ("tokens", "verdict", "found"),
    [
        (3, "implausible", ["too-few-tokens"]),
        (4, "ok", ["short-run"]),
        (60, "ok", ["short-run"]),
        (127, "ok", []),
    ],
)
def test_an_honest_early_end_convicts_only_below_four_tokens(tokens, verdict, found):
    judgement = judged_speeds(Measurement(30, tokens_claimed=tokens, tokens_done=tokens), params=ASKED)
    assert (judgement.verdict, codes(judgement)) == (verdict, found)
    assert all("128" in finding.message for finding in judgement.findings)


def test_a_job_that_asks_for_two_tokens_is_not_told_that_the_model_stopped():
    (finding,) = judged_speeds(30, params={"decode_tokens": 2}).findings
    assert (finding.code, "early" in finding.message) == ("too-few-tokens", False)


@pytest.mark.parametrize(
    ("claimed", "seconds", "expected"), [(128, 3, "wall-time"), (128, 14, "ok"), (None, 3, "ok")]
)
def test_the_repeats_must_fit_the_time_where_their_tokens_are_known(claimed, seconds, expected):
    decode = Measurement(30, n=3, tokens_claimed=claimed)
    assert outcome(judged_speeds(decode, params=ASKED, step={"seconds": seconds})) == expected


def test_decode_above_prefill_is_no_more_than_a_note():
    assert codes(judged_speeds(100, 50)) == []
    hidden = judged_speeds(100, 50, seen={"may_stop_early": True})
    assert (hidden.verdict, codes(hidden)) == ("ok", ["decode-above-prefill"])


@pytest.mark.parametrize(
    ("stdev", "policy", "found"),
    [(4, {}, []), (10, {}, ["noisy"]), (30, {}, ["scatter"]), (30, {"note": 0.4, "retry": 0.6}, [])],
)
def test_scatter_is_a_note_and_then_a_retry_as_the_job_sets(stdev, policy, found):
    judgement = judged_speeds(Measurement(100, stdev), task={"scatter": ScatterPolicy(**policy)})
    assert codes(judgement) == found
    assert any(finding.retry for finding in judgement.findings) == (found == ["scatter"])


def test_decode_beyond_the_memory_shows_its_arithmetic():
    judgement = judged_speeds(300, seen=GIGABYTE, device=phone())
    assert outcome(judgement) == "exceeds-bandwidth"
    assert all(part in judgement.findings[0].message for part in ("300 GB/s", "85.3 GB/s", "stopped early"))


def test_tokens_that_were_counted_are_not_blamed_on_an_early_end():
    counted = Measurement(300, tokens_claimed=128, tokens_done=128)
    (finding,) = judged_speeds(counted, seen=GIGABYTE, device=phone()).findings
    assert (finding.code, "early" in finding.message) == ("exceeds-bandwidth", False)


@pytest.mark.parametrize(
    "room",
    [
        {"seen": GIGABYTE | {"sparse": True}},
        {"seen": GIGABYTE, "task": {"model": "Qwen3-30B-A3B-MNN"}},
        {"seen": GIGABYTE, "facts": ModelFacts(weight_bytes=10**9, architecture="qwen3_moe")},
        {"seen": GIGABYTE, "facts": ModelFacts(weight_bytes=10**9, bytes_per_token=2 * 10**8)},
        {"seen": GIGABYTE, "device": phone("SM9999")},
        {"seen": GIGABYTE, "device": phone(memory_bandwidth=400)},
        {"seen": {}},
    ],
)
def test_the_ceiling_leaves_room_for_weights_that_are_not_read(room):
    assert outcome(judged_speeds(300, **{"device": phone()} | room)) == "ok"


def test_weights_that_fit_in_cache_have_no_ceiling():
    assert outcome(judged_speeds(20_000, seen={"weight_bytes": 30 * 10**6}, device=phone())) == "ok"


def test_a_small_file_does_not_hide_what_the_engine_says_it_loaded():
    facts = ModelFacts(weight_bytes=4096, bytes_per_token=4096)
    assert outcome(judged_speeds(300, seen=GIGABYTE, facts=facts, device=phone())) == "exceeds-bandwidth"


@pytest.mark.parametrize(
    ("backend", "slots", "expected"),
    [("npu", ("npu0",), "exceeds-bandwidth"), ("npu", ("npu0", "npu1"), "ok"), ("cpu", ("npu0",), "ok")],
)
def test_an_npus_ceiling_holds_for_the_chips_that_did_the_work(backend, slots, expected):
    server, seen = DeviceFacts(platform="ascend", soc="Ascend310P3"), {"weight_bytes": 14 * 10**9}
    judgement = judged_speeds(50, seen=seen, device=server, slots=slots, params={"backend": backend})
    assert outcome(judgement) == expected


@pytest.mark.parametrize(
    ("soc", "speed"),
    [
        ("sm8750-ab", 85.3),
        ("Qualcomm Snapdragon 8 Gen 3", 76.8),
        ("8 Elite Gen 5", 85.3),
        ("Ascend 910B3", 1600),
        ("Snapdragon 8 Elite Gen 6", None),
        ("Snapdragon", None),
        ("", None),
    ],
)
def test_a_soc_is_known_by_its_usual_names_and_borrows_no_figure(soc, speed):
    assert known_bandwidth(soc) == speed


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([mnn_row(200, 30), mnn_row(200, 900, 256)], ["ok", "contradicts-sweep"]),
        ([mnn_row(900, 30), mnn_row(900, 140, 256)], ["ok", "contradicts-sweep"]),
        ([mnn_row(900, 30), mnn_row(800, 300, precision="High")], ["ok", "contradicts-sweep"]),
        ([mnn_row(200, 40), mnn_row(180, 4, threads=8)], ["ok", "ok"]),
        ([mnn_row(200, 40, threads=8), mnn_row(30, 5, threads=1)], ["ok", "ok"]),
        ([mnn_row(200, 40), mnn_row(90, 6, 16384)], ["ok", "ok"]),
        ([mnn_row(200, 40), mnn_row(200, 4, model="large-MNN")], ["ok", "ok"]),
        ([*(mnn_row(200, 40, n) for n in (32, 64, 128)), mnn_row(200, 11, 256)], ["ok"] * 4),
    ],
)
def test_a_sweep_convicts_only_what_no_setting_explains(tmp_path, rows, expected):
    assert list(map(outcome, judged_log(tmp_path, MNN_HEADER + "".join(rows)))) == expected


def test_a_false_speed_is_compared_with_one_that_is_believed(tmp_path):
    rows = mnn_row(200, 1500, 64) + mnn_row(200, 300) + mnn_row(200, 30, 256)
    assert "50× the 30 tok/s" in judged_log(tmp_path, MNN_HEADER + rows)[0].findings[0].message
