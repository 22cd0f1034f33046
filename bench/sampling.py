"""What sampling the sensors costs: python -m bench.sampling

Real llama.cpp decodes SmolLM2 on a lab phone without a break. Meanwhile farm's sampler is switched on and off
in short blocks, in random order, so that slow changes of the machine cancel. It also runs several times as
often as it does in farm, which lifts its cost above the noise. The loss of speed is then scaled back to
farm's rate. Two such factors show whether that scaling holds.

The sensors, `dumpsys` and `npu-smi` are simulated, and cheaper than real ones.
"""

import argparse
import os
import random
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import stats

from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
from farm.lab import Lab
from farm.lab.machine import CLOCK_TICKS
from farm.model.device import Device
from farm.model.heat import Reading
from tests.real import ROOT, SMOLLM, llama_build
from workers.devices.connection import Connection
from workers.platforms import sampler
from workers.transports.protocol import never

FACTORS = (10, 30)
BLOCK_SECONDS, SETTLING_SECONDS = 0.8, 0.2
# The cores of the phone, the cores of the host, and the engine's threads.
PLACEMENTS = {
    "the phone has a spare core": ({0, 1}, {0, 1}, 1),
    "the engine uses the phone's every core": ({0}, {1}, 1),
    "the engine uses every core, and the host shares them": ({0, 1}, {0, 1}, 2),
}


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
        f"exec {build.programs}/llama-bench -m {model.path} -p 0 -n 1 -r 1000000 --progress 2>&1 -t"
    )


def _place(pid: int, cores: set[int], phone: set[int]) -> None:
    """The process and all below it. From adbd down, they are the phone's."""
    with suppress(OSError):  # It has just ended.
        cores = phone if Path(f"/proc/{pid}/comm").read_text() == "adbd\n" else cores
        for thread in Path(f"/proc/{pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)
            for child in (thread / "children").read_text().split():
                _place(int(child), cores, phone)


@contextmanager
def _decoding(connection: Connection, script: str) -> Iterator[list[float]]:
    """Gives the time of each token so far."""
    tokens: list[float] = []
    over = threading.Event()

    def follow() -> None:
        for line in connection.transport.lines(script, stop=over.is_set):
            if b"generation run" in line:
                tokens.append(time.time())

    thread = threading.Thread(target=follow)
    thread.start()
    while len(tokens) < 30 and thread.is_alive():
        time.sleep(0.1)
    try:
        yield tokens
    finally:
        over.set()
        thread.join()


def _block(connection: Connection, factor: int) -> tuple[float, float, list[Reading]]:
    trace: list[Reading] = []
    watching = connection.platform.watch((), _pid_file(connection), trace.append) if factor else nullcontext()
    with patch.object(sampler, "PERIOD", sampler.PERIOD / max(factor, 1)), watching:
        time.sleep(SETTLING_SECONDS)
        began = time.time()
        time.sleep(BLOCK_SECONDS)
        ended = time.time()
    time.sleep(SETTLING_SECONDS)
    return began, ended, [each for each in trace if began <= each.at < ended]


def _report_speed(name: str, connection: Connection, script: str, seconds: float) -> None:
    rng, rounds, deadline = random.Random(1), [], time.monotonic() + seconds
    with _decoding(connection, script) as tokens:
        while time.monotonic() < deadline or len(rounds) < 2:
            arms = rng.sample((0, *FACTORS), len(FACTORS) + 1)
            rounds.append({factor: _block(connection, factor) for factor in arms})

    def speed(began: float, ended: float, _: object) -> float:
        return float(np.diff(np.interp((began, ended), tokens, range(len(tokens))))[0]) / (ended - began)

    unsampled = statistics.fmean(speed(*each[0]) for each in rounds)
    for factor in FACTORS:
        samples = [reading for each in rounds for reading in each[factor][2]]
        if not any(reading.engine_peak_bytes for reading in samples):
            raise RuntimeError("the sampler never saw the engine")
        # A sample takes time itself, so the rate that was reached is below the one asked for.
        reached = len(samples) / (len(rounds) * BLOCK_SECONDS) * sampler.PERIOD
        changes = [(speed(*each[factor]) - speed(*each[0])) / unsampled / reached for each in rounds]
        low, high = stats.ttest_1samp(changes, 0).confidence_interval()
        print(
            f"| decode speed while sampled, where {name} "
            f"| {len(rounds)} rounds at {reached:.1f} times the rate "
            f"| {statistics.fmean(changes):+.2%} (95%: {low:+.2%} to {high:+.2%}) | within 1% |",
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


def main(speed_seconds: float = 90, share_seconds: float = 15) -> None:
    cache = Cache(ROOT / ".cache" / "real")
    print("| what | beside | ratio | target |\n|---|---|---|---|")
    with Lab() as lab:
        with closing(Connection(Device(**lab.add_phone("phone").inventory_entry()), cache)) as connection:
            _report_share("a phone", connection, share_seconds)
            script = _stage_llama(connection, cache) if speed_seconds else ""
            os.sync()
            for name, (phone, host, threads) in PLACEMENTS.items() if speed_seconds else ():
                _place(os.getpid(), host, phone)
                _report_speed(name, connection, f"{script} {threads}", speed_seconds)
        with closing(Connection(Device(**lab.add_server("server").inventory_entry()), cache)) as connection:
            _report_share("an Ascend server", connection, share_seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed-seconds", type=float, default=90, help="for each placement")
    parser.add_argument("--share-seconds", type=float, default=15, help="for each device")
    main(**vars(parser.parse_args()))
