"""A secret reaches the engine, and neither the store nor anything that farm shows."""

import functools
import hashlib
import os
import subprocess
from pathlib import Path

import pytest

from farm.config.document import Document
from farm.config.secret_values import masked
from farm.lab import tools
from farm.model.errors import UserError
from farm.planning import planner
from farm.planning.job_file import read_job
from tests.jobs import ENGINE_NAME, codes
from tests.report.made_up import farm_says

TOKEN, PASSWORD, LISTED = "hf_tok3n 'a' $(b) \\c", "pa55word-in-text", "l1sted-value"
URL = f"https://me:{PASSWORD}@models.example/a"
ENGINE = """#!/bin/sh
given="$1|$3|$AUTH|$LICENCE"
echo "digest $(printf %s "$given" | sha256sum)"
printf '%s\\n' "$given"
printf 'error: cannot use %s\\n' "$given" >&2
echo "decode: 50"
"""
DIGEST = hashlib.sha256(f"--token={TOKEN}|{URL}|Bearer {TOKEN}|{LISTED}".encode()).hexdigest()
PARTS = ("hf_tok3n", PASSWORD, LISTED)


@pytest.fixture
def job(workbench, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("LICENCE", LISTED)
    benchmark = {"args": [URL], "env": {"AUTH": "Bearer ${HF_TOKEN}"}}
    path = workbench.job(engine=ENGINE, secrets=["LICENCE"], benchmark=benchmark)
    path.write_text(path.read_text().replace("- '{model}'\n  - '0'", "- --token=${HF_TOKEN}"))
    assert f"{ENGINE_NAME}\n  - --token" in path.read_text()
    return path


def stored(workbench):
    """The files as they are, and the evidence, which they hold compressed."""
    files = b"".join(path.read_bytes() for path in (workbench.folder / "home").rglob("*") if path.is_file())
    (result,) = workbench.farm.results("last")
    evidence = workbench.attempts(result)[-1].evidence
    return files.decode(errors="replace") + evidence.model_dump_json() + repr(evidence)


def shown(workbench, task):
    farm_says("report", "last", "--output", "report.html")
    commands = (("show", task), ("show", task, "--json"), ("logs", task), ("repro", task))
    return "".join(farm_says(*each) for each in commands) + (workbench.folder / "report.html").read_text()


def leaked(text):
    return [part for part in PARTS if part in text]


def as_in_a_fleet(monkeypatch, variables):
    request = planner.Request
    monkeypatch.setattr(
        planner, "Request", lambda devices, purpose, _, **more: request(devices, purpose, variables, **more)
    )


def test_secrets_reach_the_engine_and_repro_but_are_neither_stored_nor_shown(workbench, job, lab):
    lab.add_phone("phone")
    workbench.use(lab)
    env = os.environ | {"PATH": f"{tools.find('adb').path.parent}:{os.environ['PATH']}"}
    (result,) = workbench.run(job)
    text = shown(workbench, result.task)
    assert (result.value("decode_tps"), DIGEST in text, "HF_TOKEN" in text) == (50, True, True)
    assert leaked(text + stored(workbench) + farm_says("submit", str(job), "--dry-run")) == []
    assert not [note for note in workbench.notes if "secret" in note]
    script = farm_says("repro", result.task)
    repeat = functools.partial(subprocess.run, ["sh"], input=script, capture_output=True, text=True)
    assert "URL_SECRET_1: is a secret" in repeat(env=env).stderr
    assert DIGEST in repeat(env=env | {"URL_SECRET_1": PASSWORD}).stdout


def test_another_process_can_run_what_was_given_by_set(workbench, job, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.delenv("LICENCE")
    run = workbench.farm.submit(job, variables={"HF_TOKEN": TOKEN, "LICENCE": LISTED})
    workbench.cli("resume", run)
    assert DIGEST in stored(workbench)
    assert leaked(stored(workbench)) == []
    assert (workbench.folder / "home/secrets.key").stat().st_mode & 0o077 == 0


def test_what_the_workers_lack_is_warned_of_and_works_and_is_masked(workbench, job, monkeypatch):
    as_in_a_fleet(monkeypatch, ())
    run = workbench.farm.submit(job)
    monkeypatch.delenv("HF_TOKEN")
    (result,) = workbench.farm.results(workbench.farm.wait(run))
    warnings = [note for note in workbench.notes if "goes into the store" in note]
    assert ["HF_TOKEN" in each for each in warnings] == [True, False]
    text = shown(workbench, result.task)
    assert DIGEST in text
    assert leaked(text + "".join(warnings)) == []


def test_a_worker_that_lacks_a_secret_refuses_the_task(workbench, job, monkeypatch):
    as_in_a_fleet(monkeypatch, ["HF_TOKEN"])
    monkeypatch.delenv("LICENCE")
    (result,) = workbench.run(job)
    assert codes(result) == {"refused"}
    assert "needs the secret LICENCE" in result.findings[0].message
    assert leaked(stored(workbench)) == [PASSWORD]
    assert [note for note in workbench.notes if "LICENCE. One without it refuses" in note]


def test_a_listed_secret_that_is_not_set_stops_an_embedded_submit(workbench, job, monkeypatch):
    monkeypatch.delenv("LICENCE")
    with pytest.raises(UserError, match=r"job.yaml:\d+: the secret LICENCE is not set"):
        workbench.farm.submit(job)


@pytest.mark.parametrize("name", ["point", "tokenizer"])
def test_a_secret_in_a_parameter_is_warned_of(workbench, name):
    job = workbench.job(benchmark={"point": 1, name: "${API_KEY}"})
    job.write_text(job.read_text().replace("- '{point}'", f"- '{{point}}'\n  - '{{{name}}}'"))
    workbench.farm.submit(job, variables={"API_KEY": "abc"})
    assert [note for note in workbench.notes if "API_KEY is a secret, but here" in note]


def test_a_secret_in_a_failure_rule_is_warned_of(workbench):
    job = workbench.job(failure_rules=[{"code": "odd", "pattern": "${API_KEY}"}])
    workbench.farm.submit(job, variables={"API_KEY": "abc"})
    assert [note for note in workbench.notes if "API_KEY is a secret, but here" in note]


def test_a_prepare_that_fails_does_not_show_secrets(workbench, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("LICENCE", LISTED)
    prepare = f"printenv HF_TOKEN LICENCE; echo cannot reach {URL} ${{API_KEY}}; exit 1"
    job = workbench.job(models={"tiny": {"from": "model.bin", "prepare": prepare}}, secrets=["LICENCE"])
    with pytest.raises(UserError, match="cannot reach") as raised:
        workbench.farm.submit(job, variables={"API_KEY": "given-by-set"})
    assert "given-by-set" not in str(raised.value)
    assert leaked(str(raised.value)) == []


def read(more, **variables):
    text = f"engine: {{kind: llama.cpp, from: bin}}\nmodels: {{m: m.gguf}}\n{more}"
    return read_job(Document.from_bytes(Path("job.yaml"), text.encode(), variables))


@pytest.mark.parametrize(
    ("written", "variables", "kept"),
    [
        ("http://me:${PW}@host", {"PW": "a"}, "http://me:${secret:PW}@host"),
        ("${PROXY}", {"PROXY": URL}, "${secret:PROXY}"),
        ("${MORE}", {"MORE": "-u http://me:pw@host"}, "-u http://me:${secret:URL_SECRET_1}@host"),
        ("http://me:p@ss@host:80/a@b", {}, "http://me:${secret:URL_SECRET_1}@host:80/a@b"),
        ("http://host/?a=1&access_token=abc", {}, "http://host/?a=1&access_token=${secret:URL_SECRET_1}"),
        ("http://host:80/a@b?tokens=5", {}, "http://host:80/a@b?tokens=5"),
        ("${EOS_TOKEN}", {"EOS_TOKEN": "<|im_end|>"}, "<|im_end|>"),
        ("${OPT_PASS}", {"OPT_PASS": "decode"}, "decode"),
        ("${SMTP_PASS}", {"SMTP_PASS": "a"}, "${secret:SMTP_PASS}"),
        ("${GITHUB_PAT}", {"GITHUB_PAT": "a"}, "${secret:GITHUB_PAT}"),
        ("${NO_SUCH_TOKEN:-none}", {}, "none"),
    ],
)
def test_only_secrets_become_references(written, variables, kept):
    assert read(f"benchmark: {{args: ['{written}']}}", **variables).job.benchmark.args == (kept,)


@pytest.mark.parametrize("written", ["['${HF_TOKEN}']", "{HF_TOKEN: abc}", "[a-b]"])
def test_secrets_takes_only_names(written):
    with pytest.raises(UserError, match=r"job.yaml:4: 'secrets' takes only the names"):
        read(f"benchmark:\nsecrets: {written}")


def test_masking_follows_escapes_and_leaves_figures_alone():
    output = b'a%2Fb%22cdef {"k": "a/b\\"cdef"} http://me:12@host pa55word-in-text decode: 12.5'
    assert masked(output, ['a/b"cdef', "12", URL]) == b'*** {"k": "***"} http://me:***@host *** decode: 12.5'


@pytest.mark.parametrize(("name", "use"), [("SMTP_PASS", "${SMTP_PASS}"), ("PW", "https://me:${PW}@host")])
def test_a_schedule_warns_that_it_stores_what_may_be_a_secret(workbench, name, use):
    job = workbench.job(models={"tiny": {"from": "model.bin", "prepare": f"echo {use}"}})
    added = workbench.cli("schedule", "add", job, "--cron", "0 2 * * *", "--set", f"{name}=hunter22")
    assert f"--set {name} may be a secret" in added.stderr
    assert "hunter22" not in added.stdout + added.stderr
