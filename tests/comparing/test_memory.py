"""Sampled memory is compared only where it can be trusted, and decides nothing else."""

import json
import random

import pytest

from farm.checks.judge import VERSION
from farm.model.heat import Reading
from tests.checks.judging import judged_speeds
from tests.comparing.pairs import ended, only_patch, steady
from tests.comparing.test_outcome import GATE, outcomes, raised
from tests.web.synthetic import spec


def sampled(*mib, covers_tree=True):
    trace = [Reading(at=0, engine_peak_bytes=size << 20, covers_tree=covers_tree) for size in mib]
    return judged_speeds(50, trace=trace, step={"seconds": 2})


def not_compared(farm, *sides):
    listed = json.loads(farm("compare", *sides, "--json").out)["not_compared"]
    return {each["metric"]: each["reason"] for each in listed}


@pytest.mark.parametrize(
    "main",
    [lambda _: sampled(5, 48), lambda round: sampled(48, 48) if round % 2 else sampled(48, 48, 108)],
    ids=["always", "sometimes"],
)
def test_a_patch_that_only_allocates_sooner_passes_the_gate(farm, pairs, main):
    pairs.run(lambda engine, round: sampled(48, 108, 108) if engine == "patch" else main(round))
    assert farm("compare", *GATE).status == 0
    assert "had not settled" in not_compared(farm)["peak_memory_mib"]


def test_memory_that_had_settled_on_both_sides_fails_the_gate(farm, pairs):
    pairs.run(lambda engine, _: sampled(48, 108, 108) if engine == "patch" else sampled(5, 48, 48))
    assert (farm("compare", *GATE).status, outcomes(farm)["peak_memory_mib"]) == (1, "worse")


def test_noisy_memory_makes_no_run_unsure_and_brings_no_advice(farm, pairs):
    rng = random.Random(1)
    pairs.run(lambda *_: ended(decode_tps=50, peak_memory_mib=rng.uniform(80, 120)))
    assert outcomes(farm)["peak_memory_mib"] == "not enough data"
    done = farm("compare", "--fail-on", "unsure")
    assert (done.status, "more rounds" in done.err) == (0, False)
    assert json.loads(farm("results", "--json").out)["outcome"]["status"] == "ok"


@pytest.mark.parametrize(("more", "correctness"), [({"peak_memory_mib": 60}, None), ({}, only_patch())])
def test_neither_memory_nor_correctness_passes_a_benchmark_that_was_not_compared(
    farm, pairs, more, correctness
):
    pairs.run(steady({"score": 10} | more, {"score": 2} | more), correctness)
    done = farm("compare", *GATE)
    assert (done.status, "none of the benchmark's own metrics" in done.err) == (2, True)
    found = json.loads(farm("results", "--kind", "benchmark", "--json").out)["results"]
    assert max(each["round"] for each in found) == 3


@pytest.mark.parametrize("version", [1, VERSION])
def test_the_peak_of_one_process_makes_no_step_beside_that_of_the_tree(farm, pairs, version):
    """With the release's judgement, and with that of `farm recheck`."""
    old = sampled(40, 40, covers_tree=False)
    old = old.model_copy(update={"version": 1, "findings": ()}) if version == 1 else old
    for night in range(10):
        pairs.submit("job", [spec("m")], ["phone-a"], "nightly")
        pairs.finish(lambda _, night=night: old if night < 5 else sampled(139, 139))
        assert raised(pairs) == []
    assert farm("compare", "r1..r5", "r6..r10", *GATE).status == 0
    assert "one process" in not_compared(farm, "r1..r5", "r6..r10")["peak_memory_mib"]
    assert outcomes(farm, "r6,r7", "r8,r9")["peak_memory_mib"] == "no change"
