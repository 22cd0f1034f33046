"""Every metric that has a direction is compared, in its own terms."""

import json
import random

import pytest

from farm.model.verdict import Metric
from farm.report.comparison import against_baseline
from tests.comparing.pairs import ended, steady
from tests.report.made_up import result
from tests.web.serving import client_of

SPEEDS = {"prefill_tps": 300, "decode_tps": 50}


def rows(farm):
    return {row["metric"]: row for row in json.loads(farm("compare", "--json").out)["rows"]}


def stated(value, better, unit=None):
    return Metric(mean=value, better=better, unit=unit)


def compared(**rounds):
    """For each metric, its (baseline, candidate) figures round by round."""
    count = len(next(iter(rounds.values())))
    made = [
        result(
            engine=("main", "patch")[side],
            group=1,
            round=turn + 1,
            metrics=ended(**{name: figures[turn][side] for name, figures in rounds.items()}).metrics,
        )
        for turn in range(count)
        for side in ((0, 1), (1, 0))[turn % 2]
    ]
    return against_baseline(made, "main")


@pytest.mark.parametrize(
    ("metric", "main", "patch", "outcome", "change"),
    [
        ("ttft_ms", 100, 300, "slower", "+200.0%"),
        ("ttft", stated(100, "lower", "ms"), stated(50, "lower", "ms"), "faster", "-50.0%"),
        ("energy", stated(10, "lower", "J"), stated(12, "lower", "J"), "worse", "+20.0%"),
        ("idle_ms", stated(10, "higher"), stated(12, "higher"), "better", "+20.0%"),
        ("peak_memory_mib", 400, 500, "worse", "+25.0%"),
        ("device_memory_mib", 400, 400.1, "no change", "+0.0%"),
        ("errors", stated(0, "lower"), stated(0, "lower"), "no change", "+0"),
        ("errors", stated(0, "lower"), stated(5, "lower"), "worse", "+5"),
        ("logprob", stated(-2, "higher"), stated(-1.5, "higher"), "better", "+0.5"),
        ("requests_per_s", 8, 0, "slower", "-8"),
    ],
)
def test_a_metric_is_compared_beside_prefill_and_decode(farm, pairs, metric, main, patch, outcome, change):
    pairs.run(steady(SPEEDS | {metric: main}, SPEEDS | {metric: patch}))
    found = rows(farm)
    assert {name: row["outcome"] for name, row in found.items()} == dict.fromkeys(SPEEDS, "no change") | {
        metric: outcome
    }
    assert found[metric]["candidate"]["value"] == pytest.approx(getattr(patch, "mean", patch), abs=1e-9)
    done = farm("compare", "--fail-on", "regression")
    assert done.status == (outcome in ("slower", "worse"))
    assert change in done.out.splitlines()[-2].split()


def test_metrics_that_are_not_compared_are_listed_in_every_form(farm, pairs):
    main = SPEEDS | {
        "watts": 3,
        "load": stated(900, "lower", "ms"),
        "device_memory_mib": 99,
        "peak_memory_mib": 2,
    }
    pairs.run(steady(main, SPEEDS | {"watts": 9, "load": stated(1, "lower", "s"), "peak_memory_mib": 3}))
    listed = json.loads(farm("compare", "--json").out)["not_compared"]
    assert [each["metric"] for each in listed] == ["watts", "load", "peak_memory_mib", "device_memory_mib"]
    assert set(rows(farm)) == set(SPEEDS)
    page = client_of(pairs.database).get("/runs/r1").text
    for text in (farm("compare").err, farm("compare", "--format", "markdown").out, page):
        assert all(f"Not compared: {each['metric']} (" in text for each in listed)


def test_a_metric_that_the_candidate_lacks_is_not_measured(farm, pairs):
    pairs.run(steady(SPEEDS | {"ttft_ms": 100}, SPEEDS))
    assert rows(farm)["ttft_ms"]["outcome"] == "not measured"
    assert farm("compare", "--fail-on", "unsure").status == 1


