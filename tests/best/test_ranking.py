"""Which settings are set against each other, which are ruled out, and how sure the lead is."""

import pytest

from farm.model.errors import UserError
from farm.model.verdict import Metric
from farm.report.best import choose, layout, read_limits
from farm.report.matrix import build_matrix
from tests.best.sweeps import bench, check, joules, phone, sweep
from tests.report.made_up import finding


def chosen(results, *limits, by=None):
    return choose(results, by, read_limits(limits))


def order(choice):
    return [[entry.label for entry in each.ranked] for each in choice.rankings]


def said(choice):
    return "\n".join(line for each in choice.rankings for line in layout.sentences(each, choice))


def test_limits_rule_out_faster_settings_and_say_why():
    choice = chosen(sweep(), "peak_memory_mib<2000", "kl_divergence < 0.1")
    assert order(choice) == [["q5_1 threads=4", "q5_1 threads=2"]]
    assert "Faster, but ruled out: q4_0 threads=4, because its kl_divergence is 0.27, which is not" in said(
        choice
    )
    assert "Faster, but ruled out: q8_0 threads=4, because its peak_memory_mib is 2,404" in said(choice)
    assert "\nRuled out: q8_0 threads=2" in said(choice)


def test_the_direction_is_the_metrics_and_speed_breaks_a_tie():
    assert order(chosen(sweep(), by="peak_memory_mib"))[0][0] == "q4_0 threads=2"
    by_quality = chosen(sweep(), by="kl_divergence")
    assert order(by_quality)[0][:2] == ["q8_0 threads=4", "q8_0 threads=2"]
    assert "cannot be told apart" in said(by_quality)
    assert order(chosen(sweep(), "threads<=2, kl_divergence<=6%")) == [["q8_0 threads=2", "q5_1 threads=2"]]


def test_workloads_models_classes_and_simulations_are_ranked_apart_but_identical_phones_are_not():
    results = [
        bench("q4_0", 10),
        bench("q8_0", 20, params={"depth": 0, "repeats": 9}, **phone("twin")),
        bench("q4_0", 90, params={"prompt_tokens": 8}),
        bench("q4_0", 91, model="other"),
        bench("q4_0", 92, **phone("pixel", "Pixel 9")),
        bench("q4_0", 93, run="r2", **phone("lab", simulated=True)),
    ]
    choice = chosen(results)
    assert order(choice) == [["q8_0", "q4_0"], *[["q4_0"]] * 4]
    assert said(choice).count("Simulated device") == 1


def test_a_server_goes_by_its_output_and_concurrency_is_a_setting():
    served = [
        bench("q4_0", None, {"output_tps": rate, "ttft_p99_ms": wait}, params, kind="serving")
        for rate, wait, params in (
            (50, 100, {"concurrency": 1, "requests": 64}),
            (200, 400, {"concurrency": 8, "requests": 64}),
            (300, 2000, {"concurrency": 32, "requests": 64}),
            (900, 100, {"concurrency": 8, "requests": 8}),
        )
    ]
    assert order(chosen(served, "ttft_p99_ms<500")) == [
        ["q4_0 concurrency=8", "q4_0 concurrency=1"],
        ["q4_0"],
    ]
    mixed = chosen([*served, bench("q4_0", 10)], by="output_tps")
    assert (len(mixed.rankings), len(mixed.left_out)) == (2, 1)


UNSETTLED = finding(None, "memory-undersampled", metrics=("peak_memory_mib",))
SMALL = {"peak_memory_mib": 100}


