import math
import random

import pytest

from bench.history import Alert, alerts, flat, stepped, with_outlier
from farm.analysis.history import ChangePoint, change_points, is_flaky, not_yet_known, verdict_changes


def test_a_step_is_reported_with_its_levels():
    [point] = change_points([100] * 10 + [92] * 10)
    assert point == ChangePoint(10, pytest.approx(100), pytest.approx(92), pytest.approx(0.92))


@pytest.mark.parametrize(
    "values",
    [[], [100, 50], [100] * 30, [100] * 15 + [99] * 15, [100] * 15 + [50, 50] + [100] * 15],
    ids=["empty", "short", "constant", "too small to matter", "two odd nights"],
)
def test_no_step_is_found_where_none_lasts_and_matters(values):
    assert change_points(values) == []


def test_missing_nights_keep_their_place():
    values = [100, math.nan, 100, 0] + [100] * 6 + [math.nan] + [90] * 6
    assert [point.index for point in change_points(values)] == [11]


def test_an_unlucky_first_night_still_dates_the_step():
    values = [100, 100.5] * 10 + [88] + [90, 90.4] * 5
    assert [point.index for point in change_points(values)] == [20]


def test_a_regression_and_its_fix_alert_once_each():
    assert alerts([100] * 20 + [90] * 5 + [100] * 20) == [Alert(23, 20), Alert(28, 25)]


def test_a_step_whose_date_has_moved_is_not_new():
    assert not_yet_known([20], known=[18]) == []
    assert not_yet_known([20], known=[5]) == [20]


@pytest.mark.parametrize(("noise", "nights_off"), [(0.01, 0), (0.03, 1)])
def test_sixty_nights_with_one_step_give_one_prompt_alert(noise, nights_off):
    histories = [alerts(stepped(random.Random(seed), noise, 35)) for seed in range(15)]
    assert [len(each) for each in histories] == [1] * 15
    assert sum(abs(alert.names - 35) <= nights_off and alert.raised <= 42 for [alert] in histories) >= 13


@pytest.mark.parametrize("history", [flat, with_outlier])
def test_flat_history_gives_no_alert(history):
    assert [alerts(history(random.Random(seed), 0.02)) for seed in range(15)] == [[]] * 15


def test_verdicts_change_where_the_engine_did_and_not_where_the_farm_faltered():
    assert verdict_changes(["ok", "lost", "ok", "throttled", "failed", "failed", "cancelled", "ok"]) == [4, 7]


def test_a_cell_is_flaky_only_while_its_verdict_keeps_changing():
    flapping = ["ok", "failed", "ok", "ok", "wrong", "ok"]
    assert is_flaky(flapping)
    assert not is_flaky(flapping + ["ok"] * 14)
    assert not is_flaky(["ok", "failed", "failed", "ok"])
    assert not is_flaky(["ok", "lost"] * 5)
