import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from farm.analysis.change import Change, Scores, compare_cells

MIRRORED = [True, False] * 6


def scattered(level, noise, seed, count=12):
    rng = random.Random(seed)
    return [level * math.exp(rng.gauss(0, noise)) for _ in range(count)]


def compare(*fields, **named):
    return compare_cells([Scores(*fields, **named)])[0]


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(
    ("level", "noise", "outcome"),
    [
        (110, 0.01, "faster"),
        (90, 0.01, "slower"),
        (100, 0.01, "no change"),
        (99, 0.0001, "no change"),
        (100, 0.2, "not enough data"),
    ],
)
def test_the_outcome_follows_the_size_of_the_change_and_the_noise(paired, level, noise, outcome):
    change = compare(scattered(100, noise, 1), scattered(level, noise, 2), paired)
    assert (change.outcome, change.n, change.paired) == (outcome, (12, 12), paired)
    assert change.low < level / 100 < change.high


@pytest.mark.parametrize("paired", [True, False])
def test_one_invocation_a_side_shows_its_ratio_and_no_more(paired):
    expected = Change(pytest.approx(0.5), None, None, "not enough data", (1, 1), paired)
    assert compare([100], [50], paired) == expected


def test_an_empty_side_has_no_ratio():
    assert compare([100, 101], [], paired=False) == Change(None, None, None, "not enough data", (2, 0), False)


def test_a_few_unpaired_invocations_get_welchs_interval():
    old, new = [100, 103, 98], [80, 88, 83, 85]
    welch = stats.ttest_ind([*map(math.log, new)], [*map(math.log, old)], equal_var=False)
    change = compare(old, new, paired=False)
    assert [change.low, change.high] == pytest.approx([*map(math.exp, welch.confidence_interval())])


def test_an_unusable_speed_takes_its_round_with_it():
    change = compare([100, 0, 100, 100, 100], [90, 500, math.nan, 90, math.inf], paired=True)
    assert (change.ratio, change.n) == (pytest.approx(0.9), (2, 2))


def test_one_wild_invocation_does_not_hide_a_regression():
    baseline = scattered(100, 0.02, 1)
    baseline[5] = 20
    change = compare(baseline, scattered(90, 0.02, 2), True, MIRRORED)
    assert (change.outcome, change.ratio) == ("slower", pytest.approx(0.9, abs=0.02))


def test_the_cost_of_going_second_is_not_taken_for_noise():
    baseline = [100 if first else 85 for first in MIRRORED]
    candidate = [0.95 * (85 if first else 100) for first in MIRRORED]
    change = compare(baseline, candidate, True, MIRRORED)
    assert (change.low, change.high) == pytest.approx((0.95, 0.95), abs=0.001)


def test_many_cells_do_not_multiply_false_alarms():
    def cells(run):
        return [
            Scores(
                scattered(100, 0.1, f"a{run}/{cell}"), scattered(100, 0.1, f"b{run}/{cell}"), True, MIRRORED
            )
            for cell in range(20)
        ]

    runs = [{change.outcome for change in compare_cells(cells(run))} for run in range(60)]
    assert sum(bool(outcomes & {"faster", "slower"}) for outcomes in runs) <= 6


def test_cells_that_cannot_be_tested_do_not_widen_the_others():
    cell = Scores(scattered(100, 0.03, 1), scattered(95, 0.03, 2), paired=True)
    assert compare_cells([cell, Scores([1], [2], paired=False)])[0] == compare_cells([cell])[0]


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="one entry per round"):
        Scores([1, 2], [1], paired=True)
    with pytest.raises(ValueError, match="confidence"):
        compare_cells([], confidence=95)
    with pytest.raises(ValueError, match="margin"):
        compare_cells([], margin=5)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.floats(1e-3, 1e6), st.floats(1e-3, 1e6), st.booleans()), min_size=1), st.booleans()
)
def test_swapping_the_sides_inverts_the_ratio(rounds, paired):
    old, new, first = zip(*rounds, strict=True)
    forward = compare(old, new, paired, first)
    backward = compare(new, old, paired, [not each for each in first])
    assert forward.ratio * backward.ratio == pytest.approx(1, rel=0.01)
    assert forward.low is None or 0 < forward.low <= forward.ratio <= forward.high < math.inf
