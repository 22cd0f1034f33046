"""Figures from different kinds of sensor never meet."""

import pytest

from farm.analysis.samples import take_samples
from farm.model.verdict import Metric
from farm.report.groups import group_results
from farm.report.history.series import trends
from farm.report.results_export import results_markdown
from tests.comparing.nights import Nights, invocation
from tests.report.made_up import result, speed


def spent(joules, source):
    return {"joules_per_token": Metric(mean=joules, source=source)}


def measured(joules, source, **more):
    return result(metrics=speed(20) | spent(joules, source), **more)


@pytest.mark.parametrize(("source", "is_compared"), [("battery", True), ("rails", False), (None, False)])
def test_only_one_kind_of_source_is_compared(source, is_compared):
    compared, left_out = take_samples([measured(0.3, "battery")], [measured(0.2, source)], paired=False)
    assert [each.metric.name for each in compared] == ["decode_tps", *["joules_per_token"] * is_compared]
    assert ("kinds of source" in left_out.get("joules_per_token", "")) != is_compared


def test_groups_and_markdown_name_each_source():
    results = [measured(0.25, "battery"), measured(0.75, "battery"), measured(2, "meter", device="board")]
    groups = [each.as_json()["metrics"]["joules_per_token"] for each in group_results(results, ["model"])]
    assert [(each["source"], each["mean"]) for each in groups] == [("battery", 0.5), ("meter", 2)]
    assert "on board come from meter" in results_markdown(results)


def test_a_new_sensor_starts_a_new_series_and_makes_no_step(tmp_path):
    nights = Nights(f"sqlite:///{tmp_path / 'farm.db'}")
    for night in range(12):
        device, evidence, judgement = invocation()
        energy = spent(0.2, "rails") if night < 6 else spent(0.6, "meter")
        nights.add((device, evidence, judgement.model_copy(update={"metrics": judgement.metrics | energy})))
    series = [each for each in trends(nights.database) if each.metric == "joules_per_token"]
    assert {each.metric_label: {point.value for point in each.points} for each in series} == {
        "J/token (meter)": {None, 0.6},
        "J/token (rails)": {None, 0.2},
    }
    assert (len({each.key for each in series}), [each.change_points for each in series]) == (2, [[], []])
    assert nights.alerts() == []
    nights.database.close()
