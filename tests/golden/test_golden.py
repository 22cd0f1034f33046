"""Text stays as it is, and JSON and options may only grow.

After a change that is meant to show, write `expected.yaml` again, and read its diff:

    TZ=UTC python -m tests.golden.transcript > tests/golden/expected.yaml
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

HERE = Path(__file__).resolve().parent
EXPECTED = yaml.load((HERE / "expected.yaml").read_text(), yaml.CSafeLoader)


@pytest.fixture(scope="module")
def transcript():
    command = [sys.executable, "-m", "tests.golden.transcript"]
    done = subprocess.run(command, cwd=HERE.parents[1], env=os.environ | {"TZ": "UTC"}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return yaml.load(done.stdout, yaml.CSafeLoader)


def without_new_keys(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_keys(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_keys, now, then))
    return now


@pytest.mark.parametrize("name", EXPECTED)
def test_it_gives_what_it_gave(transcript, name):
    now, then = (
        entry | {"json": json.loads(entry.get("json", "null"))}
        for entry in (transcript[name], EXPECTED[name])
    )
    assert without_new_keys(now, then) == then
