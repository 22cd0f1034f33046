"""The time to 40 clean results on the lab's thermal model: farm's gate, beside the best fixed sleep.

All of it is simulated heat. The shortest fixed sleep is found with hindsight, by a bare adb loop that starts
afresh until all its results are clean. `bench.cooling_model` tries many more phones, without adb.
"""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from bench.cooling_model import RESULTS, TESTING_SEED, random_phones, shortest_sleep
from farm.lab import Lab
from farm.lab.profiles import FLAGSHIP, Profile
from tests.jobs import FARM, write_job

# A second for each 32 tokens; it prints its speed in percent. Caps only deepen, so the last is the lowest.
ENGINE = """#!/bin/sh
sleep $(($1 / 32))
read -r share </lab/speed
echo "decode: ${share}e2"
"""
RUN = ["timed-engine", "{decode_tokens}", "{model}", "{point}"]
CLEAN = 90
SWEEP = [1, 2, 3, 4, 5]
UNSEEN = next(random_phones(TESTING_SEED))[0]
CASES = {
    "flagship, 1 to 5 s": (FLAGSHIP, SWEEP),
    "flagship, all 3 s": (FLAGSHIP, [3]),
    "a phone not used in tuning, 1 to 5 s": (UNSEEN, SWEEP),
}


def with_fixed_sleep(phone, lengths: list[int], pause: float) -> float | None:
    """None as soon as a result is not clean."""
    began = time.perf_counter()
    for index, seconds in enumerate(lengths):
        time.sleep(pause if index else 0)
        if float(phone.shell(f"/data/local/tmp/engine {32 * seconds}").split()[1]) < CLEAN:
            return None
    return time.perf_counter() - began


def with_best_sleep(phone, physics, lengths: list[int]) -> tuple[float, float]:
    """The time and the sleep. The lab runs a little warmer than its bare model, so that may need more."""
    program = phone.data / "local/tmp/engine"
    program.write_text(ENGINE)
    program.chmod(0o755)
    pause = shortest_sleep(physics, lengths)
    while (took := with_fixed_sleep(phone, lengths, pause)) is None:
        if (pause := round(pause + 0.1, 1)) > 20:
            raise RuntimeError("no sleep gives clean results on this phone")
        time.sleep(5 * physics.body_cooling_seconds)
    return took, pause


def with_farm(root: Path, env: dict[str, str], device: str, sweep: list[int]) -> tuple[float, list[dict]]:
    benchmark = {"point": list(range(RESULTS // len(sweep))), "decode_tokens": [32 * each for each in sweep]}
    # The settling time is scaled like the model's clock.
    job = write_job(root, engine=ENGINE, benchmark=benchmark, thermal={"settle": "1s"})
    text = yaml.safe_load(job.read_text())
    text["engine"]["run"] = RUN
    job.write_text(yaml.safe_dump(text, sort_keys=False))
    env = os.environ | env | {"FARM_HOME": str(root)}
    began = time.perf_counter()
    subprocess.run([*FARM, "submit", job, "--device", device], env=env, capture_output=True, check=False)
    took = time.perf_counter() - began
    return took, json.loads(subprocess.check_output([*FARM, "results", "--json"], env=env))["results"]


def race(lab: Lab, folder: Path, env: dict[str, str], number: int, physics, sweep: list[int]) -> str:
    """The loop takes the tasks in the order in which farm plans them."""
    lengths = sweep * (RESULTS // len(sweep))
    with ThreadPoolExecutor(1) as beside:
        fixed = beside.submit(with_best_sleep, lab.devices[f"fixed{number}"], physics, lengths)
        took, results = with_farm(folder / str(number), env, f"gated{number}", sweep)
    slept, pause = fixed.result()
    if (ran := [each["params"]["decode_tokens"] // 32 for each in results]) != lengths:
        raise RuntimeError(f"farm ran the tasks in another order: {ran}")
    # Judged by the speed that the lab allowed, not by farm's own verdict alone.
    good = sum(each["verdict"] == "ok" and each["metrics"]["decode_tps"]["mean"] >= CLEAN for each in results)
    retried = sum(each["attempts"] - 1 for each in results)
    return (
        f"{took:.0f} s, {good} clean, {retried} retried "
        f"| {slept:.0f} s with sleeps of {pause} s | {took / slept:.2f}×"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Lab() as lab, ThreadPoolExecutor() as pool:
        for number, (physics, _) in enumerate(CASES.values()):
            for side in ("gated", "fixed"):
                lab.add_phone(f"{side}{number}", Profile(physics))
        env = lab.env | {"FARM_INVENTORY": str(lab.write_inventory(Path(folder, "inventory.yaml")))}
        races = []
        for number, case in enumerate(CASES.values()):
            races.append(pool.submit(race, lab, Path(folder), env, number, *case))
            time.sleep(3)  # Or they would share the cores just as each starts.
        print("| phone and tasks | farm | the best fixed sleep | ratio |\n|---|---|---|---|")
        for name, each in zip(CASES, races, strict=True):
            print(f"| {name} | {each.result()} |")


if __name__ == "__main__":
    main()
