"""Computed metrics, repeats, and figures from files and logcat. All output here is composed."""

import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from farm.checks.judge import judge
from farm.engines.command.expression import Expression
from farm.engines.command.run import FILE_LIMIT
from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.model.evidence import Evidence, StepResult
from farm.sdk.steps import launch_script
from tests.engines.test_command import ENGINE, benchmark, observe, workspace
from tests.engines.test_mnn import logcat
from tests.jobs import codes
from workers.attempt.long_output import shortened
from workers.attempt.steps import parser_of
from workers.transports.protocol import OUTPUT_LIMIT

VALUES = {name: {"prefix": "stats:", "json": name} for name in ("tokens", "start_ms", "end_ms")}
SPEED = {"decode_tps": {"expr": "tokens / (end_ms - start_ms) * 1000"}}
PLAIN = {"decode_tps": {"pattern": r"decode: (\S+)"}}


def stats(tokens, ms):
    return f'an answer stats: {{"tokens": {tokens}, "start_ms": 100, "end_ms": {100 + ms}}} bye\n'.encode()


def computed(params=None, **settings):
    return benchmark(params, **{"values": VALUES, "metrics": SPEED} | settings)


def results(task, *outputs, **more):
    steps = ENGINE.steps(task, workspace(), {})
    pairs = zip(steps, outputs, strict=True)
    return tuple(StepResult(step=step, exit_status=0, stdout=output, **more) for step, output in pairs)


def judged(task, *outputs, **more):
    return judge(Evidence(task=task, steps=results(task, *outputs, **more)), ENGINE)


def test_a_metric_is_computed_repeat_by_repeat_and_its_values_are_not_reported():
    seen = observe(computed(), b'{"tokens": 9}\n' + stats(20, 1000) + stats(30, 500))
    assert {name: each.samples for name, each in seen.measurements.items()} == {"decode_tps": (20, 60)}
    assert (seen.measurements["decode_tps"].source, seen.missing) == ("derived", None)


def test_an_expr_may_use_parameters_and_metrics_that_come_later():
    metrics = {"each": {"expr": "-(-decode_tps) / batch + 1e1"}, **SPEED}
    each = observe(computed({"batch": "2.5"}, run="b {batch}", metrics=metrics), stats(20, 1000))
    assert (each.measurements["each"].mean, each.measurements["each"].follows_from) == (18, ("decode_tps",))
    with pytest.raises(UserError, match="'batch', which is 'big'"):
        ENGINE.steps(computed({"batch": "big"}, run="b {batch}", metrics=metrics), workspace(), {})


def test_a_value_stands_for_every_repeat_only_if_the_job_says_so():
    output = stats(20, 1000) + stats(20, 500).replace(b'"tokens": 20,', b"")
    seen = observe(computed(), output)
    assert not seen.measurements
    assert "1 of tokens and 2 of end_ms" in seen.missing
    once = VALUES | {"tokens": VALUES["tokens"] | {"once": True}}
    assert observe(computed(values=once), output).measurements["decode_tps"].samples == (20, 40)


@pytest.mark.parametrize(
    ("output", "said"),
    [(stats(0, 0), "it divides by end_ms - start_ms, which is zero"), (b"", "farm found no tokens")],
)
def test_what_cannot_be_computed_fails_with_the_reason(output, said):
    judgement = judged(computed(), output)
    assert judgement.verdict == "failed"
    assert f"lacks a number for decode_tps ({said})" in judgement.findings[0].message


