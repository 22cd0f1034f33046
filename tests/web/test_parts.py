import itertools
import math
import re
from datetime import datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.model.evidence import Evidence, Step, StepResult
from farm.model.heat import Clock, GateRecord, HeatRecord, Reading
from farm.model.verdict import Judgement, Verdict
from farm.report.history import Point
from farm.report.logs import step_logs
from farm.web.chart import Axes, Scale
from farm.web.heat_charts import heat_charts, held_stretches
from farm.web.trends_view import trend_chart
from farm.web.view_cache import ViewCache
from tests.web.synthetic import reading, spec


def stretches(trace, floors):
    evidence = Evidence(task=spec("m"), gate=GateRecord(reading=trace[0]), trace=trace)
    return held_stretches(evidence, Judgement(verdict=Verdict.OK, heat=HeatRecord(floors=floors), version=1))


def test_a_cap_is_marked_only_if_the_checks_found_that_clock_held():
    trace = [reading(second, capped=second in (13, 14, 18)) for second in range(10, 19)]
    assert stretches(trace, {"prime": 2400}) == [(3, 5), (8, 8)]
    assert stretches(trace, {}) == []


def test_a_raised_thermal_status_is_marked():
    assert stretches([Reading(at=at, status=status) for at, status in enumerate([0, 2, 0])], {}) == [(1, 2)]


def test_an_npu_is_marked_under_load_but_not_when_idle():
    moments = [(1800, 0.9), (800, 0.0), (1100, 0.9), (1800, 0.9)]
    clocks = [
        Clock(name="npu0", processor="npu", top_mhz=1800, current_mhz=m, load=load) for m, load in moments
    ]
    assert stretches([Reading(at=at, clocks=[c]) for at, c in enumerate(clocks)], {"npu0": 1100}) == [(2, 3)]


def test_a_missing_reading_breaks_the_line_and_a_missing_sensor_has_no_chart():
    trace = [Reading(at=at, chip_c=chip) for at, chip in enumerate([40, 41, None, 42, math.nan, 43])]
    (chart,) = heat_charts(trace, [], "")
    assert chart.lines[0].path.count("M") == 3


def test_a_long_trace_is_thinned_without_losing_a_short_dip():
    samples = [(at, 0 if at == 12_345 else 100) for at in range(20_000)]
    path = Axes(Scale(0, 20_000), Scale(0, 100)).line("cap", samples, "").path
    assert path.count(",") <= 600
    assert path.count(",100.0") == 1


@given(st.lists(st.floats(-1e9, 1e9).map(lambda value: round(value, 6)), min_size=1, max_size=5))
def test_a_scale_holds_its_values_with_a_few_round_ticks(values):
    scale = Scale.around(values, least_share=0.15)
    assert all(0 <= scale.share(value) <= 100 for value in values)
    assert 2 <= len(scale.round_values()) <= 8


def test_of_many_steps_a_page_shows_the_first_and_the_last():
    steps = [StepResult(step=Step(name=str(lap), argv=("x",)), stdout=b"out") for lap in range(500)]
    logs = step_logs(Evidence(task=spec("m"), steps=steps), most_bytes=10_000)
    assert [log.name for log in logs] == [str(lap) for lap in (*range(20), *range(480, 500))]
    assert [(log.name, log.after_skipping) for log in logs if log.after_skipping] == [("480", 460)]


def test_only_slow_views_are_reused_and_a_change_shortens_that():
    now, made = [0.0], []

    def get(key, stamp, takes):
        def make():
            now[0] += takes
            made.append(key)
            return len(made)

        return reuse.get(key, stamp, make)

    reuse = ViewCache(lambda: now[0])
    assert [get("quick", 1, 0.01), get("quick", 1, 0.01)] == [1, 2]
    assert [get("slow", 1, 10), get("slow", 2, 10)] == [3, 3]
    now[0] += 50
    assert [get("slow", 1, 10), get("slow", 2, 10)] == [3, 4]


def test_while_a_slow_view_is_made_anew_others_get_the_last_one():
    reuse, meanwhile = ViewCache(itertools.count(step=1000).__next__), []
    reuse.get("run", 1, lambda: "old")
    for stamp in range(2, 8):
        reuse.get("run", stamp, lambda: meanwhile.append(reuse.get("run", 0, lambda: "twice")) or "new")
    assert meanwhile == ["old"]


@pytest.mark.parametrize(("pause", "pattern"), [(60, r"\d\d:\d\d"), (86400, r"\d\d-\d\d")])
def test_the_runs_of_one_day_are_told_apart_by_their_time(pause, pattern):
    noon = datetime(2026, 3, 1, 12).astimezone().timestamp()
    points = [Point(f"r{n}", f"t{n}", noon + n * pause, 40.0, Verdict.OK) for n in range(4)]
    chart = trend_chart(SimpleNamespace(points=points, change_points=[], metric_label="", label=""))
    labels = {tick.label for tick in chart.x_ticks}
    assert len(labels) == 4
    assert all(re.fullmatch(pattern, label) for label in labels)