@pytest.mark.parametrize(
    ("fast", "why"),
    [
        ([bench("f", 99), check("f", 0)], "it has no peak_memory_mib"),
        ([bench("f", 99, SMALL, findings=[UNSETTLED]), check("f", 0)], "peak_memory_mib is doubtful"),
        ([bench("f", 99, SMALL)], "no correctness task ran with this setting"),
        ([bench("f", 99, SMALL), check("f", None)], "compared no logits"),
        ([bench("f", 99, SMALL), check("f", None, verdict="lost")], "is lost"),
        ([bench("f", 99, SMALL), check("f", 0, verdict="degraded")], "is degraded"),
        ([bench("f", 99, SMALL), check("f", 0, verdict="wrong", run="r2")], "is wrong"),
        ([bench("f", 99, SMALL, verdict="degraded"), check("f", 0)], "on the CPU"),
        ([bench("f", 99, SMALL, verdict="throttled"), check("f", 0)], "is throttled"),
        ([bench("f", None, verdict=None), check("f", 0)], "has not ended"),
        ([bench("f", 99, SMALL), bench("f", None, verdict="failed", round=2), check("f", 0)], "failed"),
        (
            [bench("f", None, verdict="wrong", device=None, facts=None), check("f", 9, verdict="wrong")],
            "wrong",
        ),
        ([bench("f", Metric(mean=99, valid=False), SMALL, verdict="implausible")], "not to be trusted"),
        ([bench("f", 99, SMALL, {"backend": "gpu"}), check("f", 0, {"backend": "cpu"})], "no correctness"),
        ([bench("f", 99, SMALL, {"cache_type_k": "q4_0"}), check("f", 0, run="r2")], "no correctness"),
        ([bench("f", 99, SMALL, {"FAST": 1}), check("f", 0, {"FAST": 0})], "no correctness"),
        ([bench("f", 99, SMALL, build="aa"), check("f", 0, run="r2", build="bb")], "no correctness"),
        ([bench("f", 99, SMALL), check("f", 0, **phone("pixel", "Pixel 9"))], "no correctness"),
    ],
)
def test_what_is_missing_or_doubtful_never_passes(fast, why):
    sound = [bench("q8_0", 10, SMALL), check("q8_0", 0.01, run="r3")]
    (ranking,) = chosen([*fast, *sound], "peak_memory_mib<200", "kl_divergence<0.1").rankings
    best, out = sorted(ranking.entries, key=lambda each: not each.rank)
    assert (best.setting.first.quantization, best.rank, out.rank) == ("q8_0", 1, None)
    assert why in " ".join(out.reasons)


def test_each_benchmark_takes_the_check_that_ran_alike():
    results = [
        bench("q4_0", speed, params={"backend": b, "threads": 4}) for b, speed in (("cpu", 9), ("gpu", 30))
    ]
    results += [check("q4_0", kl, {"backend": b, "threads": 1}) for b, kl in (("cpu", 0.05), ("gpu", 0.5))]
    assert [(r.params["backend"], r.value("kl_divergence")) for r in chosen(results).results] == [
        ("gpu", 0.5),
        ("cpu", 0.05),
    ]


def test_a_fallback_that_the_job_expects_is_ranked_and_marked():
    choice = chosen([bench("q4_0", 50, verdict="degraded", expects_fallback=True), bench("q8_0", 10)])
    assert order(choice) == [["q4_0", "q8_0"]]
    assert "Of q4_0: it ran wholly or partly on the CPU" in said(choice)


def test_rounds_fold_and_share_their_drift():
    drift = [100, 90, 80, 72, 66, 61, 57, 54]
    rounds = [
        bench("q4_0", speed * factor + n % 2 / 10, engine=engine, group=0, round=n)
        for n, speed in enumerate(drift, 1)
        for engine, factor in (("main", 1), ("patch", 1.08))
    ]
    rounds.append(bench("q4_0", 999, engine="main", group=0, round=9, verdict="degraded"))
    choice = chosen(rounds)
    assert order(choice) == [["patch q4_0", "main q4_0"]]
    assert [each.metrics["decode_tps"].n for each in choice.results] == [8, 8]
    assert "more than the noise between their rounds" in said(choice)
    assert "invocations left out: 1 degraded" in said(choice)


@pytest.mark.parametrize(
    ("first", "second", "basis", "is_clear"),
    [
        ([Metric(mean=50, stdev=6, n=3)], [Metric(mean=44, stdev=6, n=3)], "repeats", False),
        ([Metric(mean=50, stdev=1, n=3)], [Metric(mean=44, stdev=1, n=3)], "repeats", True),
        ([Metric(mean=50, stdev=0, n=3)], [Metric(mean=49.5, stdev=0, n=3)], "repeats", False),
        ([50], [49], "single figures", False),
        ([50], [25], "single figures", True),
        ([40, 50, 60], [35, 45, 55], "invocations", False),
        ([50, 50.5, 51], [44, 45, 44.5], "invocations", True),
    ],
)
def test_a_lead_must_stand_out_from_the_noise(first, second, basis, is_clear):
    sides = (("a", first), ("b", second))
    choice = chosen([bench(q, speed, run=f"r{n}") for q, own in sides for n, speed in enumerate(own, 1)])
    assert (choice.rankings[0].lead.basis, choice.rankings[0].lead.is_clear) == (basis, is_clear)
    assert ("cannot be told apart" in said(choice)) != is_clear


