"""Which operators triage names when one kernel of the lab's accelerator is broken, and how long that takes.

python -m bench.operators [PATTERN]...     such as "healthy*" or "MUL_MAT *"; the default is all
"""

import fnmatch
import os
import sys
import tempfile
from pathlib import Path

from bench.damage import Bench
from farm.api import Farm, Result
from farm.lab import Lab, accelerator_build
from farm.report.task import task_detail
from tests.correctness.jobs import run_job

FAULTS = (
    ("MUL_MAT", "any", 1, "halve"),
    ("MUL_MAT", "q4_0", 5, "halve"),
    ("MUL_MAT", "q8_0", 1, "halve"),
    ("MUL_MAT", "q4_0", 100, "nan"),
    ("RMS_NORM", "any", 1, "halve"),
    ("RMS_NORM", "any", 32, "halve"),
    ("ROPE", "any", 1, "halve"),
    ("ROPE", "any", 1, "crash"),
    ("ADD", "any", 1, "nan"),
    ("ADD", "any", 64, "crash"),
    ("MUL", "any", 1, "halve"),
    ("SWIGLU", "any", 1, "nan"),
    ("SWIGLU", "any", 16, "halve"),
    ("FLASH_ATTN_EXT", "any", 1, "halve"),
    ("GET_ROWS", "any", 1, "nan"),
    ("MUL", "any", 128, "hang"),
)
HEALTHY_TRIES = 10


def row(name: str, result: Result, inventory: Path) -> str:
    with Farm(inventory=inventory) as farm, farm.database.read() as tx:
        evidence = task_detail(tx, result.task).attempts[-1].evidence
    steps = evidence.operator_steps if evidence else ()
    seconds = f"{steps[-1].started + steps[-1].seconds - steps[0].started:.0f} s" if steps else ""
    said = " ".join(each.message for each in result.findings if each.code.startswith("operator"))
    return f"| {name} | {result.verdict} | {seconds} | {said} |"


def main(patterns: list[str]) -> None:
    bench = Bench()
    job = {
        "engine": {"kind": "llama.cpp", "from": accelerator_build.build()},
        "models": {"m": bench.file("q4_0")},
        "correctness": {"reference": bench.file("f16"), "backend": "RPC0", "threads": 1},
    }
    faults = {f"healthy {at + 1}": None for at in range(HEALTHY_TRIES)}
    faults |= {" ".join(map(str, fault)): fault for fault in FAULTS}
    print("| operator, type, from rows, effect | verdict | operator tests | findings |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as folder, Lab() as lab:
        accelerator = lab.add_accelerator(lab.add_phone("phone"))
        lab.write_inventory(inventory := Path(folder, "inventory.yaml"))
        os.environ.update({"FARM_HOME": f"{folder}/home", **lab.env})
        for name in dict.fromkeys(name for pattern in patterns for name in fnmatch.filter(faults, pattern)):
            accelerator.mend()
            if fault := faults[name]:
                operator, weights, rows, effect = fault
                accelerator.break_kernel(operator, weights=weights, from_rows=rows, effect=effect)
            print(row(name, run_job(Path(folder), job, inventory)[0]["m"], inventory), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["*"])
