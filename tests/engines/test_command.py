import json
import math
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from farm.engines.command import Command
from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.model.evidence import Step, StepResult
from farm.model.prompts import CorrectnessPlan, PlannedPrompt
from farm.model.task import TaskSpec
from farm.sdk.engine import Workspace

ENGINE = Command()
SPEEDS = {"prefill_tps": {"pattern": r"prefill: (\S+) t/s"}, "decode_tps": {"pattern": r"decode: (\S+) t/s"}}


def workspace(programs="/farm/build/bin"):
    return Workspace(DeviceFacts(platform="linux"), programs, (), "/farm/model.bin")


def benchmark(params=None, args=(), **settings):
    settings = {"run": "bench", "metrics": SPEEDS} | settings
    stored = Command.settings.model_validate(settings).model_dump(mode="json")
    return TaskSpec(
        kind="benchmark", engine="e", engine_kind="command", settings=stored, params=params or {}, args=args
    )


def correctness(*texts, params=None, **settings):
    plan = CorrectnessPlan(prompts=tuple(PlannedPrompt(text=text, max_tokens=9) for text in texts))
    return TaskSpec(
        kind="correctness",
        engine="e",
        engine_kind="command",
        settings=settings,
        params=params or {},
        correctness=plan,
    )


def observe(task, stdout, stderr=b""):
    step = ENGINE.steps(task, workspace(), {})[0]
    return ENGINE.observe(task, [StepResult(step=step, exit_status=0, stdout=stdout, stderr=stderr)])


def test_a_metric_may_state_its_unit_and_which_way_is_better():
    task = benchmark(metrics={"energy": {"pattern": r"used (\S+)", "unit": "J", "better": "Lower"}})
    energy = observe(task, b"used 12.5").measurements["energy"]
    assert (energy.mean, energy.unit, energy.better) == (12.5, "J", "lower")


@pytest.mark.parametrize(
    ("name", "better", "said"),
    [("energy", "less", "'lower' or 'higher'"), ("decode_tps", "lower", "where higher is better")],
)
def test_a_direction_that_cannot_be_is_refused(name, better, said):
    with pytest.raises(ValidationError, match=said):
        benchmark(metrics={name: {"pattern": r"(\S+)", "better": better}})


def test_its_parameters_are_the_placeholders_used_the_backend_and_the_repeats():
    settings = {"run": "b -m {model} -t {threads} --batch={batch} ${HOME} {{print}}", "metrics": SPEEDS}
    parameters = ENGINE.parameters("benchmark", settings)
    assert set(parameters) == {"threads", "batch", "backend", "repeats"}
    assert TypeAdapter(parameters["threads"]).validate_python("4") == 4
    batch = TypeAdapter(parameters["batch"])
    assert [batch.validate_python(text) for text in ("32", "007", "1.10")] == [32, "007", "1.10"]


def test_a_string_is_split_before_values_go_in_and_raw_arguments_come_last():
    task = benchmark({"note": "a b; rm"}, ("--raw",), run="./b -m {model} 'x y' {note} {{print}}")
    (step,) = ENGINE.steps(task, workspace(), {})
    assert step.argv == ("/farm/build/bin/b", "-m", "/farm/model.bin", "x y", "a b; rm", "{print}", "--raw")


def test_a_program_is_found_in_the_build_before_the_devices_path(tmp_path):
    (tmp_path / "true").write_text("#!/bin/sh\necho from the build\n")
    (tmp_path / "true").chmod(0o755)
    (step,) = ENGINE.steps(benchmark(run="true"), workspace(str(tmp_path)), {})
    env = {"PATH": f"{step.env['PATH']}:{os.environ['PATH']}"}
    assert subprocess.check_output(step.argv, env=env) == b"from the build\n"
    assert ENGINE.steps(benchmark(run="true"), workspace(""), {}) == [Step(name="run", argv=("true",))]


@pytest.mark.parametrize(("run", "said"), [("b {threads}", "Set 'threads'"), ("{build}/b", "Add 'from'")])
def test_a_placeholder_without_a_value_is_refused(run, said):
    with pytest.raises(UserError, match=said):
        ENGINE.steps(benchmark(run=run), workspace(""), {})


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "needs 'run'"),
        ({"run": "b"}, "needs 'metrics'"),
        ({"run": "b 'open", "metrics": SPEEDS}, "quotation"),
        ({"run": ["b", {"model": None}], "metrics": SPEEDS}, "Quote it"),
        ({"run": "b", "metrics": {"x": {}}}, "either"),
        ({"run": "b", "metrics": {"x": {"pattern": "("}}}, "regular expression"),
        ({"run": "b", "metrics": {"x": {"pattern": "(a)(b)"}}}, "only the number"),
        ({"run": "b", "metrics": {"x": {"json": "a..b"}}}, "JSON path"),
    ],
)
def test_bad_settings_say_what_to_change(settings, said):
    with pytest.raises(ValidationError, match=said):
        Command.settings.model_validate(settings)


def test_a_kind_of_task_without_its_command_is_refused():
    with pytest.raises(UserError, match="'generate'"):
        ENGINE.parameters("correctness", {"run": "b", "metrics": SPEEDS})


