"""What the commands and the routes give for a fixed store: python -m tests.golden.transcript

It prints YAML. It knows farm only by its command line and its addresses, so that it outlasts any other name.
"""

import io
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path

import httpx
import yaml

from farm.cli import main

HERE = Path(__file__).resolve().parent
WITH_JSON = [
    *("runs", "results r1", "results r2", "results r3", "results --all --group-by model"),
    *(
        "results --kind correctness",
        "results --name nightly --verdict failed",
        "results r1 --param prompt=512",
    ),
    *("show t1", "show t3", "show t5", "compare r3", "compare r4 r5", "compare r5 r6"),
    *("matrix r1 r2 r6", "history nightly", "alerts", "queue", "status"),
    *("submit llama.yaml --dry-run", "submit others.yaml --dry-run"),
]
COMMANDS = [
    *(command + form for command in WITH_JSON for form in ("", " --json")),
    *(f"results r3 --format {form}" for form in ("csv", "markdown", "junit")),
    *("compare r3 --format markdown", "compare r3 --fail-on regression", "matrix r1 r2 --format markdown"),
    *("logs t1", "logs t5", "repro t1", "show t999", "results r1 --verdict bad"),
    *(f"submit {path.name}" for path in sorted((HERE / "files").glob("misspelt-*"))),
    "submit overruled.yaml --dry-run",
    *(f"recheck r{run}" for run in range(1, 7)),
    *("cancel r7", "import log.txt --soc SM8750", "results last --format markdown"),
]
PAGES = ("runs", "runs/r1", "runs/r3", "tasks/t1", "tasks/t3", "attempts/a5", "trends", "runs/r99")
ROUTES = [*(f"/{page}" for page in PAGES), *(f"/api/{page}" for page in PAGES), "/api/attempts/a3/log"]


def farm(command: str) -> tuple[int, str, str]:
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    sys.argv, status = ["farm", *shlex.split(command)], 0
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        try:
            main()
        except SystemExit as ending:
            status = ending.code or 0
    out, err = (stream.buffer.getvalue().decode().replace(str(Path.cwd()), "HERE") for stream in streams)
    return status, re.sub(r"\S*/adb ", "adb ", out), err


def options(*command: str) -> dict[str, bool]:
    """Every command and option that the help names."""
    text = farm(" ".join([*command, "--help"]))[1]
    usage, _, inner = text.partition("\nCommands:")
    found = {" ".join([*command, each]): True for each in re.findall(r"^  (?:-\w, )?(--[\w-]+)", usage, re.M)}
    for name in re.findall(r"^  ([a-z][\w-]*)", inner, re.M):
        found |= options(*command, name)
    return found


def routes() -> dict[str, dict]:
    command = [sys.executable, "-m", "farm", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address = next(line for line in server.stdout if line.startswith("Open ")).split()[1]
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                return {f"GET {route}": _page(client.get(route)) for route in ROUTES}
        finally:
            server.terminate()


def _page(response: httpx.Response) -> dict:
    kind, text = response.headers["content-type"], response.text
    if "json" in kind:
        return {"status": response.status_code, "json": text}
    if "html" in kind:
        links = " ".join(dict.fromkeys(re.findall(r'href="([^"]*)"', text)))
        text = " ".join(re.sub(r"<[^>]*>", " ", text).split()) + f"\n{links}"
    return {"status": response.status_code, "text": text}


def transcript(folder: Path) -> dict[str, dict]:
    os.chdir(shutil.copytree(HERE / "files", folder.resolve() / "files"))
    os.environ.update(FARM_HOME=str(Path.cwd()), FARM_CONFIG=os.devnull)
    with closing(sqlite3.connect("farm.db")) as store:
        store.executescript((HERE / "store.sql").read_text())
    found = {"options": {"json": json.dumps(options())}, **routes()}
    for command in COMMANDS:
        status, out, err = farm(command)
        shown = {"json": json.dumps(json.loads(out))} if "--json" in command else {"text": out}
        found[f"farm {command}"] = {"status": status, **shown, "stderr": err}
    return found


def _as_block(dumper: yaml.Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


if __name__ == "__main__":
    yaml.add_representer(str, _as_block)
    with tempfile.TemporaryDirectory() as scratch:
        print(yaml.dump(transcript(Path(scratch)), sort_keys=False, allow_unicode=True, width=10**6), end="")
