"""What sampling the sensors costs: python -m bench.sampling

Real llama.cpp decodes SmolLM2 on a lab phone, sampled and unsampled in turn. The sensors, `dumpsys` and
`npu-smi` are simulated, and cheaper than real ones. The worker and the adb server share the phone's cores.
"""

import argparse
import json
import math
import os
import statistics
import time
from contextlib import closing, nullcontext

from scipy import stats

from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
from farm.lab import Lab
from farm.lab.machine import CLOCK_TICKS
from farm.model.device import Device
from farm.model.heat import Reading
from tests.real import ROOT, SMOLLM, llama_build
from workers.devices.connection import Connection
from workers.transports.protocol import never

TOKENS = 64


def _pid_file(connection: Connection) -> str:
    return f"{connection.facts().folder}/.pid"


def _stage_llama(connection: Connection, cache: Cache) -> str:
    """The script that runs it, less the number of threads."""
    resolver = Resolver(cache, print)
    tool = llama_build(resolver, 9222)
    weights = resolver.quantize(resolver.model(SMOLLM, base=ROOT, sha256=None), "q8_0", tool=tool)
    stager = connection.stager(connection.facts().folder)
    build, model = stager.stage([tool, weights], stop=never, progress=lambda text: None)
    return (
        f"echo $$ >{_pid_file(connection)}; export LD_LIBRARY_PATH={':'.join(build.libraries)}\n"
        f"exec {build.programs}/llama-bench -m {model.path} -p 0 -n {TOKENS} -r 1 -o json -t"
    )


def _log_ratios(connection: Connection, script: str, seconds: float) -> list[float]:
    """Of sampled to unsampled speed, a pair each. The order alternates, so that drift cancels."""
    pid_file = _pid_file(connection)
    trace: list[Reading] = []

    def speed(sampled: bool) -> float:
        with connection.platform.watch((), pid_file, trace.append) if sampled else nullcontext():
            done = connection.transport.run(script, timeout=600)
        time.sleep(0.1)  # The sampler ends by itself, and must not reach into the next run.
        return float(json.loads(done.stdout)[0]["avg_ts"])

    speed(False)
    ratios: list[float] = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or len(ratios) < 2:
        speeds = {arm: speed(arm) for arm in ((True, False), (False, True))[len(ratios) % 2]}
        ratios.append(math.log(speeds[True] / speeds[False]))
    if not any(reading.engine_peak_bytes for reading in trace):
        raise RuntimeError("the sampler never saw the engine")
    return ratios


def _report_speed(threads: int, ratios: list[float]) -> None:
    low, high = stats.ttest_1samp(ratios, 0).confidence_interval()
    print(
        f"| decode speed while sampled, on {threads} of {os.cpu_count()} cores "
        f"| unsampled, {len(ratios)} pairs | {math.expm1(statistics.mean(ratios)):+.1%} "
        f"(95%: {math.expm1(low):+.1%} to {math.expm1(high):+.1%}) | within 1% |",
        flush=True,
    )


def _cpu_seconds(connection: Connection) -> dict[str, float]:
    """Of each process on the device, with the children that it has waited for."""
    lines = connection.transport.run("cat /proc/[0-9]*/stat").stdout.decode().splitlines()
    return {
        line.split()[0]: sum(map(int, line.rpartition(") ")[2].split()[11:15])) / CLOCK_TICKS
        for line in lines
    }


def _report_share(name: str, connection: Connection, seconds: float) -> None:
    """The device does nothing else meanwhile, so all its CPU time counts, adbd's or sshd's too."""
    pid_file, slots = _pid_file(connection), connection.facts().slots[:1]
    trace: list[Reading] = []
    # A sleeper stands in for the engine whose memory is read.
    sleeper = connection.transport.lines(f"echo $$ >{pid_file}; echo; exec sleep 9999", stop=never)
    with closing(sleeper), connection.platform.watch(slots, pid_file, trace.append):
        next(sleeper)
        time.sleep(4)
        before, worker = _cpu_seconds(connection), time.process_time()
        trace.clear()
        time.sleep(seconds)
        worker, samples, after = time.process_time() - worker, len(trace), _cpu_seconds(connection)
    device = sum(after[pid] - before[pid] for pid in before.keys() & after.keys())
    print(
        f"| the sampler on {name}, {samples} samples in {seconds:.0f} s | one core "
        f"| {device / seconds:.2%}, and {worker / seconds:.2%} in the worker | under 1% |",
        flush=True,
    )


def main(speed_seconds: float = 45, share_seconds: float = 15) -> None:
    cache = Cache(ROOT / ".cache" / "real")
    print("| what | beside | ratio | target |\n|---|---|---|---|")
    with Lab() as lab:
        with closing(Connection(Device(**lab.add_phone("phone").inventory_entry()), cache)) as connection:
            _report_share("a phone", connection, share_seconds)
            script = _stage_llama(connection, cache) if speed_seconds else ""
            os.sync()
            for threads in (1, 2) if speed_seconds else ():
                _report_speed(threads, _log_ratios(connection, f"{script} {threads}", speed_seconds))
        with closing(Connection(Device(**lab.add_server("server").inventory_entry()), cache)) as connection:
            _report_share("an Ascend server", connection, share_seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed-seconds", type=float, default=45, help="for each number of threads")
    parser.add_argument("--share-seconds", type=float, default=15, help="for each device")
    main(**vars(parser.parse_args()))
