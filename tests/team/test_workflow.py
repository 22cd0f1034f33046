"""The shell steps of the manual's GitHub Actions workflow, with real git and a stand-in for gh."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

WORKFLOW, JOB = map(
    yaml.safe_load,
    re.findall(r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text(), re.DOTALL),
)
BUILD = """#!/bin/sh
mkdir -p build/bin
printf '#!/bin/sh\\necho decode: %s\\n' "$(cat speed)" >build/bin/engine
chmod +x build/bin/engine
"""
# Main has got slower since the branch left it.
HISTORY = """
git init -qb main . && git config user.name ci && git config user.email ci@farm.test
chmod +x ci/build.sh && echo 100 >speed && git add . && git commit -qm first
git checkout -qb topic && touch feature && git add . && git commit -qm feature
git checkout -q main && echo 50 >speed && git commit -qam slower
git checkout -q --detach && git merge -q --no-ff -m merge topic && git rev-parse HEAD main
"""


def test_a_pull_request_is_not_blamed_for_a_slowdown_on_main(served, workbench):
    repo, tools = workbench.folder / "repo", workbench.folder / "tools"
    scripted = {
        "kind": "command",
        "run": ["engine"],
        "metrics": {"decode_tps": {"pattern": r"decode: (\S+)"}},
    }
    job = {
        "engines": {name: each | scripted for name, each in JOB["engines"].items()},
        "baseline": JOB["baseline"],
    }
    job |= {"models": {"tiny": "build.sh"}, "benchmark": {}, "thermal": {"settle": "1s"}}
    for path, text in {
        repo / "ci/speed.yaml": yaml.safe_dump(job),
        repo / "ci/build.sh": BUILD,
        tools / "gh": '#!/bin/sh\ncp "$5" posted\n',
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (tools / "gh").chmod(0o755)
    merge, main = subprocess.check_output(["sh", "-ec", HISTORY], cwd=repo, text=True).split()
    scheduler, handed_on = workbench.start("scheduler"), tools / "env"
    env = (
        os.environ
        | served.env(served.token("ci"))
        | {"PR": "7", "GITHUB_ENV": str(handed_on), "GITHUB_STEP_SUMMARY": os.devnull}
    )
    env["PATH"] = f"{tools}:{Path(sys.executable).parent}:{env['PATH']}"
    for step in WORKFLOW["jobs"]["compare"]["steps"]:
        if "run" in step:
            subprocess.run(
                ["bash", "-ec", step["run"]], cwd=repo, env=env, check=True, stdin=subprocess.DEVNULL
            )
            env |= dict(line.split("=") for line in handed_on.read_text().split())
    scheduler.terminate()
    posted = (repo / "posted").read_text()
    assert f"({served.url}runs/r1) compares the merge commit {merge} with its first parent {main}" in posted
    assert "no change" in posted
    assert [each.id for each in workbench.farm.runs(labels={"pr": 7, "commit": main})] == ["r1"]
