"""How long `farm --help` and `farm runs` take, beside a bare interpreter and the libraries alone."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.jobs import write_job

ROUNDS = 30
FARM = str(Path(sys.executable).with_name("farm"))
# The least that a command on these libraries does, with none of farm and no time spent on garbage.
LIBRARIES = """
import gc
gc.disable()
import pydantic, sqlalchemy, typer
pydantic.create_model("Run", id=(int, pydantic.Field(1)))()
sqlalchemy.create_engine("sqlite://").connect().execute(sqlalchemy.select(1))
gc.freeze()
"""
COMMANDS = {
    "python -c pass": ([sys.executable, "-c", "pass"], None),
    "libraries alone": ([sys.executable, "-c", LIBRARIES], None),
    "farm --help": ([FARM, "--help"], 10),
    "farm runs": ([FARM, "runs"], 20),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"FARM_HOME": folder, "FARM_INVENTORY": f"{folder}/inventory.yaml"}
        Path(env["FARM_INVENTORY"]).write_text(
            f"devices: {{here: {{transport: local, folder: {folder}/here}}}}"
        )
        subprocess.run([FARM, "submit", write_job(Path(folder))], env=env, check=True, capture_output=True)
        seconds = {name: [] for name in COMMANDS}
        for _ in range(ROUNDS):
            for name, (command, _) in COMMANDS.items():
                began = time.perf_counter()
                subprocess.run(command, env=env, check=True, capture_output=True)
                seconds[name].append(time.perf_counter() - began)
    bare = statistics.median(seconds["python -c pass"])
    for name, (_, target) in COMMANDS.items():
        median = statistics.median(seconds[name])
        aim = f" (target ≤ {target}×)" if target else ""
        print(f"{name:15} {median * 1000:5.0f} ms  {median / bare:.1f}×{aim}")


if __name__ == "__main__":
    main()
