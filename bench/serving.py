"""farm's serving figures beside llama-bench's and AIPerf's, on the real llama-server.

python -m bench.serving [llama-bench|aiperf]...

AIPerf is not among farm's dependencies. Install it apart, and put `aiperf` on the PATH.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import fmean, stdev

import httpx

from bench.damage import Bench
from farm.api import Farm
from farm.lab import Lab
from farm.report.task import task_detail
from tests.real import llama_build

ROUNDS = 3
PROMPT, DECODE, REQUESTS = 64, 32, 16


def run(folder: Path, job: dict, inventory: Path) -> list:
    (folder / "job.yaml").write_text(json.dumps({"thermal": {"settle": "1s"}, **job}, default=str))
    with Farm(inventory=inventory) as farm:
        return list(farm.results(farm.wait(farm.submit(folder / "job.yaml")).id))


def show(figures: dict) -> None:
    for name, (ours, theirs) in figures.items():
        sides = " | ".join(f"{fmean(each):.1f} ± {stdev(each):.1f}" for each in (ours, theirs))
        print(f"| {name} | {sides} | {fmean(ours) / fmean(theirs) - 1:+.1%} |", flush=True)


def beside_llama_bench(folder: Path, job: dict) -> None:
    """llama-bench decodes after as many tokens as the server does."""
    figures = defaultdict(lambda: ([], []))
    # The two programs have different defaults for flash attention.
    lengths = {"prompt_tokens": PROMPT, "decode_tokens": DECODE, "threads": 1, "flash_attention": True}
    job = job | {"serving": lengths | {"requests": 4}, "benchmark": lengths | {"repeats": 4, "depth": PROMPT}}
    for place in ("phone", "server"):
        with Lab() as lab:
            lab.add_phone(place, "no_sensors") if place == "phone" else lab.add_server(place, npus=1)
            os.environ.update(lab.env)
            inventory = lab.write_inventory(folder / f"{place}.yaml")
            for _ in range(ROUNDS):
                by_kind = {each.kind: each for each in run(folder, job, inventory)}
                served, benched = by_kind["serving"], by_kind["benchmark"]
                for name, ours, theirs in (
                    ("time to first token, ms", served.value("ttft_ms"), benched.value("ttft_ms")),
                    ("time for each token, ms", served.value("tpot_ms"), 1000 / benched.value("decode_tps")),
                ):
                    figures[f"{place}: {name}"][0].append(ours)
                    figures[f"{place}: {name}"][1].append(theirs)
    show(figures)


def beside_aiperf(folder: Path, job: dict, tokenizer: Path) -> None:
    """AIPerf gets a server that is started by the very command that farm used."""
    figures = defaultdict(lambda: ([], []))
    point = {
        "prompt_tokens": PROMPT,
        "decode_tokens": DECODE,
        "concurrency": 4,
        "requests": REQUESTS,
        "threads": 1,
    }
    (inventory := folder / "here.yaml").write_text(
        f"devices: {{here: {{transport: local, folder: {folder}/here}}}}"
    )
    names = {
        "ttft_ms": "time_to_first_token",
        "tpot_ms": "inter_token_latency",
        "output_tps": "output_token_throughput",
    }
    for _ in range(ROUNDS):
        (result,) = run(folder, job | {"serving": point}, inventory)
        with Farm(inventory=inventory) as farm, farm.database.read() as tx:
            step = task_detail(tx, result.task).attempts[-1].evidence.steps[0].step
        theirs = aiperf(folder, step, tokenizer)
        for ours, name in names.items():
            figures[ours][0].append(result.value(ours))
            figures[ours][1].append(theirs[name]["avg"])
    show(figures)


def aiperf(folder: Path, step, tokenizer: Path) -> dict:
    url = f"http://127.0.0.1:{step.listener.port}"
    flags = f"""--model m --url {url} --endpoint-type completions --streaming --concurrency 4
        --request-count {REQUESTS} --isl {PROMPT} --osl {DECODE} --num-dataset-entries {2 * REQUESTS}
        --extra-inputs ignore_eos:true --extra-inputs temperature:0 --use-server-token-count
        --warmup-request-count 1 --workers-max 1 --no-gpu-telemetry --no-server-metrics --ui-type none"""
    with subprocess.Popen(step.argv, env=os.environ | step.env, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_ready(url):
                time.sleep(0.2)
            places = ["--tokenizer", tokenizer, "--artifact-dir", folder / "aiperf"]
            subprocess.run(["aiperf", "profile", *shlex.split(flags), *places], check=True, stdout=sys.stderr)
        finally:
            server.terminate()
    return json.loads((folder / "aiperf" / "profile_export_aiperf.json").read_text())


def is_ready(url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


def main(peers: list[str]) -> None:
    bench = Bench()
    path = bench.resolver.cache.path
    build = path(llama_build(bench.resolver, 9222, ["llama-bench", "llama-server"])) / "bin"
    job = {"engine": {"kind": "llama.cpp", "from": build}, "models": {"m": bench.file("q8_0")}}
    print("| figure | farm | its peer | difference |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FARM_HOME"] = f"{folder}/home"
        if "llama-bench" in peers:
            beside_llama_bench(Path(folder), job)
        if "aiperf" in peers:
            beside_aiperf(Path(folder), job, path(bench.hub))


if __name__ == "__main__":
    main(sys.argv[1:] or ["llama-bench", "aiperf"])
