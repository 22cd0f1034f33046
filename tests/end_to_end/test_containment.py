"""A fault stays with the task, run or file that has it."""

import json
import resource
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
import regex
import sqlalchemy as sa

from farm.engines.command import Command
from farm.kinds.benchmark import sweep
from farm.model import patterns
from farm.model.errors import ServiceError
from farm.report.status import read_status
from farm.store import tables, workers
from tests.jobs import FARM, codes, eventually
from workers import outage
from workers.attempt import laps
from workers.outage import BackgroundThreads
from workers.outbox import Outbox


def broken(*_, **__):
    raise ZeroDivisionError("on purpose")


def test_a_negative_depth_stops_nothing(workbench):
    job = workbench.job(
        engine='#!/bin/sh\necho "decode: $(($3 * 100))"\n', benchmark={"point": [1, 9], "depth": -2048}
    )
    job.write_text(job.read_text().replace("- '{point}'", "- '{point}'\n  - '{depth}'"))
    assert [each.verdict for each in workbench.run(job)] == ["ok", "ok"]


def test_a_parsers_exception_costs_one_attempt_and_recheck_makes_it_good(workbench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Command, "observe", broken)
        [result] = workbench.run(workbench.job())
    assert (result.verdict, result.attempts, codes(result)) == ("lost", 1, {"internal-error"})
    assert "ZeroDivisionError: on purpose" in result.findings[0].message
    assert workbench.json("recheck")["results"][0]["metrics"]["decode_tps"]["mean"] == 100


def test_a_plug_in_that_raises_on_the_worker_is_not_tried_again(workbench, monkeypatch):
    monkeypatch.setattr(Command, "survey", broken)
    [result] = workbench.run(workbench.job())
    assert (result.attempts, codes(result)) == (1, {"internal-error"})


def test_a_whole_run_check_that_raises_marks_its_sweep(workbench, monkeypatch):
    monkeypatch.setattr(sweep, "_contradictions", broken)
    [result] = workbench.run(workbench.job())
    assert (result.verdict, result.findings[0].code) == ("lost", "internal-error")


@pytest.mark.parametrize("where", ["metric", "rule"])
def test_a_pattern_that_takes_too_long_fails_its_task_once(workbench, monkeypatch, where):
    monkeypatch.setattr("farm.model.patterns.SECONDS", 0.2)
    slow = r"^(?:x|xx|x+)+?\B(?<!x)(\d)"
    engine = "#!/bin/sh\nprintf 'decode: 5\\n%0500d\\n' 0 | tr 0 x\n"
    job = workbench.job(
        engine=engine, failure_rules=[{"code": "odd", "pattern": slow}] if where == "rule" else []
    )
    if where == "metric":
        job.write_text(job.read_text().replace(r"'decode: (\S+)'", f"'{slow}'"))
    [result] = workbench.run(job)
    assert (result.verdict, result.attempts, codes(result)) == ("failed", 1, {"slow-pattern"})


def test_a_pattern_is_not_charged_for_other_threads_work(monkeypatch):
    finditer = regex.finditer

    def starved(*arguments, timeout, **options):
        if timeout < 4 * patterns.SECONDS:
            raise TimeoutError
        return finditer(*arguments, **options)

    monkeypatch.setattr(regex, "finditer", starved)
    assert [each[0] for each in patterns.find_all(r"\d", "1 a 2")] == ["1", "2"]


def test_a_line_of_progress_dots_ends_with_a_verdict(workbench):
    job = workbench.job(engine="#!/bin/sh\nprintf '%0400000d\\n12.5 tok/s\\n' 0 | tr 0 .\n")
    job.write_text(job.read_text().replace(r"'decode: (\S+)'", r"'([\d.]+) tok/s'"))
    [result] = workbench.run(job)
    assert result.attempts == 1
    assert result.value("decode_tps") == 12.5 or codes(result) == {"slow-pattern"}


def test_files_in_the_outbox_that_cannot_be_read_are_set_aside(workbench):
    folder = workbench.farm.settings.home / "outbox" / workbench.farm.database.id
    folder.mkdir(parents=True)
    for number, content in enumerate([b"", b'{"attempt_id": 1', b"\0" * 50]):
        (folder / f"{number}.json").write_bytes(content)
    outboxes = [Outbox(workbench.farm.database, workbench.farm.settings.home) for _ in range(2)]
    flushes = [threading.Thread(target=each.flush) for each in outboxes]
    for flush in flushes:
        flush.start()
    assert workbench.run(workbench.job())[0].verdict == "ok"
    assert sorted(each.name for each in folder.iterdir()) == ["0.damaged", "1.damaged", "2.damaged"]


