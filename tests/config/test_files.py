"""Job and inventory files, as people write and save them."""

import codecs
import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.config.document import Document
from farm.config.inventory import read_inventory
from farm.model.errors import UserError
from farm.planning.job_file import read_job

JOB = """\
name: 通义
engine: {kind: llama.cpp, from: bin}
models:
  tiny: tiny.gguf
benchmark:
  threads: [1, 2]
"""


def job(text, **variables):
    content = text if isinstance(text, bytes) else text.encode()
    return read_job(Document.from_bytes(Path("job.yaml"), content, variables))


def refusal(text, **variables):
    with pytest.raises(UserError) as caught:
        job(text, **variables)
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("threads", "thread", "job.yaml:6: unknown key 'thread' under benchmark.*Did you mean 'threads'"),
        ("benchmark", "benchmarks", "job.yaml:5: unknown key 'benchmarks'. Did you mean 'benchmark'"),
        ("models", "Models", "job.yaml:3: unknown key 'Models'. Did you mean 'models'"),
        ("from: bin", "form: bin", "job.yaml:2: unknown key 'form' under engine. Did you mean 'from'"),
        (", from: bin", "", "job.yaml:2: 'from' is missing"),
        ("llama.cpp", "llamacpp", "job.yaml:2: unknown engine 'llamacpp'. Did you mean 'llama.cpp'"),
        ("tiny.gguf", "{from: a, quantise: q4_0}", "job.yaml:4: .*'quantise'.*Did you mean 'quantize'"),
        ("[1, 2]", "[1, 2]\n  threads: 4", "job.yaml:7: duplicate key 'threads', first on line 6"),
        ("[1, 2]", "[1, many]", "job.yaml:6: 'threads' under benchmark should be a whole number, not 'many'"),
        ("[1, 2]", "[]", "job.yaml:6: 'threads'"),
        ("[1, 2]", "", "job.yaml:6: 'threads' under benchmark has no value"),
        ("threads: [1, 2]", "precision: low", "job.yaml:6: .*llama.cpp cannot express it"),
        ("  threads", "\tthreads", "job.yaml:6: not valid YAML.*not tabs"),
        ("llama.cpp", "command, run: a, metrics: {b: {pattern: 'speed \\S+'}}", "job.yaml:2: .*must capture"),
        ("name: 通义", "```yaml", "job.yaml:1: .*copied from a page"),
        ("threads: ", "threads:\u00a0", "job.yaml:.*(no-break|should be keys)"),
        ("name: 通义", "timeout: soon", "job.yaml:1: timeout: 'soon' is not a duration"),
        ("name: 通义", "exclude: [{thread: 2}]", "job.yaml:1: unknown key 'thread' under exclude.*'threads'"),
        ("name: 通义", "expect: [{failure: timeout, modle: a}]", "job.yaml:1: .*'modle'.*'model'"),
        ("name: 通义", "baseline: old", "job.yaml:1: a 'baseline' needs two or more"),
        ("from: bin", "from: bin, env: {HF_TOKEN: abc}", "job.yaml:2: .*HF_TOKEN looks like a secret"),
        (
            "bin",
            '"${BUILD:?It is a folder}"',
            "job.yaml:2: BUILD is not set: pass --set BUILD=.*It is a folder",
        ),
    ],
)
def test_a_mistake_is_told_with_its_line_and_fix(old, new, expected):
    with pytest.raises(UserError, match=expected):
        job(JOB.replace(old, new))


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + JOB.encode(),
        JOB.replace("\n", "\r\n").encode(),
        JOB.replace("\n", "\r\n").encode("utf-16"),
        JOB.replace("\n", "  \n\n").encode(),
        JOB.replace("llama.cpp", "Llama.CPP").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert job(saved).job == job(JOB).job


def test_a_file_in_a_legacy_encoding_is_told_so():
    assert "job.yaml:1: not UTF-8" in refusal(JOB.encode("gbk"))


def test_variables_have_defaults_make_axes_and_cannot_change_the_structure(monkeypatch):
    text = JOB.replace("[1, 2]", "${THREADS:-4}").replace("通义", "${NAME:-a}")
    assert job(text).engines[0].axes["benchmark"]["threads"] == (4,)
    monkeypatch.setenv("THREADS", "6")
    assert job(text).engines[0].axes["benchmark"]["threads"] == (6,)
    assert job(text, THREADS="[2,8]").engines[0].axes["benchmark"]["threads"] == (2, 8)
    assert job(text, NAME="x\ntimeout: 1").job.timeout == job(JOB).job.timeout
    assert "--set THREAD has no effect" in refusal(text, THREAD="2")


def test_an_alias_bomb_and_a_huge_matrix_are_refused():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    assert "too large" in refusal("\n".join(["a0: &a0 [x]", *levels]))
    axis = str(list(range(1, 101)))
    assert "1,000,000 tasks" in refusal(JOB.replace("[1, 2]", f"{axis}\n  batch: {axis}\n  depth: {axis}"))


@pytest.mark.parametrize("serial", ["0123456", "12e45678", "0x1F", "1_000", "no", "10.0.0.2:5555"])
def test_a_serial_stays_text(serial):
    content = f"devices:\n  phone:\n    transport: adb\n    serial: {serial}\n".encode()
    assert read_inventory(Document.from_bytes(Path("inventory.yaml"), content))["phone"].serial == serial


@given(st.integers(0, len(JOB)), st.integers(0, 12), st.text("{}[]:,&*!$-#'\" \n<|>a1", max_size=6))
def test_no_edit_of_a_job_gives_anything_but_a_job_or_a_message(start, length, inserted):
    with contextlib.suppress(UserError):
        assert job(JOB[:start] + inserted + JOB[start + length :]).engines