def test_a_candidate_whose_number_is_false_cannot_pass_on_its_other_one(farm, pairs):
    false = SPEEDS | {"decode_tps": 9000}
    finding = ended("stopped-early:implausible").findings[0].model_copy(update={"metrics": ("decode_tps",)})
    disproved = ended(**false).model_copy(update={"verdict": finding.verdict, "findings": (finding,)})
    disproved.metrics["decode_tps"] = Metric(mean=9000, valid=False)
    pairs.run(lambda engine, _: disproved if engine == "patch" else ended(**SPEEDS))
    assert [row["outcome"] for row in rows(farm).values()] == ["no change", "not measured"]
    assert farm("compare", "--fail-on", "regression").status == 2


def test_the_figures_of_a_row_agree_on_a_noisy_machine():
    rng = random.Random(1)
    for _ in range(20):
        figures = [(rng.lognormvariate(1, 0.4), rng.lognormvariate(1, 0.4)) for _ in range(12)]
        speed, time = compared(decode_tps=figures, ttft_ms=figures).rows
        for row, ratio in ((speed, speed.change.ratio), (time, 1 / time.change.ratio)):
            assert row.candidate.value / row.baseline.value == pytest.approx(ratio)
            assert row.difference.low < row.difference.amount == pytest.approx(ratio - 1)


def test_a_table_says_what_its_figures_are(farm, pairs):
    pairs.run(
        steady(SPEEDS | {"energy": stated(2, "lower", "J")}, SPEEDS | {"energy": stated(2, "lower", "J")})
    )
    assert "main (median)  patch (estimate)  95% interval" in farm("compare").out
    assert all(
        "energy J" in farm(*words.split()).out
        for words in ("compare", "results", "watch", "show t1", "history")
    )


def test_the_rounds_stop_on_the_samples_that_are_reported(farm, pairs):
    def falling_back_twice(engine, round):
        return (
            ended("degraded", decode_tps=5)
            if (engine, round < 3) == ("patch", True)
            else ended(decode_tps=50)
        )

    pairs.run(falling_back_twice)
    assert rows(farm)["decode_tps"]["change"]["n"] == [6, 6]
    assert len(json.loads(farm("results", "--json").out)["results"]) == 2 * 8


def test_a_noisy_metric_prolongs_the_rounds_but_memory_does_not(farm, pairs):
    rng = random.Random(1)
    for metric, rounds in (("ttft_ms", 12), ("peak_memory_mib", 6)):
        pairs.run(lambda *_, metric=metric: ended(**SPEEDS, **{metric: rng.uniform(80, 120)}))
        assert rows(farm)[metric]["change"]["n"] == [rounds] * 2


def test_steady_rare_and_negative_figures_raise_no_false_alarm():
    rng = random.Random(1)
    kinds = {
        "peak_memory_mib": lambda: rng.choice((140, 140, 148)),
        "device_memory_mib": lambda: rng.choice((140, 160)) + rng.random() / 4,
        "wait_ms": lambda: rng.choice((3, 4)),
        "errors": lambda: stated(int(rng.random() < 0.2), "lower"),
        "drift": lambda: stated(rng.gauss(0, 1), "lower"),
        "huge": lambda: stated(rng.choice((0, 1e-200, -1e200)), "higher"),
    }
    alarms = 0
    for trial in range(60):
        figures = {name: [(draw(), draw()) for _ in range(6 + trial % 7)] for name, draw in kinds.items()}
        found = compared(decode_tps=[(50, 50)] * len(figures["drift"]), **figures)
        json.dumps(found.as_json(), allow_nan=False)
        alarms += any(row.outcome in ("better", "worse", "faster", "slower") for row in found.rows)
    assert alarms <= 1


def test_a_metric_that_stays_zero_has_an_interval_of_zero(farm, pairs):
    both = SPEEDS | {"errors": stated(0, "lower")}
    pairs.run(steady(both, both))
    assert "+0 to +0 " in farm("compare").out
