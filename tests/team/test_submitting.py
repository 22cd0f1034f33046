"""What a client's job can and cannot make the server do."""

import hashlib
import json
import os
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from farm.api import ServiceError, UserError
from farm.artifacts.cache import digest_of
from farm.model.artifact import Artifact, Inputs, Manifest, ManifestEntry
from farm.model.secrets import Secret
from farm.service import files
from farm.store import workers
from tests.jobs import ENGINE, eventually

MIB = 1 << 20


def uploads(served):
    found = [note for note in served.notes if note.startswith("uploading")]
    served.notes.clear()
    return found


@contextmanager
def breaking_link(url, after):
    """Cuts every connection once `after[0]` bytes have gone up in all. Gives its address and that count."""
    sent = [0]

    def pump(source, target, counts):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and sent[0] < after[0]:
                sent[0] += len(data) * counts
                target.sendall(data)
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.create_connection(("127.0.0.1", urlsplit(url).port))
                for way in ((near, far, True), (far, near, False)):
                    threading.Thread(target=pump, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", sent
        listener.shutdown(socket.SHUT_RDWR)


def test_on_the_embedded_store_the_scheduler_runs_a_clients_job(served, workbench):
    env = served.env(served.token("alice"))
    job = workbench.job(secrets=["MY_KEY"], engine=ENGINE + 'echo "key: $MY_KEY ${#MY_KEY}"\n')
    submit = workbench.start("submit", job, "--json", **env, MY_KEY="hunter2-hunter2")
    assert "no scheduler" in submit.stderr.readline()
    # As in a shell that is also a client.
    scheduler = workbench.start("scheduler", FARM_URL=served.url)
    out, err = submit.communicate()
    assert (submit.returncode, json.loads(out)["results"][0]["verdict"]) == (0, "ok"), err
    assert f"{served.url}runs/r1" in err
    client = served.client(env["FARM_TOKEN"])
    detail = client._service.reports.task("t1")
    assert b"key: *** 15" in detail.attempts[0].evidence.steps[0].stdout
    assert {each.value for each in detail.attempts[0].evidence.task.secrets} <= {"***"}
    assert not any(b"hunter2" in path.read_bytes() for path in (workbench.folder / "home").glob("farm.db*"))
    with pytest.raises(UserError, match="someone else's secrets"):
        served.client(served.token("bob")).rerun("r1")
    slow = client.submit(workbench.job(tenths=600))
    eventually(lambda: [each for each in client.results(slow) if each.state == "leased"])
    client.cancel(slow)
    assert client.wait(slow).state == "cancelled"
    scheduler.terminate()
    assert not list((workbench.folder / "client").glob("*.db"))


def test_a_client_that_is_interrupted_leaves_its_run_to_the_server(served, workbench, monkeypatch):
    monkeypatch.setattr(workers, "SILENCE", 0)
    env = served.env(served.token("alice"))
    submit = workbench.start("submit", workbench.job(), **env)
    assert any("nothing runs r1" in line for line in submit.stderr)
    submit.terminate()
    assert ("r1 goes on" in submit.communicate()[1], submit.returncode) == (True, 130)
    assert "until `farm scheduler` runs" in workbench.cli("cancel", "r1", **env).stderr
    with pytest.raises(UserError, match="FARM_URL does not offer it"):
        served.client(env["FARM_TOKEN"])._service.inventory.differences()


def test_a_client_reads_what_the_store_gives(served, workbench):
    engine = {
        "kind": "command",
        "from": "build",
        "run": ["timed-engine", "{model}", "0"],
        "metrics": {"decode_tps": {"pattern": r"decode: (\S+)"}},
    }
    workbench.job()
    job = {
        "engines": {"a": engine, "b": engine},
        "baseline": "a",
        "paired": {"rounds": 2},
        "models": {"通义\u2028x": "model.bin"},
        "benchmark": {},
        "thermal": {"settle": "1s"},
    }
    for _ in range(2):
        workbench.farm.wait(workbench.farm.submit(job, labels={"commit": "abc"}))
    near, far = workbench.farm, served.client(served.token("wall", "read"))
    for read in (
        lambda farm: [each.as_json() for each in farm.runs(labels={"commit": "a*"})],
        lambda farm: [each.as_json() for each in farm.results("r1..r2", engine="b", since="1h")],
        lambda farm: farm.compare("r1").as_json(),
        lambda farm: farm.compare("r1", "r2", margin=0.1).as_json(),
        lambda farm: farm.best(["r1", "r2"]).as_json(),
        lambda farm: [each.as_json() for each in farm._service.reports.task("t1").attempts],
        lambda farm: [each.as_json() for each in farm._service.history.series()],
        lambda farm: farm._service.reports.status()[1].as_json(),
    ):
        assert json.dumps(read(far)) == json.dumps(read(near))
        assert read(far)
    with pytest.raises(UserError, match="no run r9"):
        far.run("r9")
    with pytest.raises(UserError, match="FARM_URL does not offer it"):
        far.bisect(job, builds=["build", "build"])
    with pytest.raises(UserError, match="role submit"):
        far.submit(job)


def test_only_the_files_that_the_farm_lacks_are_sent(served, workbench):
    client, job = served.client(served.token("alice")), workbench.job()
    Path("build/libbig.so").write_bytes(os.urandom(MIB))
    Path("build/empty").touch()
    client.submit(job)
    assert uploads(served) == ["uploading build: 2 files, 1.0 MB", "uploading model.bin: 1 file, 8 bytes"]
    served.client(served.token("bob")).submit(job)
    assert uploads(served) == []
    Path("build/timed-engine").write_text("#!/bin/sh\necho decode: 7\n")
    run = client.submit(job)
    assert uploads(served) == ["uploading build: 1 file, 25 bytes"]
    assert [each.value("decode_tps") for each in client.results(workbench.farm.wait(run))] == [7]


def test_a_broken_upload_goes_on_where_it_broke(served, workbench, monkeypatch):
    monkeypatch.setattr(files, "_PAUSES", (0.01,))
    job, limit = workbench.job(), [13 * MIB]
    Path("model.bin").write_bytes(content := os.urandom(16 * MIB))
    with breaking_link(served.url, limit) as (url, sent):
        client = served.client(served.token("alice"), url)
        with pytest.raises(ServiceError, match="goes on where it broke"):
            client.submit(job)
        sent[0] = 0
        client.submit(job)
    assert 4 * MIB < sent[0] < 5 * MIB
    [stored] = (
        served.service.settings.cache / "artifacts" / hashlib.sha256(content).hexdigest() / "tree"
    ).iterdir()
    assert stored.read_bytes() == content


def test_a_file_counts_only_under_its_own_hash_and_inside_its_folder(served):
    requests, sha256 = (
        served.client(served.token("alice"))._service.files,
        hashlib.sha256(b"right").hexdigest(),
    )

    def offer(path="a", size=5, **changes):
        manifest = Manifest(entries=(ManifestEntry(path=path, sha256=sha256, size=size),))
        return requests.offer(
            Artifact(**{"digest": digest_of(manifest), "name": "x", "is_file": False, **changes}), manifest
        )

    with pytest.raises(UserError, match="no artifact that was offered"):
        requests.append(sha256, 5, 0, b"right")
    for bad in (
        {"path": "../a"},
        {"path": "/etc/a"},
        {"digest": "../x"},
        {"digest": "0" * 64},
        {"entry": "../.."},
        {"size": -1},
    ):
        with pytest.raises(UserError, match="manifest"):
            offer(**bad)
    with pytest.raises(UserError, match="too large"):
        offer(size=10**12)
    for piece, lacking in ((b"wrong", 1), (b"right", 0)):
        assert [each.received for each in offer()] == [0]
        with pytest.raises(UserError, match="beyond"):
            requests.append(sha256, 5, 0, b"too long")
        assert [requests.append(sha256, 5, 0, piece[:2]) for _ in range(2)] == [2, 2]
        assert requests.append(sha256, 5, 2, piece[2:]) == 5
        assert len(offer()) == lacking


def test_the_server_lends_a_client_nothing_of_its_own(served, workbench, monkeypatch):
    token = served.token("alice")
    monkeypatch.setenv("SERVERS_KEY", "the server's own")
    refused = workbench.cli(
        "submit", workbench.job(secrets=["SERVERS_KEY"]), status=2, **served.env(token), SERVERS_KEY=""
    )
    assert "SERVERS_KEY is not set" in refused.stderr
    client = served.client(token)
    plan = client.plan(client.read(workbench.job(), None))
    task, model = plan.tasks[0], plan.tasks[0].spec.inputs[0].model

    def with_spec(**changes):
        return replace(plan, tasks=[replace(task, spec=task.spec.model_copy(update=changes))])

    def with_model(**changes):
        return with_spec(inputs=(Inputs(model=model.model_copy(update=changes)),))

    outside = model.model_copy(update={"entry": "../../../farm.db"})
    for forged, why in (
        (with_spec(secrets=(Secret(name="SERVERS_KEY", exported=True),)), "must bring the value"),
        (with_spec(secrets=(Secret(name="A", value="x", key_file="/etc/passwd"),)), "must bring the value"),
        (with_model(digest="../../farm.db"), "bad file"),
        (with_model(entry="../../../farm.db"), "bad file"),
        (with_model(digest="0" * 64, origin=str(workbench.inventory)), "does not have model.bin"),
        (with_spec(inputs=(Inputs(model=outside, extras={"model": model}),)), "bad file"),
        (with_spec(inputs=()), "lacks the inputs"),
        (replace(plan, tasks=[replace(task, waits_for=(0,))]), "earlier tasks"),
        (replace(plan, tasks=[replace(task, pool=-1)]), "no pool"),
        (replace(plan, pools=[replace(plan.pools[0], ids={"here": "other"})]), "no device"),
        (replace(plan, priority=10**9), "priority"),
    ):
        with pytest.raises(UserError, match=why):
            client.enqueue(forged)
    forged = with_spec(
        trusted_source="/bin", inputs=(task.spec.inputs[0].model_copy(update={"trusted_build": model}),)
    )
    run = client.enqueue(
        replace(forged, provenance=plan.provenance.model_copy(update={"submitted_by": "bob"}))
    )
    evidence = workbench.attempts(next(client.results(workbench.farm.wait(run))))[0].evidence
    assert (evidence.task.trusted_source, evidence.inputs.trusted_build) == (None, None)
    assert [each.submitted_by for each in client.runs()] == ["alice"]
