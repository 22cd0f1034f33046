"""The time to 40 clean results on the lab's `flagship` thermal model: farm's gate, beside fixed sleeps.

All of it is simulated heat. The shortest fixed sleep is found with hindsight on the model, and then run as
a bare adb loop. The model heats 25 times as fast as a phone, so other farms' 180 s is also given scaled.
"""

import itertools
import os
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.lab import Lab
from farm.lab.profiles import FLAGSHIP
from farm.lab.thermal import Thermal
from tests.jobs import FARM, write_job

RESULTS = 40
OTHER_FARMS = 180
HEATING_SCALE = 25
WORKLOADS = {
    "a sweep of 1 to 5 s": random.Random(1).sample([1, 2, 3, 4, 5] * 8, RESULTS),
    "all of 3 s": [3] * RESULTS,
}
# The point is SECONDS.NUMBER. Caps only deepen under load, so the last one is the lowest.
ENGINE = """#!/bin/sh
sleep ${3%.*}
read -r share </lab/speed
echo "decode: $share"
"""


def shortest_sleep(loads: list[int]) -> float:
    def is_clean(pause: float) -> bool:
        thermal = Thermal(FLAGSHIP)
        for seconds in loads:
            for _ in range(seconds * 10):
                thermal.advance(0.1, 1, True)
            if thermal.cap < 0.9:
                return False
            for _ in range(round(pause * 10)):
                thermal.advance(0.1, 0, False)
        return True

    return next(tenths / 10 for tenths in itertools.count() if is_clean(tenths / 10))


def with_fixed_sleep(phone, loads: list[int], pause: float) -> tuple[float, int]:
    program = phone.data / "local/tmp/engine"
    program.write_text(ENGINE)
    program.chmod(0o755)
    began, clean = time.perf_counter(), 0
    for index, seconds in enumerate(loads):
        time.sleep(pause if index else 0)
        clean += float(phone.shell(f"/data/local/tmp/engine - - {seconds}").split()[1]) >= 0.9
    return time.perf_counter() - began, clean


def with_farm(root: Path, env: dict[str, str], device: str, loads: list[int]) -> tuple[float, str]:
    points = [f"{seconds}.n{index}" for index, seconds in enumerate(loads)]
    # The settling time is scaled like the model's clock.
    job = write_job(root, engine=ENGINE, benchmark={"point": points}, thermal={"settle": "1s"})
    began = time.perf_counter()
    command = [*FARM, "submit", job, "--device", device]
    done = subprocess.run(
        command, env=os.environ | env | {"FARM_HOME": str(root)}, capture_output=True, text=True
    )
    took, retried = time.perf_counter() - began, done.stderr.count("throttled:")
    return took, f"{done.stderr.count('  ok: ')} clean, {retried} retried"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Lab() as lab, ThreadPoolExecutor() as pool:
        phones = [
            [lab.add_phone(f"{side}{i}", "flagship") for side in ("gated", "fixed")]
            for i in range(len(WORKLOADS))
        ]
        env = lab.env | {"FARM_INVENTORY": str(lab.write_inventory(Path(folder, "inventory.yaml")))}
        races = [
            (
                pool.submit(with_farm, Path(folder, gated.name), env, gated.name, loads),
                pool.submit(with_fixed_sleep, fixed, loads, shortest_sleep(loads)),
            )
            for loads, (gated, fixed) in zip(WORKLOADS.values(), phones, strict=True)
        ]
        for (name, loads), (gated, fixed) in zip(WORKLOADS.items(), races, strict=True):
            (took, told), (slept, clean) = gated.result(), fixed.result()
            print(f"{name}: farm {took:.0f} s ({told})")
            best = shortest_sleep(loads)
            print(f"  sleeping {best} s: {slept:.0f} s ({clean} clean), farm takes {took / slept:.2f}×")
            for pause in (OTHER_FARMS / HEATING_SCALE, OTHER_FARMS):
                total = sum(loads) + pause * (RESULTS - 1)
                print(f"  sleeping {pause:g} s: {total:.0f} s (computed), farm takes {took / total:.2f}×")


if __name__ == "__main__":
    main()
