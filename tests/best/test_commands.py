"""`farm best`, `farm matrix --value`, comparisons of settings and the plot, on a store."""

import csv
import io
import json
from dataclasses import replace

import pytest

from farm.checks.judge import VERSION
from farm.model.verdict import Metric
from farm.report import wording
from farm.report.matrix import build_matrix
from farm.report.results import SIMULATED
from farm.web.report import html_report
from tests.best.sweeps import bench, joules, phone, sweep
from tests.comparing.pairs import SAME, ended, steady
from tests.report.made_up import store_run
from tests.web.serving import MARKUP_MODEL, client_of

ONLY_WARNING = f"warning: {SIMULATED}\n"
LIMITS = ("--where", "peak_memory_mib<2000", "--where", "kl_divergence<0.1")


@pytest.fixture
def swept(pairs):
    def store(results=None):
        return store_run(pairs, "sweep", results or sweep(), version=VERSION)

    return store


def test_json_has_the_usual_results_best_first(farm, swept):
    swept()
    done = farm("best", "--by", "decode_tps", *LIMITS, "--json")
    printed, usual = json.loads(done.out), json.loads(farm("results", "--json").out)["results"]
    assert (done.status, printed["run"]) == (0, "r1")
    assert [(r["quantization"], r["params"]["threads"]) for r in printed["results"]] == [
        ("q5_1", 4),
        ("q5_1", 2),
    ]
    best = printed["results"][0]
    assert best["metrics"].pop("kl_divergence")["mean"] == 0.06
    assert best in usual
    assert printed["rankings"][0]["best"] == best["task"]


def test_every_form_tells_what_was_ruled_out_and_keeps_text_as_text(farm, swept):
    swept([replace(each, model="=<b>|x") for each in sweep()])
    rows = list(csv.DictReader(io.StringIO(farm("best", *LIMITS, "--format", "csv").out)))
    assert [row["rank"] for row in rows] == ["", "", "1", "", "", "2"]
    assert (rows[0]["model"], rows[0]["decode_tps"]) == ("'=<b>|x", "80.0")
    assert "kl_divergence is 0.27" in rows[0]["ruled_out"]
    markdown = farm("best", *LIMITS, "--format", "markdown").out
    assert "- Best: q5_1 threads=4" in markdown
    assert "<b>" not in markdown


def test_it_exits_1_when_nothing_meets_the_limits(farm, swept):
    swept()
    done = farm("best", "--where", "joules_per_token<1")
    assert (done.status, "No setting meets the limits." in done.out) == (1, True)
    assert json.loads(farm("best", "--where", "decode_tps>80", "--json").out)["results"] == []


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (("best", "--by", "decode_tp"), "Did you mean 'decode_tps'?"),
        (("best", "--where", "peak_memory<3"), "Did you mean 'peak_memory_mib'?"),
        (("matrix", "--value", "kl_divergense"), "Did you mean 'kl_divergence'?"),
        (("compare", "thread=2", "thread=4"), "Did you mean 'threads'?"),
        (("compare", "threads=2", "threads=8"), "Choose from: 2, 4."),
        (("compare", "threads=2", "r1"), "the same names"),
        (("compare", "threads=2", "threads = 2"), "are the same"),
    ],
)
def test_a_slip_gets_a_hint(farm, swept, words, hint):
    swept()
    done = farm(*words)
    assert (done.status, hint in done.err) == (2, True), done.err


def test_the_matrix_shows_figures(farm, swept):
    swept()
    by_threads = farm("matrix", "--value", "decode_tps", "--rows", "threads", "--format", "csv").out
    assert by_threads.split() == ["threads,q8_0,q5_1,q4_0", "2,30.0,20.0,40.0", "4,60.0,40.0,80.0"]
    together = farm("matrix", "--value", "decode_tps").out
    assert "60.0 (best of 2)" in together
    assert "They differ in threads" in together
    cells = json.loads(farm("matrix", "--value", "kl_divergence", "--json").out)["cells"]
    assert [each["value"] for each in cells] == [0.0013, 0.06, 0.27]


def test_a_cell_never_mixes_or_hides_what_cannot_be_trusted():
    results = [
        bench("a", 10),
        bench("a", 99, params={"backend": "gpu"}, verdict="degraded"),
        bench("b", 20, verdict="degraded"),
        bench("c", Metric(mean=900, valid=False), verdict="implausible"),
        bench("d", None),
        bench("e", 30, **phone("lab", simulated=True)),
    ]
    assert [c.with_figure(plain=False) for c in build_matrix(results, value="decode_tps").every_cell()] == [
        *("10.0 (CPU fallback: 1 of 2)", "20.0 (degraded)", "? implausible", "no figure", "30.0 (simulated)")
    ]
    metered = [bench(q, 1, joules(2, s), {"n": s}) for q, s in (("a", "rails"), ("a", "rapl"), ("b", "rapl"))]
    assert [
        c.with_figure(plain=False) for c in build_matrix(metered, value="joules_per_token").every_cell()
    ] == [*("no figure (several kinds of source)", "2 (rapl)")]


