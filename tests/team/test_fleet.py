"""A laptop that has only an address and a token, and a real fleet."""

import json
import os
import subprocess
import sys
from pathlib import Path

from farm.lab.fleet import Fleet
from tests.jobs import ENGINE, write_job

# As if farm were installed without its `fleet` extra.
WITHOUT_A_DRIVER = "import sys; sys.modules['psycopg'] = None; from farm.cli import main; main()"


def test_a_client_with_nothing_but_a_token_uses_a_fleet(lab, workbench, postgres, redis_server):
    lab.add_phone("phone")
    lab.write_inventory(workbench.inventory)
    laptop = workbench.folder / "laptop"
    with Fleet(workbench.folder, postgres.create_database(), redis_server.url, lab.env) as fleet:
        workbench.set(fleet.env)
        for name in ("scheduler", "usb"):
            fleet.start(name)
        server = workbench.start("serve", "--port", "0", FARM_HOME=str(workbench.folder / "web"))
        workbench.cli("inventory", "sync")
        token = workbench.cli("token", "add", "alice", "--role", "submit").stdout.strip()
        url = next(line for line in server.stderr if line.startswith("Open ")).split()[1]
        fleet.await_ready()
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(laptop / "home"),
            "FARM_CONFIG": os.devnull,
            "FARM_URL": url,
            "FARM_TOKEN": token,
        }

        def farm(*words):
            done = subprocess.run(
                [sys.executable, "-c", WITHOUT_A_DRIVER, *words],
                cwd=laptop,
                env=env,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr
            return done

        write_job(laptop, engine=ENGINE + "echo profile >out.txt\n", collect="out.txt")
        first = farm("submit", "job.yaml", "--label", "commit=aaa1111", "--json")
        assert "phone  t1 tiny point=1  ok" in first.stderr
        assert json.loads(first.stdout)["results"][0]["verdict"] == "ok"
        write_job(laptop, engine=ENGINE + "# another build\n")
        run = farm("submit", "job.yaml", "--label", "commit=bbb2222", "--detach").stdout.strip()
        assert "ok" in farm("watch", run).stdout
        assert json.loads(farm("compare", "r1", "mine", "--json").stdout)["rows"][0]["candidate"][
            "tasks"
        ] == ["t2"]
        assert farm("pull", "t1").stdout == "t1/out.txt\n"
        assert (laptop / "t1/out.txt").read_text() == "profile\n"
        assert "model: weights" in farm("logs", "t1").stdout
        assert workbench.farm.wait(workbench.farm.rerun("r1")).verdicts == {"ok": 1}
        farm("delete", "r1")
        assert [(each.id, each.submitted_by) for each in workbench.farm.runs(labels={"commit": "b*"})] == [
            ("r2", "alice")
        ]
        server.terminate()
        assert token not in server.communicate()[1]
    assert not list(Path(laptop).rglob("*.db"))
