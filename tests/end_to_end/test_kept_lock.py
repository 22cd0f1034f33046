"""Tasks that follow each other on a phone share one lock, and each still finds the phone clean."""

from contextlib import closing

import pytest

from farm.config.settings import Settings
from farm.model.errors import ServiceError
from tests.jobs import eventually
from tests.scheduler.stage import Stage
from workers.attempt.hold import KeptHolds
from workers.worker import Worker

POINTS = {"point": [1, 2, 3]}
LOCKS = "/data/local/tmp/farm/locks"
# Its figure counts what earlier tasks have left: files in its folder, and processes.
UNTIDY = f"""#!/bin/sh
left=$(ls | wc -l)
for pid in $(cat /data/local/tmp/daemons 2>/dev/null); do
    grep -q sleep /proc/$pid/cmdline && left=$((left + 1))
done
cat {LOCKS}/*/holder >>/data/local/tmp/holders
: >litter
setsid sleep 600 >/dev/null 2>&1 &
echo $! >>/data/local/tmp/daemons
echo "decode: $((50 + left))"
"""


@pytest.fixture
def phone(lab, workbench):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    return phone


def test_each_task_finds_no_file_and_no_process_of_the_last_and_the_lock_is_freed_in_the_end(
    phone, workbench
):
    results = workbench.run(workbench.job(engine=UNTIDY, benchmark={"point": list(range(6))}))
    assert [(each.verdict, each.value("decode_tps")) for each in results] == [("ok", 50)] * 6
    assert len(set(phone.shell("cat /data/local/tmp/holders").splitlines())) < 6
    eventually(lambda: not any("sleep" in line for line in phone.processes()))


def test_a_model_that_the_last_task_damaged_is_copied_again(phone, workbench):
    engine = """#!/bin/sh
echo "decode: $(wc -c <"$1")"
chmod u+w "$1"; echo more >>"$1"
"""
    results = workbench.run(workbench.job(engine=engine, benchmark=POINTS))
    assert [each.value("decode_tps") for each in results] == [len("weights\n")] * 3


def test_a_lock_that_died_between_two_tasks_is_taken_again(phone, workbench):
    engine = f"""#!/bin/sh
echo "decode: 50"
rm {LOCKS}/*/holder
"""
    results = workbench.run(workbench.job(engine=engine, benchmark=POINTS))
    assert [workbench.verdicts(each) for each in results] == [["ok"]] * 3


def test_each_task_gets_its_own_set_up_and_tear_down(phone, workbench):
    steps = {key: [f"echo {key} >>/data/local/tmp/steps"] for key in ("setup", "teardown")}
    workbench.run(workbench.job(benchmark=POINTS, **steps))
    assert phone.shell("cat /data/local/tmp/steps").split() == ["setup", "teardown"] * 3


def test_idle_locks_are_ended_while_the_store_is_out_of_reach(tmp_path, monkeypatch):
    stage, ended = Stage(f"sqlite:///{tmp_path}/farm.db"), []
    monkeypatch.setattr(KeptHolds, "end_idle", lambda self, at_once=False: ended.append(at_once))

    def own_devices(tx):
        raise ServiceError("the store cannot be used")

    worker = Worker("w", "worker", stage.database, Settings(home=tmp_path), own_devices)
    with closing(stage.database), closing(worker):
        worker.start()
        eventually(lambda: False in ended)
