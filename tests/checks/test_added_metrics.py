"""The metrics that follow from what an engine tells."""

import pytest

from farm.model.observation import Measurement
from tests.checks.judging import judged, judged_speeds, live

TIMINGS = """\
common_perf_print:        load time =     270.73 ms
common_perf_print: prompt eval time =     400.00 ms /    64 tokens (    6.25 ms per token,   160.00 tokens per second)
common_perf_print:        eval time =    1000.00 ms /    32 runs   (   31.25 ms per token,    32.00 tokens per second)
"""  # noqa: E501
ROW = (
    '{"build_commit": "a", "n_prompt": 64, "n_gen": 0, "avg_ts": 160, "stddev_ts": 0, "samples_ts": [160]}\n'
)


def test_the_wait_for_the_first_token_follows_from_each_repeat_of_the_prefill():
    prefill = Measurement(150, samples=(100, 200), n=2, tokens_claimed=50)
    wait = judged_speeds(20, prefill).metrics["ttft_ms"]
    assert (wait.mean, wait.samples, wait.source, wait.valid) == (375, (500, 250), "derived", True)


def test_it_falls_with_a_false_prefill_speed():
    assert not judged_speeds(20, Measurement(9e9, tokens_claimed=50)).metrics["ttft_ms"].valid


def test_generation_tells_its_load_time():
    params = {"prompt_tokens": 64, "decode_tokens": 32, "context": 256, "repeats": 1}
    load = judged(live(stderr=TIMINGS, params=params)).metrics["load_seconds"]
    assert (load.mean, load.source) == (pytest.approx(0.27073), "engine")


@pytest.mark.parametrize(("told", "seconds"), [(2400, pytest.approx(2)), (450, None)])
def test_llama_benchs_load_time_is_given_without_its_prompt_or_not_at_all(told, seconds):
    log = f"llama_perf_context_print:        load time =    {told}.00 ms\n"
    load = judged(live(ROW, log, params={"prompt_tokens": 64})).metrics.get("load_seconds")
    assert (load and load.mean) == seconds
