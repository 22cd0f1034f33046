import math
import random
import subprocess
import sys
from collections import Counter

import pytest

from bench import paired as simulation
from farm.analysis.change import Scores
from farm.model.task import Pairing
from farm.strategies.paired import is_decided, round_order


def decided(*metrics, precision=None, comparisons=None):
    """Each metric is a list of (baseline, candidate), with an entry for each round."""
    cells = [Scores(*zip(*pairs, strict=True), paired=True) for pairs in metrics]
    return is_decided(cells, Pairing(precision=precision), [True] * (comparisons or len(cells)))


@pytest.mark.parametrize("engines", ["ab", "abc", "abcde"])
def test_every_engine_takes_every_place_equally_often(engines):
    orders = [round_order(engines, round, seed=7) for round in range(1, 2 * len(engines) + 1)]
    places = Counter(place for order in orders for place in enumerate(order))
    assert places == {(place, engine): 2 for place in range(len(engines)) for engine in engines}


def test_an_even_round_mirrors_the_one_before():
    for round in range(1, 13, 2):
        assert round_order("abc", round + 1, seed=3) == round_order("abc", round, seed=3)[::-1]


def test_the_order_depends_on_the_seed_and_not_on_how_engines_are_listed():
    assert len({round_order("abc", 1, seed) for seed in range(50)}) == 6
    assert round_order("abc", 5, 9) == round_order("cab", 5, 9)


def test_rounds_are_counted_from_one():
    with pytest.raises(ValueError, match="counted from 1"):
        round_order("ab", 0, seed=1)


@pytest.mark.parametrize(
    ("candidate", "precision", "first"),
    [(99, None, 6), (96, None, 6), (80, None, 4), (120, None, 4), (80, 0.02, 6)],
)
def test_a_quiet_device_stops_at_the_first_look_and_only_after_a_mirrored_round(candidate, precision, first):
    stops = [rounds for rounds in range(1, 13) if decided([(100, candidate)] * rounds, precision=precision)]
    assert stops == list(range(first, 13, 2))


def test_a_job_that_asks_for_a_precision_goes_on_however_large_the_difference():
    pairs = [(100, 30), (90, 36), (112, 27), (95, 25)] * 2
    assert (decided(pairs), decided(pairs, precision=0.02)) == (True, False)


def test_a_clear_gain_waits_for_the_other_metrics_and_a_clear_loss_does_not():
    unclear = [(100, 90), (90, 106), (112, 97), (95, 105)] * 2
    assert (decided([(100, 130)] * 8, unclear), decided(unclear, [(100, 70)] * 8)) == (False, True)


def test_more_comparisons_need_more_rounds():
    pairs = [(100, 101), (100.8, 99.6), (99.4, 100.2), (100.4, 99.8)] * 2
    assert (decided(pairs), decided(pairs, comparisons=10_000)) == (True, False)


def test_a_fifth_slower_is_called_in_half_the_rounds():
    rates = simulation.rates(
        simulation.Scenario("hot", simulation.linear, regression=0.2), simulation.paired, 60
    )
    assert (rates.found, rates.invocations <= 12, rates.covered >= 0.93) == (1, True, True)


def test_a_throttle_that_no_sensor_sees_hides_no_small_regression():
    rates = simulation.rates(
        simulation.Scenario("hidden", simulation.steady, throttle=0.3), simulation.paired, 150
    )
    assert (rates.found >= 0.88, rates.false_alarms <= 0.05) == (True, True)


def test_the_scheduler_can_import_it_without_numpy():
    code = "import sys, farm.strategies.paired; print('numpy' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("drift", [simulation.linear, simulation.warm_up(2)], ids=["linear", "warm-up"])
def test_pairing_sees_through_drift_that_fools_a_then_b(drift):
    scenario = simulation.Scenario("hot phone", drift)
    rates = simulation.rates(scenario, simulation.paired, trials=400)
    assert rates.found >= 0.9
    assert rates.false_alarms <= 0.05
    assert simulation.rates(scenario, simulation.a_then_b, trials=30).false_alarms > 0.3


def test_a_fifth_slower_is_found_among_outliers_on_two_metrics():
    scenario = simulation.Scenario(
        "shared", simulation.steady, noise=0.1, regression=0.2, metrics=2, shared=True
    )
    rates = simulation.rates(scenario, simulation.paired, trials=60)
    assert rates.found >= 0.9
    assert rates.false_alarms <= 0.1


@pytest.mark.parametrize(("noise", "ratio"), [(0.015, 0.96), (0.03, 0.89)], ids=["tight", "clear"])
def test_intervals_hold_at_the_noise_where_stopping_early_is_a_matter_of_luck(noise, ratio):
    rng = random.Random(1)
    changes = [
        simulation.paired([[math.exp(rng.gauss(0, noise)) for _ in range(24)]], ratio, seed)[0]
        for seed in range(400)
    ]
    assert 100 < sum(change.n[0] < 12 for change in changes) < 300
    assert sum(change.low <= ratio <= change.high for change in changes) >= 0.94 * len(changes)


def test_more_metrics_add_no_false_alarms_and_cost_prefill_and_decode_little():
    alone, among = (
        simulation.rates(
            simulation.Scenario("hot", simulation.linear, metrics=2, **more), simulation.paired, 100
        )
        for more in ({}, {"others": 4, "memory": True})
    )
    assert among.false_alarms <= alone.false_alarms + 0.01
    assert among.found >= alone.found - 0.02