def compared(farm, *words):
    return json.loads(farm("compare", *words, "--json").out)


def test_two_settings_are_compared_cell_by_cell(farm, swept):
    for noise in (1, 1.01, 0.99):
        swept(
            [bench(q, s * n * noise, params={"threads": n}) for q, s in (("a", 5), ("b", 9)) for n in (2, 4)]
        )
    newest = compared(farm, "threads=2", "threads=4")
    assert [(r["quantization"], r["change"]["n"]) for r in newest["rows"]] == [("a", [1, 1]), ("b", [1, 1])]
    assert "--run r1,r2,r3" in newest["warnings"][0]
    every = compared(farm, "threads=2", "threads=4", "--run", "r1..r3")["rows"]
    assert [(r["outcome"], round(r["change"]["ratio"], 3)) for r in every] == [("faster", 2)] * 2
    (both,) = compared(farm, "quant=b,threads=4", "quant=a threads=2", "--run", "r1..r3")["rows"]
    assert (both["outcome"], both["candidate"]["label"]) == ("slower", "quant=a threads=2")


def test_quality_is_shown_but_only_its_limits_judge_it(farm, pairs):
    pairs.run(SAME, lambda engine: ended(kl_divergence=0.004 if engine == "patch" else 0.0013))
    done = farm("compare", "--fail-on", "regression,unsure")
    assert (done.status, done.err) == (0, ONLY_WARNING)
    assert "within limits +0.0027 KL phone-a* m q4_0 0.0013 0.004" in " ".join(done.out.split())
    pairs.run(SAME, lambda engine: ended(*["wrong"] * (engine == "patch"), kl_divergence=0.5))
    rows = compared(farm)["rows"]
    assert "kl_divergence" not in [row["metric"] for row in rows]
    assert rows[0]["outcome"] == "newly wrong"


def test_power_is_shown_without_a_warning_and_details_only_if_they_regress(farm, pairs):
    def side(watts, p90, source="battery"):
        power = {name: Metric(mean=watts, source=source) for name in ("watts", "idle_watts")}
        return {"decode_tps": 50, "ttft_p50_ms": 100, "ttft_p90_ms": p90, **power, **joules(1, source)}

    pairs.run(steady(side(3, 200), side(6, 400)))
    done = farm("compare")
    assert done.err == ONLY_WARNING
    assert ("TTFT p90" in done.out, "TTFT p50" in done.out, done.out.count("not judged")) == (True, False, 2)
    assert "1 row of percentiles" in done.out
    assert "TTFT p50" not in client_of(pairs.database).get("/runs/r1").text.partition('id="matrix"')[0]
    pairs.run(steady(side(3, 200), side(6, 200, "rails")))
    found = compared(farm)
    assert [each["metric"] for each in found["not_compared"]] == ["joules_per_token"]
    assert {row["metric"] for row in found["rows"]} == {"decode_tps", "ttft_p50_ms", "ttft_p90_ms"}


def test_the_plot_marks_what_nothing_beats(pairs, swept):
    results = [*sweep(), bench("q2_k", 500, verdict="degraded")]
    run, client = swept([replace(each, model=MARKUP_MODEL) for each in results]), client_of(pairs.database)

    def unbeaten(query):
        (plot,) = client.get(f"/api/runs/{run}{query}").json()["plots"]
        assert [line.partition(",")[0] for line in plot["left_out"]] == ["q2_k"]
        return plot["other"], [each["label"] for each in plot["settings"] if each["unbeaten"]]

    assert (
        unbeaten("") == unbeaten("?plot=nonsense") == ("kl_divergence", ["q4_0 threads=4", "q8_0 threads=4"])
    )
    assert unbeaten("?plot=peak_memory_mib") == ("peak_memory_mib", ["q4_0 threads=4", "q4_0 threads=2"])
    page = client.get(f"/runs/{run}").text
    assert "?plot=peak_memory_mib#settings" in page
    for html in (page, html_report(pairs.database, run)):
        assert (html.count('class="point '), html.count('class="point marked')) == (6, 2)
        assert "<img" not in html


def test_a_figure_names_its_source(farm, pairs, swept):
    wait = Metric(mean=80, source="derived", follows_from=("prefill_tps",))
    swept([bench("q4_0", 10, {"ttft_ms": wait, **joules(0.25, "battery")})])
    for text in (farm("show", "t1").out, client_of(pairs.database).get("/tasks/t1").text):
        assert "derived from prefill_tps" in text
        assert "measured by battery" in text


def test_small_figures_keep_their_digits():
    assert wording.measured(Metric(mean=0.0013, stdev=0.00004)) == "0.0013 ± 0.00004"
    assert [wording.number(each) for each in (0.0000123, 0, 3e-12)] == ["0.0000123", "0", "3e-12"]