def test_a_kept_result_is_on_disk_before_it_has_its_name_and_two_flushes_do_no_harm(workbench, monkeypatch):
    deliveries, synced = [], []
    with monkeypatch.context() as patch:
        send = Outbox.send
        patch.setattr(Outbox, "send", lambda self, each: (deliveries.append(each), send(self, each)))
        [result] = workbench.run(workbench.job())
    folder = workbench.farm.settings.home / "outbox" / workbench.farm.database.id
    outboxes = [Outbox(workbench.farm.database, workbench.farm.settings.home) for _ in range(2)]
    with monkeypatch.context() as patch:
        patch.setattr(workbench.farm.database, "write", Mock(side_effect=ServiceError("down")))
        patch.setattr("os.fsync", lambda _: synced.extend(each.name for each in folder.iterdir()))
        outboxes[0].send(deliveries[0])
    assert synced == ["1.part", "1.json"]

    both_have_read, deliver = threading.Barrier(2, timeout=60), Outbox._deliver
    monkeypatch.setattr(Outbox, "_deliver", lambda *given: (both_have_read.wait(), deliver(*given)))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Outbox.flush, outboxes))
    assert list(folder.iterdir()) == []
    assert list(workbench.farm.results(result.run)) == [result]


def test_damaged_evidence_is_reported_without_a_traceback(workbench):
    workbench.run(workbench.job())
    with workbench.farm.database.write() as tx:
        tx.execute(sa.update(tables.evidence).values(zlib_json=b"rotten"))
    assert "evidence of a1 is damaged" in workbench.cli("show", "t1").stderr
    assert "no evidence left" in workbench.cli("recheck").stderr


def test_a_disk_that_is_full_for_a_while_loses_no_result(workbench, tmp_path):
    engine = (
        f"#!/bin/sh\ntouch {tmp_path}/begun; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo decode: 7\n"
    )
    submit = workbench.start("submit", workbench.job(engine=engine), "--json")
    eventually((tmp_path / "begun").exists)
    # As on a full disk, every write of this process to a file now fails.
    limits = resource.prlimit(submit.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(submit.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    (tmp_path / "go").touch()
    time.sleep(3)
    resource.prlimit(submit.pid, resource.RLIMIT_FSIZE, limits)
    out, err = submit.communicate()
    assert "keeping the result" in err
    assert "Traceback" not in err
    [result] = json.loads(out)["results"]
    assert (result["verdict"], result["attempts"]) == ("ok", 1)


def test_gc_frees_a_disk_that_has_no_free_byte(workbench, tmp_path, lab_tools):
    job, disk = workbench.job(), tmp_path / "disk"
    disk.mkdir()
    (tmp_path / "build" / "data").write_bytes(b"x" * 500_000)
    farm = " ".join(FARM)
    script = f"""
        mount -t tmpfs -o size=3m small {disk} && export FARM_HOME={disk} && {farm} submit {job} || exit
        cat /dev/zero >{disk}/filler
        {farm} gc --older-than 0s && {farm} results
    """
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "logs of 1 attempt" in done.stdout


def test_work_that_keeps_failing_goes_on_and_shows_in_status(workbench, monkeypatch):
    monkeypatch.setattr(outage, "_LASTING_SECONDS", 0)
    chores, stop = BackgroundThreads(), threading.Event()
    thread = chores.start("scheduling", broken, 0, stop)
    eventually(lambda: "on purpose" in (chores.trouble or ""))
    assert thread.is_alive()
    stop.set()
    with workbench.farm.database.write() as tx:
        workers.check_in(tx, "scheduler-1", "scheduler", trouble=chores.trouble)
        assert "scheduler-1: scheduling is held up: on purpose" in read_status(tx).problems(is_fleet=False)


def test_a_sustained_attempt_keeps_a_sample_of_its_laps_and_the_one_that_failed(workbench, monkeypatch):
    monkeypatch.setattr(laps, "_MOST_LAPS", 4)
    engine = '#!/bin/sh\necho >>laps\n[ $(wc -l <laps) = {odd} ] || echo "decode: 5"\n'
    for odd, verdict in ((0, "ok"), (4, "failed")):
        [result] = workbench.run(workbench.job(engine=engine.format(odd=odd), benchmark={"sustained": "1s"}))
        steps = workbench.attempts(result)[0].evidence.steps
        assert (result.verdict, len(steps) <= 6 < steps[-1].lap) == (verdict, True)


def test_a_prepare_that_hangs_ends_at_its_schedules_deadline(workbench):
    job = workbench.job(models={"tiny": {"from": "model.bin", "prepare": "sleep 1000"}})
    workbench.cli("schedule", "add", job, "--deadline", "1s")
    assert "prepare" in workbench.cli("schedule", "run-now", "job", status=2).stderr
