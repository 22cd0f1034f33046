"""Builds and commits of a scripted engine, and a job for them."""

import os
import subprocess
from pathlib import Path

import yaml

# It notes each start. Asked a question, it answers; otherwise it gives its speed for that many threads.
ENGINE = """#!/bin/sh
echo "{name} $1" >>"$BOOK"
case $1 in
ask) echo '{answer}' ;;
1) echo "decode: {one_thread}" ;;
*) echo "decode: {speed}" ;;
esac
"""
RIGHT, WRONG = "The capital is Paris.", "The capital is Lyon."


def engine(name, speed=100, *, one_thread=None, answer=RIGHT) -> str:
    return ENGINE.format(name=name, speed=speed, one_thread=one_thread or speed, answer=answer)


def write_builds(folder: Path, count: int, script) -> None:
    """`script` gives the program of each index."""
    for at in range(count):
        program = folder / "builds" / f"b{at}" / "engine"
        program.parent.mkdir(parents=True)
        program.write_text(script(at))
        program.chmod(0o755)


def write_job(folder: Path, *, book=None, source="unused", **sections) -> Path:
    (folder / "model.bin").write_text("weights")
    job = {
        "name": "nightly",
        "engine": {
            "kind": "command",
            "from": source,
            "run": ["engine", "{threads}"],
            "generate": ["engine", "ask", "{prompt}"],
            "metrics": {"decode_tps": {"pattern": r"decode: (\S+)"}},
            "env": {"BOOK": book or str(folder / "book")},
        },
        "models": {"tiny": "model.bin"},
        **(sections or {"benchmark": {"threads": 4}}),
    }
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
    return folder / "job.yaml"


ASKING = {"correctness": {"prompts": [{"text": "What is the capital of France?", "contains": "Paris"}]}}


class Repository:
    """Its build script copies `engine.sh`, and fails where that holds a syntax error."""

    BUILD = 'echo $FARM_COMMIT >>"$BUILT"; sh -n engine.sh && mkdir out && install engine.sh out/engine\n'

    def __init__(self, folder: Path) -> None:
        self.folder, self.commits = folder, []
        folder.mkdir()
        self.git("init", "-q")
        (folder / "build.sh").write_text(f"#!/bin/sh\n{self.BUILD}")
        (folder / "build.sh").chmod(0o755)

    def git(self, *arguments) -> str:
        who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(["git", *who, *arguments], cwd=self.folder, env=env, text=True).strip()

    def commit(self, script: str, subject="") -> str:
        (self.folder / "engine.sh").write_text(script)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject or f"Change {len(self.commits)}")
        self.commits.append(self.git("rev-parse", "HEAD"))
        return self.commits[-1]

    @property
    def options(self) -> list[str]:
        return ["--repo", str(self.folder), "--build", "./build.sh", "--from", "out"]