def test_two_builds_under_one_name_are_two_settings():
    choice = chosen([bench("q4_0", 10, build="aa"), bench("q4_0", 20, build="bb", run="r2")])
    assert [(each.build, each.value("decode_tps")) for each in choice.results] == [("bb", 20), ("aa", 10)]
    assert len(set(order(choice)[0])) == 2


def test_energy_from_two_kinds_of_source_is_never_ranked_or_averaged_together():
    results = [
        bench("q4_0", 10, joules(0.5, "battery")),
        bench("q8_0", 10, joules(0.9, "battery")),
        bench("q8_0", 10, joules(0.1, "rails"), run="r2"),
    ]
    choice = chosen(results, by="joules_per_token")
    assert [each.contest.source for each in choice.rankings] == ["battery", "rails"]
    assert [each.value("joules_per_token") for each in choice.results] == [0.5, 0.9, 0.1]
    assert "is from several kinds of source" in said(chosen(results, "joules_per_token<1"))


@pytest.mark.parametrize(
    "text",
    ["peak_memory_mib", "x<", "<3", "x<2GB", "x<1e999", "x<1.2.3", "x<nan", "1<x<3", "x<1+1", "x=>3", ""],
)
def test_a_limit_is_a_name_a_sign_and_a_number(text):
    with pytest.raises(UserError, match="write a metric"):
        read_limits([text])


@pytest.mark.parametrize("own", [{"backend": "gpu"}, {"cache_type_k": "f32"}])
def test_a_check_with_a_value_of_its_own_does_not_speak_for_the_default(own):
    assert "no correctness task ran" in said(chosen([bench("a", 5), check("a", 0, own)], "kl_divergence<1"))
    assert chosen([bench("a", 5), check("a", 0, {"backend": "cpu", "seed": 1})], "kl_divergence<1").results


def test_it_names_the_parameters_that_no_check_ran_with():
    results = [bench("a", 9 - bits, params={"bits": bits, "threads": 4}) for bits in (4, 8)]
    text = said(chosen([*results, check("a", 0, {"bits": 8, "threads": 1})]))
    assert "Of a bits=4: its output was checked, but not with bits=4." in text
    assert "Of a bits=8" not in text


def test_a_setting_that_is_ranked_despite_a_false_figure_says_so():
    false = bench("a", Metric(mean=500, valid=False), SMALL, verdict="implausible", cause="requests-failed")
    assert "is implausible (requests-failed), so only" in said(chosen([false], by="peak_memory_mib"))


def test_the_memory_of_a_mere_shell_meets_no_limit():
    choice = chosen([bench("a", 9, {"peak_memory_mib": 3.4}), bench("b", 5, SMALL)], "peak_memory_mib<200")
    assert order(choice) == [["b"]]
    assert "under 32 MiB" in said(choice)


def test_a_mean_of_two_kinds_of_sensor_is_not_a_valid_result():
    results = [bench("a", 5, joules(1, "battery")), bench("a", 5, joules(0.1, "rails"), run="r2")]
    assert chosen(results).results[0].value("joules_per_token") is None


def test_a_limit_is_in_the_unit_of_its_metric():
    def having(*figures):
        return [bench(f"q{x}", x, {"x": Metric(mean=x, unit=unit)}) for x, unit in figures]

    assert order(chosen(having((30, "%"), (60, "%")), "x>50%")) == [["q60"]]
    with pytest.raises(UserError, match="x in ms and in s"):
        chosen(having((900, "ms"), (2, "s")), "x<1000")
    with pytest.raises(UserError, match="is in MiB"):
        chosen(sweep(), "peak_memory_mib<50%")


def test_the_matrix_does_not_take_a_checks_memory_for_the_workloads():
    small = check("a", 0, metrics={"peak_memory_mib": Metric(mean=100)})
    for results, shown in (([small, bench("a", 5, {"peak_memory_mib": 900})], 900), ([small], 100)):
        (cell,) = build_matrix(results, value="peak_memory_mib").every_cell()
        assert (cell.figure.value, cell.figure.among) == (shown, "")
