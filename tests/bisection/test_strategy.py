"""The search itself, on a simulated device with seeded noise and drift."""

import random
from itertools import pairwise

import pytest

from bench.bisection import Device, search

seeds = pytest.mark.parametrize("seed", range(3))


def found(seed, *steps, builds=64, **device):
    return search(Device(random.Random(seed), *steps, **device), builds)


def places(conclusion):
    return [(each.after, each.until, bool(each.doubt)) for each in conclusion.transitions]


@pytest.mark.parametrize("first", [1, 17, 32, 63])
def test_a_step_is_pinned_with_an_interval_that_holds_it(first):
    (step,) = found(first, {first: 0.2}).transitions
    assert (step.after, step.until, step.doubt) == (first - 1, first, "")
    assert step.interval.low < -0.2 < step.interval.high < 0


@seeds
def test_drift_alone_blames_no_build(seed):
    assert found(seed).transitions == ()


@seeds
def test_two_steps_are_two(seed):
    assert places(found(seed, {9: 0.15, 40: 0.15})) == [(8, 9, False), (39, 40, False)]


def test_a_change_that_is_spread_out_is_a_range():
    (step,) = found(0, dict.fromkeys(range(16, 48), 0.008)).transitions
    assert "spread over several" in step.doubt
    assert step.until - step.after > 16


def test_swapped_ends_are_told():
    conclusion = found(0, {20: -0.2})
    assert (conclusion.transitions, "swapped" in conclusion.reason) == ((), True)


def test_builds_that_do_not_run_are_skipped():
    assert places(found(0, {40: 0.2}, broken=range(28, 36))) == [(39, 40, False)]
    assert places(found(0, {30: 0.2}, broken=range(28, 36))) == [(27, 36, True)]
    assert places(found(0, wrong_from=30, broken=[29])) == [(28, 30, True)]


@seeds
def test_a_fault_that_comes_only_sometimes_gets_more_runs(seed):
    always, sometimes = (Device(random.Random(seed), wrong_from=21, wrong_rate=rate) for rate in (1, 0.3))
    assert places(search(always)) == places(search(sometimes)) == [(20, 21, False)]
    assert sometimes.turn > 2 * always.turn


def test_a_good_end_that_is_wrong_too_ends_the_search():
    conclusion = found(0, wrong_from=0)
    assert (conclusion.transitions, conclusion.reason) == ((), "the good build fails or is wrong too")


def test_a_quiet_device_needs_fewer_runs():
    devices = [Device(random.Random(0), {21: 0.1}, noise=noise) for noise in (0.005, 0.03, 0.06)]
    for device in devices:
        search(device)
    assert all(quieter.turn < noisier.turn for quieter, noisier in pairwise(devices))


@seeds
def test_a_small_step_is_not_hidden_by_a_large_one(seed):
    assert places(found(seed, {9: 0.08, 40: 0.4}, noise=0.01)) == [(8, 9, False), (39, 40, False)]


def test_wrong_answers_and_later_crashes_are_two_steps():
    steps = found(0, wrong_from=20, broken=range(40, 64)).transitions
    assert [(each.until, each.doubt, each.symptom.verdict) for each in steps] == [
        (20, "", "wrong"),
        (40, "", "failed"),
    ]


def test_one_accident_of_the_good_build_hides_nothing():
    class Stumbling(Device):
        def run(self, build):
            self.broken = () if self.turn else (0,)
            return super().run(build)

    assert places(search(Stumbling(random.Random(0), wrong_from=21))) == [(20, 21, False)]


@pytest.mark.parametrize("seed", [2, 5, 85])
def test_rare_crashes_of_every_build_do_not_hide_a_step(seed):
    class Flaky(Device):
        def run(self, build):
            self.broken = (build,) * (self.rng.random() < 0.05)
            return super().run(build)

    assert places(search(Flaky(random.Random(seed), {21: 0.15}))) == [(20, 21, False)]
