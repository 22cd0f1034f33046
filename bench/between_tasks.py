"""Where the time goes between two tasks on a lab phone: python -m bench.between_tasks

It times the commands that farm runs on the phone, from the moment at which the last engine ended.
"""

import os
import statistics
import tempfile
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from farm.api import Farm
from farm.lab import Lab
from tests.jobs import write_job
from workers.transports.shell import ShellTransport

TASKS, ENGINE_SECONDS = 30, 0.7
ENGINE = "starting the next engine, and learning of its end"
# Each is known by some text of its script.
COMMANDS = {
    "logcat -d": "reading logcat",
    "dumpsys battery": "reading the sensors",
    "farm-section": "ending leftovers, emptying the folder and checking the files",
    ">.pid": ENGINE,
}


def timed_commands() -> list[tuple[str, float, float]]:
    commands, run = [], ShellTransport.run

    def timed(transport, script, **options):
        began = time.perf_counter()
        done = run(transport, script, **options)
        name = next((name for text, name in COMMANDS.items() if text in script), "other")
        commands.append((name, began, time.perf_counter()))
        return done

    with tempfile.TemporaryDirectory() as folder, Lab() as lab, patch.object(ShellTransport, "run", timed):
        lab.add_phone("phone")
        inventory = lab.write_inventory(Path(folder, "inventory.yaml"))
        os.environ.update(lab.env, FARM_HOME=folder)
        engine = f"#!/bin/sh\nsleep {ENGINE_SECONDS}\necho 'decode: 50'\n"
        job = write_job(Path(folder), engine=engine, benchmark={"point": list(range(TASKS))})
        with Farm(inventory=inventory) as farm:
            farm.wait(farm.submit(job))
    return commands


def main() -> None:
    commands, spans = timed_commands(), defaultdict(list)
    engines = [each for each in commands if each[0] == ENGINE]
    for (_, _, last_end), (_, next_start, _) in pairwise(engines):
        for name, began, ended in commands:
            if last_end <= began <= next_start:
                spans[name].append((began - last_end, ended - last_end - ENGINE_SECONDS * (name == ENGINE)))
    print("| command | times | from, ms | to, ms |\n|---|--:|--:|--:|")
    for name, found in spans.items():
        began, ended = (statistics.median(each) * 1000 for each in zip(*found, strict=True))
        print(f"| {name} | {len(found)} | {began:.0f} | {ended:.0f} |")


if __name__ == "__main__":
    main()
