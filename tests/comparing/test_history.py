import json
import random

import pytest

from farm.report.alerts import report_finished_runs
from farm.report.history import trends
from tests.comparing.nights import invocation


def live_through(nights, invocations):
    for each in invocations:
        nights.add(each)
        report_finished_runs(nights.database, None)
    return nights.alerts()


def test_sixty_nights_with_one_step_give_one_alert_at_its_night_naming_the_update(nights, farm):
    rng = random.Random(1)
    (alert,) = live_through(
        nights,
        (
            invocation(
                rng.gauss(50, 0.75) * (0.92 if night >= 37 else 1) * (0.6 if night % 9 == 0 else 1),
                "ok" if night % 9 else "throttled",
                os="15.2" if night >= 36 else "15.1",
            )
            for night in range(1, 61)
        ),
    )
    assert (alert.kind, alert.run_id) == ("slower", 37)
    assert "coincides with a change of OS 15.1 → 15.2" in alert.message
    (series,) = json.loads(farm("history", "smollm", "--json").out)["series"]
    assert (series["key"], len(series["points"]), series["points"][8]["value"]) == (alert.series, 60, None)
    assert [each["ratio"] for each in series["change_points"]] == [pytest.approx(0.92, abs=0.015)]
    assert "slower since r37" in farm("history").out
    listed = farm("history", "--series", alert.series[:8]).out.splitlines()
    assert [line.split()[0] for line in listed[:61] if line.endswith("%")] == ["r37"]


def test_sixty_flat_nights_on_identical_phones_give_one_series_and_no_alert(nights):
    rng = random.Random(2)
    assert not live_through(
        nights, (invocation(rng.gauss(50, 1), device=rng.choice("ab")) for _ in range(60))
    )
    assert [(each.label, len(each.points)) for each in trends(nights.database)] == [
        ("llama.cpp smollm2 on any PJZ110", 60)
    ]


def test_a_step_is_not_told_again_as_it_leaves_the_window(nights, monkeypatch):
    monkeypatch.setattr("farm.report.history.new_alerts.DEFAULT_NIGHTS", 12)
    found = live_through(nights, (invocation(50 if night < 8 else 40) for night in range(22)))
    assert [(each.kind, each.run_id) for each in found] == [("slower", 9)]


def test_a_breakage_and_its_fix_each_alert_once_and_heat_does_not(nights):
    verdicts = ["ok", "throttled", "ok", "wrong", "wrong", "cancelled", "wrong", "ok"]
    found = live_through(nights, (invocation(None, each, kind="correctness") for each in verdicts))
    assert [(each.kind, each.run_id) for each in found] == [("verdict", 4), ("verdict", 8)]
    assert "wrong since r4" in found[0].message
    assert "after ok. See `farm show t4`" in found[0].message


def test_a_flaky_cell_alerts_once_and_then_stays_quiet(nights, farm):
    found = live_through(nights, (invocation(50, each) for each in ["ok", "failed"] * 9))
    assert [each.kind for each in found] == ["verdict", "verdict", "flaky"]
    assert "failed (flaky)" in farm("history").out


@pytest.mark.parametrize(("verdict", "kind"), [("failed", "verdict"), ("lost", "lost")])
def test_a_cell_that_never_works_alerts_once(nights, verdict, kind):
    assert [each.kind for each in live_through(nights, [invocation(None, verdict)] * 3)] == [kind]


def test_falling_back_to_the_cpu_is_a_change_of_verdict_and_no_step(nights):
    found = live_through(nights, [invocation(50)] * 6 + [invocation(5, "degraded")] * 6)
    assert [each.kind for each in found] == ["verdict"]


def test_runs_started_by_hand_have_their_own_series_and_raise_nothing(nights):
    nights.add(invocation(50))
    nights.add(invocation(None, "failed"), schedule=None)
    assert not live_through(nights, [invocation(50)])
    assert {each.schedule: len(each.points) for each in trends(nights.database)} == {None: 1, "nightly": 2}
    assert [each.points[0].run for each in trends(nights.database, limit=1)] == ["r2", "r3"]


def test_an_acknowledged_alert_leaves_the_list_and_does_not_return(nights, farm):
    live_through(nights, [invocation(50), invocation(None, "failed")])
    assert "failed since r2" in farm("alerts").out
    assert farm("alerts", "ack", "1", "7").status == 2
    assert len(nights.alerts()) == 1
    assert farm("alerts", "ack", "1", "--note", "known upstream").status == 0
    assert not live_through(nights, [invocation(None, "failed")])
    assert farm("alerts").out == ""
    assert "known upstream" in farm("alerts", "--all").out


def test_an_unknown_job_or_series_is_refused(nights, farm):
    nights.add(invocation())
    assert "Did you mean 'smollm'?" in farm("history", "smolm").err
    assert farm("history", "--series", "zz").status == 2


def test_memory_that_hops_between_two_levels_raises_no_alert(nights):
    rng = random.Random(3)
    hops = (invocation(rng.choice((140, 140, 160)), metric="peak_memory_mib") for _ in range(40))
    assert not live_through(nights, hops)


def test_the_distance_from_the_reference_has_a_series(nights):
    for kl in (0.02, 0.03):
        nights.add(invocation(kl, metric="kl_divergence", kind="correctness"))
    (series,) = trends(nights.database)
    assert (series.metric, [point.value for point in series.points]) == ("kl_divergence", [0.02, 0.03])
