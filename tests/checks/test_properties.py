"""No bytes crash a parser or a check, and no cut makes a bad run look good."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.model.errors import UserError
from farm.model.verdict import Judgement
from tests.checks.judging import MNN_HEADER, judged, judged_log, live, mnn_row, phone
from tests.checks.test_placement import load_log
from tests.engines.llama_cpp_samples import in_format, json_row, timings

ASKED = {"prompt_tokens": 128, "decode_tokens": 128}
KV = ASKED | {"kv": True}
ROWS = [json_row(128, 0), json_row(0, 128)]
DEMO = (
    "prompt tokens num = 128\ndecode tokens num = 2\n"
    "prefill speed = 90.00 tok/s\n decode speed = 40.00 tok/s\n"
)
SUMMARY = (
    "Prefill time : 800.00 μs (1000.00 tokens/s)\nDecode time : 900.00 μs ( 32.00 tokens/s)\n"
    "Prefill tokens : 128\nDecode tokens : 2\n"
)
COMMAND = {
    "run": ["x"],
    "metrics": {"decode_tps": {"pattern": r"speed (\S+) t/s"}},
    "tokens_generated": {"pattern": r"made (\d+) tokens"},
}
NPU = ASKED | {"backend": "npu"}
ONCE = ASKED | {"repeats": 1}

BAD_RUNS = {
    **{
        f"splits in {name}": live(load_log(splits="134") + in_format(name, ROWS), params=NPU)
        for name in ("md", "csv", "json", "jsonl", "sql")
    },
    "load log apart": live(in_format("jsonl", ROWS), load_log(splits="134"), params=NPU),
    "scatter": live(in_format("json", [ROWS[0], json_row(0, 128, stddev_ts=40.0)]), params=ASKED),
    "two tokens": live("", timings(runs=2), params=ONCE | {"context": 512}),
    "crash after speeds": live(in_format("md", ROWS), "Aborted\n", params=ASKED, step={"exit_status": 134}),
    "too fast": live(MNN_HEADER + mnn_row(300, 1684), engine="mnn", params=KV, device=phone()),
    "not loaded": live(
        "[Error]: Load module failed\n" + MNN_HEADER + mnn_row(300, 30), engine="mnn", params=KV
    ),
    "no opencl": live(
        "Can't Find type=3 backend, use 0 instead\n" + MNN_HEADER + mnn_row(300, 30, backend="OPENCL"),
        engine="mnn",
        params=KV | {"backend": "gpu"},
    ),
    "demo": live(DEMO, engine="mnn", params=ONCE, task={"settings": {"tool": "llm_demo"}}),
    "mllm": live(SUMMARY, engine="mllm", params=ONCE | {"backend": "npu"}),
    "command": live(
        "speed 900.5 t/s\nmade 12 tokens\n", engine="command", params=ASKED, task={"settings": COMMAND}
    ),
}

_SAMPLES = [(run.steps[0].stdout + run.steps[0].stderr) for run in BAD_RUNS.values()]
_ODD = [
    b"inf",
    b"-nan",
    b"0",
    b"0.00",
    b"-1",
    b"1e308",
    b"1e-320",
    b"9" * 400,
    b"\0",
    b"\xff",
    b"\r",
    b"|",
    b"\x1b[",
]


@st.composite
def damaged(draw, samples=tuple(_SAMPLES)):
    """Random bytes rarely get past a parser's first pattern, so these begin as real output."""
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(data)))
        patch = draw(st.sampled_from(_ODD + _SAMPLES) | st.binary(max_size=20))
        data = data[:at] + patch + data[at + draw(st.integers(0, 8)) :]
    return data


def with_output(evidence, **streams):
    return evidence.model_copy(update={"steps": (evidence.steps[0].model_copy(update=streams),)})


def assert_storable(judgement):
    json.dumps(judgement.model_dump(), allow_nan=False)
    assert Judgement.model_validate_json(judgement.model_dump_json()) == judgement


@pytest.mark.parametrize("name", ["splits in json", "two tokens", "too fast", "demo", "mllm", "command"])
@settings(max_examples=30)
@given(stdout=damaged() | st.binary(), other=damaged() | st.binary())
def test_no_bytes_crash_the_judging_of_an_attempt(name, stdout, other):
    evidence = with_output(BAD_RUNS[name], stdout=stdout, stderr=other, system_log=other, seconds=9)
    assert_storable(judged(evidence))


@pytest.mark.parametrize("name", BAD_RUNS)
def test_no_figure_in_any_place_crashes_a_check(name):
    step = BAD_RUNS[name].steps[0]
    output = step.stdout + step.stderr
    for figure in re.finditer(rb"\d+(?:\.\d+)?", output[-150:]):
        for odd in _ODD[:8]:
            stdout = output[:-150] + figure.string[: figure.start()] + odd + figure.string[figure.end() :]
            assert_storable(judged(with_output(BAD_RUNS[name], stdout=stdout, stderr=b"", seconds=9)))


@given(parts=st.lists(damaged() | st.binary(), min_size=1, max_size=4))
def test_no_bytes_crash_an_import(tmp_path_factory, parts):
    with suppress(UserError):
        for judgement in judged_log(tmp_path_factory.getbasetemp(), b"\n".join(parts), facts=phone()):
            assert_storable(judgement)


@pytest.mark.parametrize("name", BAD_RUNS)
def test_no_cut_turns_a_bad_run_into_ok(name):
    """At every byte, with the exit status kept. What goes to stderr is taken to come first."""
    evidence = BAD_RUNS[name]
    stdout, stderr = evidence.steps[0].stdout, evidence.steps[0].stderr
    assert not {"incomplete-output"} & {finding.code for finding in judged(evidence).findings}
    cuts = [(b"", stderr[:at]) for at in range(len(stderr))]
    cuts += [(stdout[:at], stderr) for at in range(len(stdout) + 1)]
    passed = [
        cut for cut in cuts if judged(with_output(evidence, stdout=cut[0], stderr=cut[1])).verdict == "ok"
    ]
    assert passed == []
    # Speeds whose load log is cut cannot be told from those of a build that words it differently.
    for at in range(len(stderr)):
        judgement = judged(with_output(evidence, stderr=stderr[:at]))
        assert judgement.verdict != "ok" or "placement-unknown" in {each.code for each in judgement.findings}