@pytest.mark.parametrize(
    ("figure", "said"),
    [
        ({"expr": "tokens / end_m"}, "uses 'end_m'.*Write 'end_ms'"),
        ({"expr": "model * 2"}, "no metric, value or parameter"),
        ({"expr": "y + 1"}, "x needs y needs x|y needs x needs y"),
        ({"expr": "x"}, "x needs x"),
        ({"expr": "tokens / (2 - 2)"}, "always divides by zero"),
        ({"expr": "tokens / {threads}"}, "Write threads for"),
        ({"expr": "42"}, "measures nothing"),
        ({"expr": "tokens +"}, "not arithmetic"),
        ({"expr": "tokens ** 2"}, "not arithmetic"),
        ({"expr": "tokens.real"}, "not arithmetic"),
        ({"expr": "abs(tokens)"}, "not arithmetic"),
        ({"expr": "tokens" + "+1" * 200}, "300 characters"),
        ({"expr": "tokens", "json": "a"}, "either"),
        ({"expr": "tokens", "file": "a"}, "Move 'file'"),
        ({"pattern": "(.)", "prefix": "a"}, "goes with 'json'"),
        ({"json": "a", "file": "a", "logcat": True}, "either 'file' or 'logcat'"),
        *(({"json": "a", "file": name}, "attempt's folder") for name in ("/a", "../a", "*.json", "a/")),
    ],
)
def test_a_bad_figure_says_what_to_change(figure, said):
    with pytest.raises(ValidationError, match=said):
        computed(run="b {model} {threads}", metrics={"x": figure, "y": {"expr": "x"}})


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"run": "b {tokens}"}, "'tokens' names two"),
        ({"values": {"a-b": {"json": "a"}}}, "cannot use the name"),
        ({"metrics": {"ttft_ms": {"json": "a", "duration": "s"}}}, "Write 'duration: ms'"),
    ],
)
def test_bad_names_and_units_are_refused(settings, said):
    with pytest.raises(ValidationError, match=said):
        computed(**settings)


@given(st.text("ab01.e+-*/() ,[{", max_size=12), st.floats())
def test_any_text_is_refused_or_gives_a_number(text, number):
    try:
        expression = Expression(text)
        assert isinstance(expression.evaluate(dict.fromkeys(expression.names, number)), float)
    except (ValueError, ZeroDivisionError) as error:
        assert str(error)  # noqa: PT017


def test_a_computed_speed_is_checked_and_takes_down_what_follows_from_it():
    values = VALUES | {"pause": {"expr": "1 / decode_tps"}}
    task = computed(
        values=values,
        metrics=SPEED | {"gap_ms": {"expr": "1000 * pause"}},
        tokens_generated={"expr": "tokens"},
    )
    judgement = judged(task, stats(100, 60_000), seconds=2)
    assert "wall-time" in codes(judgement)
    assert [each.valid for each in judgement.metrics.values()] == [False, False]
    assert judged(task, stats(100, 1000), seconds=2).verdict == "ok"


@pytest.mark.parametrize(
    ("tokens", "code"),
    [("tokens", "short-run"), ("tokens_generated", "short-run"), ("decode_tokens", "stopped-early")],
)
def test_an_early_stop_disproves_only_a_speed_that_counts_the_tokens_asked_for(tokens, code):
    task = computed(
        {"decode_tokens": 128},
        run="b {decode_tokens}",
        tokens_generated=VALUES["tokens"],
        metrics={"decode_tps": {"expr": f"{tokens} / (end_ms - start_ms) * 1000"}},
    )
    assert codes(judged(task, stats(40, 1000))) & {"short-run", "stopped-early"} == {code}


@pytest.mark.parametrize(
    ("printed", "ms"),
    [
        *[("477.85ms", 477.85), ("1m2.5s", 62500), ("1h1m", 3660e3), ("0.51 s", 510), ("11.2us", 0.0112)],
        *[("2e3 µs", 2), ("0", 0), ("12", None), ("3 tokens", None), ("1m2.5", None), ("-1s", None)],
    ],
)
def test_a_duration_is_converted_and_never_guessed(printed, ms):
    seen = observe(
        benchmark(metrics={"x": {"pattern": "took (.*)", "duration": "ms"}}), f"took {printed}".encode()
    )
    assert [each.mean for each in seen.measurements.values()] == ([] if ms is None else [pytest.approx(ms)])


def test_farm_repeats_the_program_unless_it_takes_the_repeats():
    def names(**settings):
        return [step.name for step in ENGINE.steps(benchmark({"repeats": 3}, **settings), workspace(), {})]

    assert names() == ["repeat-1", "repeat-2", "repeat-3"]
    assert names(run="b -r {repeats}") == ["run"]


