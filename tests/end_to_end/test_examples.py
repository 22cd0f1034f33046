"""The example jobs, in the lab."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from farm.lab import tools
from tests.jobs import codes

ROOT = Path(__file__).parents[2]
JOBS = ROOT / "jobs"


def shortened(workbench, name, **benchmark):
    """The example with fewer points, to keep the tests quick."""
    job = yaml.safe_load((JOBS / name).read_text())
    job["benchmark"] |= benchmark
    (workbench.folder / name).write_text(yaml.safe_dump(job, sort_keys=False))
    return workbench.folder / name


def test_smollm_runs_at_once_on_two_phones_and_two_npus(lab, workbench, real_cache, llama_bin, smollm_q4_0):
    lab.add_phone("a", model="A")
    lab.add_phone("b", model="B")
    lab.add_server("atlas", npus=2)
    workbench.use(lab)
    (workbench.folder / "home").mkdir()
    (workbench.folder / "home" / "cache").symlink_to(ROOT / ".cache" / "real")
    job = shortened(workbench, "smollm.yaml", prompt_tokens=16, decode_tokens=8, repeats=1)
    results = workbench.run(job, variables={"LLAMA_BUILD": str(llama_bin)})
    assert [(each.verdict, each.simulated) for each in results] == [("ok", True)] * 12
    assert all(each.value("decode_tps") > 0 for each in results if each.kind == "benchmark")
    firsts = {}
    for attempt in (each.record for result in results for each in workbench.attempts(result)):
        firsts.setdefault((attempt.device, *attempt.slots), attempt)
    assert firsts.keys() == {("a", "main"), ("b", "main"), ("atlas", "npu0"), ("atlas", "npu1")}
    assert max(each.leased_at for each in firsts.values()) < min(each.ended_at for each in firsts.values())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The folder into which it is installed. It borrows the dependencies of this Python."""
    uv, target = Path(sys.executable).with_name("uv"), tmp_path_factory.mktemp("site")
    install = [uv, "pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target", target, ROOT]
    # Copies, since a test changes their modes.
    subprocess.run([*install, "--link-mode=copy"], check=True, env=os.environ | {"UV_SYSTEM_CERTS": "true"})
    return target


def test_a_wheel_holds_every_file(wheel):
    tracked = subprocess.run(["git", "ls-files", "farm", "workers"], cwd=ROOT, capture_output=True, text=True)
    assert [name for name in tracked.stdout.splitlines() if not (wheel / name).exists()] == []


@pytest.mark.usefixtures("lab_tools")
def test_from_a_wheel_gemma_retries_a_throttled_run_and_flags_the_false_decode_speeds(wheel, workbench):
    for file in (wheel / "farm/lab").rglob("*"):
        file.chmod(0o644 if file.is_file() else 0o755)
    installed = set(wheel.rglob("*"))
    # The user's cache has the programs of the checkout's, so that none is fetched twice, but no accelerator.
    (cache := workbench.folder / "cache/farm/lab").mkdir(parents=True)
    for root in {tools.find(program).root for program in tools.DEVICE_PROGRAMS} - {Path("/")}:
        (cache / root.name).symlink_to(root)
    cached = set(cache.iterdir())
    env = {"PYTHONPATH": str(wheel), "PYTHONDONTWRITEBYTECODE": "1", "PATH": os.defpath}
    env |= {"XDG_CACHE_HOME": str(workbench.folder / "cache"), "FARM_LAB_CACHE": ""}
    workbench.inventory.unlink()

    workbench.cli("init", **env)
    assert Path("jobs/gemma.yaml").read_bytes() == (JOBS / "gemma.yaml").read_bytes()
    shortened(workbench, "gemma.yaml", prompt_tokens=[512], threads=4, repeats=2).replace("jobs/gemma.yaml")
    submit = ("farm", "submit", "jobs/gemma.yaml", "--device", "phone-a", "--json")
    printed = json.loads(workbench.cli("lab", "--", *submit, status=1, **env).stdout)

    false, true = workbench.farm.results(printed["run"])
    assert (false.verdict, false.attempts, true.verdict) == ("implausible", 2, "ok")
    assert "exceeds-bandwidth" in codes(false)
    assert false.value("decode_tps") is None
    assert false.value("prefill_tps") > 0
    assert workbench.inventory.read_bytes() == (ROOT / "inventory.yaml").read_bytes()
    assert (set(wheel.rglob("*")), set(cache.iterdir())) == (installed, cached)
    where = "import farm.lab.cache as lab; print(lab.__file__, lab.CACHE)"
    found = subprocess.check_output([sys.executable, "-c", where], env=os.environ | env, text=True)
    assert found.split() == [str(wheel / "farm/lab/cache.py"), str(cache)]


@pytest.mark.usefixtures("lab_tools")
def test_every_example_can_be_planned_as_typed_in_the_lab(workbench):
    names = sorted(JOBS.glob("*.yaml"))
    script = "for job; do farm submit $job --dry-run --json | tr -d '\\n' && echo; done"
    # The lab has none of the outside engines, and a dry run needs only a name for their files.
    outside = r"\$\{((?:EXECUTORCH|GENIE|LITERT|ORT)_\w+):\?"
    files = {variable: "yours" for name in names for variable in re.findall(outside, name.read_text())}
    done = workbench.cli("lab", "--accelerator", "--", "sh", "-c", script, "sh", *names, **files)
    planned = [json.loads(line)["tasks"] for line in done.stdout.splitlines() if line]
    assert [bool(tasks) for tasks in planned] == [True] * len(names), done.stderr
