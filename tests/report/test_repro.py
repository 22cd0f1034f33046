"""The printed commands are really run, after all that farm had put on the device is gone."""

import os
import shutil
import subprocess

import pytest
import yaml

from farm.artifacts import cache
from farm.lab import tools
from tests.report.made_up import farm_says

ODD = 'it\'s "a" $(echo x) `echo y` 模型'
PROMPT = f"{ODD}\nEND\n\\n %s $HOME"
ENGINE = """#!/bin/sh
if [ -d "$1" ]; then cat "$1"/*; else cat "$1"; fi
cat "${0%/*}/data file"
printf '%s\\n' "$GREETING" "$2" "npus $ASCEND_RT_VISIBLE_DEVICES"
if [ -f "$2" ]; then cat "$2"; else cat; fi
echo
exit $3
"""


@pytest.fixture(params=["local", "adb", "ssh"])
def device_folder(request, workbench, monkeypatch):
    """farm's folder on the only device, as this computer sees it."""
    workbench.set({"FARM_HOME": str(workbench.folder / ODD)})
    if request.param == "local":
        return workbench.folder / "device"
    lab = request.getfixturevalue("lab")
    device = lab.add_phone("phone") if request.param == "adb" else lab.add_server("atlas", npus=1)
    workbench.use(lab)
    monkeypatch.setenv("PATH", str(tools.find(request.param).path.parent), prepend=os.pathsep)
    return device.data / "local/tmp/farm" if request.param == "adb" else device.home / ".cache/farm/device"


def submit(workbench, models, second="{prompt_file}", status=0):
    build = workbench.folder / f"build {ODD}"
    build.mkdir()
    (build / "data file").write_text("from the build\n")
    (build / "engine").write_text(ENGINE)
    (build / "engine").chmod(0o755)
    engine = {"kind": "command", "from": build.name, "env": {"GREETING": ODD}}
    job = {
        "engine": engine | {"generate": ["engine", "{model}", second, str(status)]},
        "models": models,
        "correctness": {"prompts": [PROMPT, "A second prompt."]},
    }
    (workbench.folder / "job.yaml").write_text(yaml.safe_dump(job))
    return workbench.run(workbench.folder / "job.yaml")


def repeated(script, **env):
    return subprocess.run(["sh"], input=script.encode(), capture_output=True, env=os.environ | env)


def recorded(workbench, result):
    return b"".join(step.stdout for step in workbench.attempts(result)[-1].evidence.steps)


def test_the_commands_repeat_a_task_whatever_its_names(workbench, device_folder, monkeypatch):
    # As a large model is: the cache then holds links, which must not be what is copied.
    monkeypatch.setattr(cache, "IN_PLACE_BYTES", 1)
    (workbench.folder / f"folder {ODD}").mkdir()
    (workbench.folder / f"folder {ODD}" / ODD).write_text("a folder's weights\n")
    (workbench.folder / f"{ODD}.bin").write_text("a file's weights\n")
    results = submit(workbench, {ODD: f"{ODD}.bin", "folder": f"folder {ODD}"})
    assert len(results) == 2
    for result in results:
        shutil.rmtree(device_folder)
        done = repeated(farm_says("repro", result.task))
        assert (done.returncode, done.stdout) == (0, recorded(workbench, result)), done.stderr
        assert all(part.encode() in done.stdout for part in ("weights", "from the build", PROMPT))


def test_a_failure_repeats_with_its_stdin_and_status_from_a_model_on_the_device(workbench, device_folder):
    resident = device_folder.parent / f"{ODD}.bin"
    resident.parent.mkdir(parents=True, exist_ok=True)
    resident.write_text("resident weights\n")
    path = f"/data/local/tmp/{resident.name}" if resident.parent.match("local/tmp") else resident
    (result,) = submit(workbench, {"m": f"device:{path}"}, second=ODD, status=7)
    shutil.rmtree(device_folder)
    done = repeated(farm_says("repro", result.task))
    assert (done.returncode, done.stdout) == (7, recorded(workbench, result)), done.stderr
    assert all(part.encode() in done.stdout for part in ("resident weights", PROMPT))


def test_a_file_that_has_left_the_cache_is_asked_for(workbench):
    (workbench.folder / "model.bin").write_text("weights\n")
    (result,) = submit(workbench, {"m": "model.bin"})
    shutil.rmtree(workbench.folder / "home/cache/artifacts" / result.model_hash)
    script = farm_says("repro", result.task)
    assert b"Set it to the path of a copy" in repeated(script, MODEL="").stderr
    assert repeated(script, MODEL="model.bin").stdout == recorded(workbench, result)


def test_control_characters_reach_the_engine_and_not_the_terminal(workbench):
    controls = "\x1b]0;title\x07\r\x9b\u202e1 \\033 it's"
    (workbench.folder / f"{controls}.bin").write_text("weights\n")
    (result,) = submit(workbench, {controls: f"{controls}.bin"}, second=controls)
    script = farm_says("repro", result.task)
    table = farm_says("results", "--format", "csv").replace("\r", "")
    assert not set("\x1b\x07\r\x9b\u202e") & set(script + table)
    done = repeated(script)
    assert (done.returncode, done.stdout) == (0, recorded(workbench, result)), done.stderr
    assert controls.encode() in done.stdout