def test_a_repeat_without_its_figure_is_named_even_if_another_has_two():
    task = benchmark({"repeats": 3}, metrics=PLAIN)
    whole = results(task, b"decode: 1", b"decode: 2", b"decode: 3")
    assert ENGINE.observe(task, whole).measurements["decode_tps"].samples == (1, 2, 3)
    assert ENGINE.observe(task, whole[:1]).missing == "2 of the 3 repeats"
    seen = ENGINE.observe(task, results(task, b"decode: 1 decode: 2", b"", b"decode: 3"))
    assert seen.missing == "a number for decode_tps in repeat 2 of 3"


def test_shortening_a_long_repeat_keeps_what_its_metric_is_computed_from():
    task = computed({"repeats": 2})
    output = (b"." * 60 + b"\n") * 2000
    _, long = results(task, b"", output + stats(20, 1000) + output)
    short = shortened(long, 16_000, parser_of(task))
    assert len(short.stdout) < 17_000
    assert ENGINE.observe(task, [short, short]).measurements["decode_tps"].samples == (20, 20)


def test_a_file_is_removed_before_each_run_and_its_name_stays_text(tmp_path):
    name = "-my $HOME 'out'.json"
    task = benchmark(run=["ls", "-A"], metrics={"x": {"file": name, "json": "x"}})
    (step,) = ENGINE.steps(task, workspace(""), {})
    for each in (name, "other"):
        (tmp_path / each).write_text("old")
    assert subprocess.check_output(["sh", "-c", launch_script(step)], cwd=tmp_path) == b"other\n"
    assert step.collect == (name,)


def test_a_figure_of_a_file_comes_only_from_that_file_whole():
    task = benchmark(metrics={"x": {"file": "out", "json": "x"}})

    def read(**collected):
        return ENGINE.observe(task, results(task, b'{"x": 1}', collected=collected))

    assert read(out=b'{"x": 2}').measurements["x"].samples == (2,)
    assert read().missing == "a number for x (the program wrote no out)"
    assert FILE_LIMIT == OUTPUT_LIMIT
    assert "under 4 MiB" in read(out=b'{"x": 2}'.ljust(FILE_LIMIT)).missing


@pytest.mark.parametrize(("tag", "samples"), [("my:app", (2,)), (True, (2, 3))])
def test_logcat_is_read_by_tag_from_the_start_of_the_run(tag, samples):
    task = benchmark(metrics={"x": {"logcat": tag, "json": "x"}}, fallback="using CPU")
    before = logcat('{"x": 1}', "my:app") + logcat("run-begins", "farm")
    log = before + logcat('using CPU\n{\n "x": 2\n}', "my:app") + logcat('{"x": 3}', "other")
    seen = ENGINE.observe(task, results(task, b'{"x": 2}', system_log=log))
    assert (seen.measurements["x"].samples, seen.placement.fallback) == (samples, "using CPU")
    assert ENGINE.observe(task, results(task, b"", system_log=before)).missing == "a number for x"


def test_a_device_without_logcat_gives_the_figure_in_its_output():
    task = benchmark(metrics={"x": {"logcat": True, "json": "x"}})
    assert observe(task, b'{"x": 5}').measurements["x"].mean == 5
    assert ENGINE.steps(task, workspace(), {})[0].argv == ("bench",)
    phone = replace(workspace(), device=DeviceFacts(platform="android", system="android"))
    assert "log -t farm" in ENGINE.steps(task, phone, {})[0].argv[2]


@pytest.mark.parametrize("name", ["ttft_ms", "load_seconds"])
def test_a_time_below_zero_fails_the_task(name):
    task = computed(metrics={name: {"expr": "end_ms - start_ms"}})
    judgement = judged(task, stats(20, -100))
    assert (judgement.verdict, name in judgement.metrics) == ("failed", False)
    assert "below zero" in judgement.findings[0].message
