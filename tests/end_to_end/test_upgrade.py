"""A running fleet of the first release, upgraded by the manual's steps."""

import os
import subprocess

import pytest
import yaml

from farm.lab.fleet import Fleet
from farm.store.results import of_run
from tests.jobs import FARM, eventually, write_job
from tests.real import ROOT

RELEASE = "3936fdc"
# It holds the second task for as long as the test wants.
ENGINE = """#!/bin/sh
if [ "$3" = 2 ]; then touch {folder}/begun; until [ -e {folder}/go ]; do sleep 0.1; done; fi
echo "decode: $3"
"""


@pytest.fixture
def release(tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE, "farm", "workers"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks the release {RELEASE}")
    (folder := tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def test_nothing_is_lost_and_status_names_the_worker_to_upgrade(tmp_path, release, postgres, redis_server):
    inventory = tmp_path / "inventory.yaml"
    here = {"transport": "local", "worker": "rack", "folder": str(tmp_path / "device")}
    inventory.write_text(yaml.safe_dump({"devices": {"here": here}}))
    job = write_job(tmp_path, engine=ENGINE.format(folder=tmp_path), benchmark={"point": [1, 2, 3, 4]})
    env = {"FARM_INVENTORY": str(inventory), "FARM_HOME": str(tmp_path / "client")}

    with Fleet(tmp_path, postgres.create_database(), redis_server.url, env) as fleet:

        def farm(*arguments, source=ROOT):
            options = {"cwd": source, "env": os.environ | fleet.env, "capture_output": True, "text": True}
            return subprocess.run([*FARM, *map(str, arguments)], **options)

        def restart(name):
            fleet.processes[name].terminate()
            assert fleet.processes[name].wait(60) == 0
            fleet.start(name)

        def started(name):
            return fleet.log(name).read_text().count("started")

        def results():
            return list(of_run(fleet.database, 1))

        fleet.start("scheduler", source=release)
        eventually(lambda: started("scheduler"))
        fleet.start("rack", source=release)
        assert farm("inventory", "sync", source=release).returncode == 0
        eventually(lambda: started("rack"))
        assert farm("submit", job, "--detach", source=release).returncode == 0
        eventually((tmp_path / "begun").exists)

        restart("scheduler")
        eventually(lambda: started("scheduler") == 2)
        (tmp_path / "go").touch()
        eventually(lambda: [each.state for each in results()] == ["done", "done", "queued", "queued"])
        status = farm("status")
        assert (status.returncode, "rack runs an older farm" in status.stdout + status.stderr) == (1, True)

        restart("rack")
        assert farm("watch", "r1").returncode == 0
        ended = [(each.verdict, each.attempts, each.value("decode_tps")) for each in results()]
        assert ended == [("ok", 1, point) for point in (1, 2, 3, 4)]
        assert farm("status").returncode == 0