def test_several_matches_on_either_stream_are_repeats():
    task = benchmark({"decode_tokens": 32}, tokens_generated={"pattern": r"made (\d+)"})
    seen = observe(
        task, b"decode: \x1b[32m10\x1b[0m t/s made 4\ndecode: 14 t/s made 6\n", b"prefill: 1,200.5 t/s"
    )
    decode = seen.measurements["decode_tps"]
    assert (decode.mean, decode.samples, decode.tokens_claimed, decode.tokens_done) == (12, (10, 14), 32, 5)
    assert decode.stdev == pytest.approx(math.sqrt(8))
    assert (seen.measurements["prefill_tps"].mean, seen.missing) == (1200.5, None)


def test_infinite_and_undefined_speeds_are_reported_as_printed():
    seen = observe(benchmark(), b"prefill: inf t/s prefill: 3 t/s decode: -nan t/s")
    assert seen.measurements["prefill_tps"].mean == math.inf
    assert math.isnan(seen.measurements["decode_tps"].mean)


@pytest.mark.parametrize(
    ("path", "samples"),
    [("runs[0].tps", (1,)), ("runs[-1].tps", (2,)), ("runs[*].tps", (1, 2)), ("all", (3, 4)), ("a.b", (5,))],
)
def test_json_is_found_between_log_lines(path, samples):
    document = json.dumps({"runs": [{"tps": 1}, {"tps": 2}], "all": [3, "4"], "a": {"b": 5}}, indent=1)
    seen = observe(
        benchmark(metrics={"x": {"json": path}}), f"[INFO] hi\n[1.5s] up\n{document}\nbye".encode()
    )
    assert seen.measurements["x"].samples == samples


def test_json_lines_are_repeats():
    seen = observe(benchmark(metrics={"x": {"json": "x"}}), b'{"x": 1}\n{"x": 3}\n')
    assert seen.measurements["x"].samples == (1, 3)


def test_json_cut_anywhere_never_looks_whole():
    task, output = (
        benchmark(metrics={"x": {"json": "x"}}),
        json.dumps([{"x": 1}, {"x": 2}], indent=1).encode(),
    )
    assert observe(task, output).missing is None
    assert all(observe(task, output[:end]).missing for end in range(len(output)))


def test_an_absent_metric_or_repeat_is_missing_and_a_skipped_phase_is_not():
    assert observe(benchmark(), b"prefill: 1 t/s").missing == "a number for decode_tps"
    assert observe(benchmark({"decode_tokens": 0}), b"prefill: 1 t/s").missing is None
    task = benchmark({"decode_tokens": 0, "repeats": 3}, run="bench -r {repeats}")
    assert observe(task, b"prefill: 1 t/s\n" * 2).missing == "1 of the 3 repeats of prefill_tps"


def test_placement_is_what_the_patterns_find():
    task = benchmark(fallback="using CPU", accelerator=r"running on (\w+)")
    assert observe(task, b"running on NPU0\n").placement.accelerators == ("NPU0",)
    assert observe(task, b"", b"no NPU, using CPU\n").placement.fallback == "no NPU, using CPU"
    assert not observe(benchmark(), b"hello").placement.load_log


def test_a_prompt_goes_verbatim_as_a_word_a_file_or_the_input():
    text = "a {model}\n$b"
    word, file, piped = (
        ENGINE.steps(correctness(text, generate=command), workspace(), {})[0]
        for command in ("g {prompt} {max_tokens}", "g {prompt_file}", "g")
    )
    assert (word.argv, word.stdin) == (("g", text, "9"), "")
    assert file.files == {file.argv[1]: text}
    assert piped.stdin == text


def test_an_answer_keeps_its_invalid_bytes_and_gets_its_ids():
    task = correctness("hi", generate="g", answer="(?s)A: (.*)END", token_ids=r"ids: \[(.*)\]")
    (answer,) = observe(task, b"log\nA: \xff\nParis\nEND", b"ids: [1, 0, 7]").answers
    assert answer.text == b"\xff\nParis"
    assert [token.id for token in answer.prompt_tokens] == [1, 0, 7]
    assert observe(task, b"A: ParisEND").missing == "the token ids of prompt 1"


def test_every_prompt_and_repeat_must_be_answered():
    task = correctness("a", "b", params={"repeats": 2}, generate="g")
    results = [StepResult(step=step, stdout=b"x\n") for step in ENGINE.steps(task, workspace(), {})]
    assert [answer.prompt for answer in ENGINE.observe(task, results).answers] == [0, 0, 1, 1]
    assert ENGINE.observe(task, results[:3]).missing == "the answer to prompt 2"


@given(st.lists(st.binary() | st.sampled_from([b'\n{"x":', b"[" * 3000, b"9" * 5000, b"1e308 ", b"}"])))
def test_no_bytes_crash_the_reading(pieces):
    task = benchmark(metrics={"x": {"json": "x[0]"}, "y": {"pattern": r"\S+"}})
    seen = observe(task, b"".join(pieces))
    assert len(seen.measurements) == 2 or seen.missing
    assert len(observe(correctness("a", generate="g", token_ids=".*"), b"".join(pieces)).answers) == 1
