"""Copying a model to a device beside `adb push` and `scp`, and staging it again: python -m bench.staging

adbd and sshd are real, and the model is random bytes. The link is the lab's loopback, far faster than a cable
or a network, so hashing weighs more here than on real devices. Each first copy starts with an empty cache and
no connection. Staging again is what each later attempt does, on the connection that the worker keeps.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from farm.artifacts.resolver import Resolver
from farm.config.settings import Settings
from farm.lab import Lab, tools
from farm.lab.handles import Phone, Server
from farm.model.device import Device
from workers.attempt.host import Host
from workers.staging import Stager
from workers.transports.protocol import connect, never

FILES = 500
AGAIN = 9


@dataclass(frozen=True)
class Round:
    """Seconds."""

    peer: float
    hashing: float
    copying: float
    sending: float
    """The part of `copying` before the device checks what it got."""
    again: float

    @property
    def first(self) -> float:
        return self.hashing + self.copying


def write_noise(path: Path, megabytes: float) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    size = int(megabytes * 10**6)
    with path.open("wb") as file:
        for start in range(0, size, 1 << 20):
            file.write(os.urandom(min(1 << 20, size - start)))
    return path


def _timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _quiet(text: str) -> None:
    pass


def _places(device: Phone | Server) -> tuple[str, Path]:
    """One folder, as the device and as the host name it."""
    if isinstance(device, Phone):
        return "/data/local/tmp/bench", device.data / "local/tmp/bench"
    return str(device.home / "bench"), device.home / "bench"


def _copy_with_peer(device: Phone | Server, model: Path) -> None:
    folder = _places(device)[0]
    if isinstance(device, Phone):
        tool = tools.find("adb")
        argv = [str(tool.path), "-P", str(device.adb_port), "-s", device.serial, "push", str(model), folder]
    else:
        tool = tools.find("ssh")
        ssh, *options, login = ("-P" if word == "-p" else word for word in device.ssh_command())
        argv = [str(tool.path.with_name("scp")), "-r", "-S", ssh, *options, str(model), f"{login}:{folder}"]
    subprocess.run(argv, env=os.environ | tool.env, check=True, capture_output=True)


def _one_round(device: Phone | Server, model: Path) -> Round:
    folder, on_host = _places(device)
    peer = _timed(lambda: _copy_with_peer(device, model))
    subprocess.run(["rm", "-r", on_host], check=True)
    with (
        tempfile.TemporaryDirectory() as home,
        closing(connect(Device(**device.inventory_entry()))) as transport,
    ):
        host = Host(Settings(home=Path(home)))
        stager = Stager(transport, folder, host.cache)
        started = time.perf_counter()
        artifact = Resolver(host.cache, _quiet).model(model.name, base=model.parent, sha256=None)
        hashing = time.perf_counter() - started

        def stage() -> None:
            host.obtain([artifact], _quiet)
            stager.stage([artifact], stop=never, progress=_quiet)

        push, pushes = transport.push, []
        transport.push = lambda files, **options: pushes.append(_timed(lambda: push(files, **options)))
        copying = _timed(stage)
        again = statistics.median(_timed(stage) for _ in range(AGAIN))
    shutil.rmtree(on_host)
    return Round(peer, hashing, copying, sum(pushes), again)


def _report(name: str, peer: str, rounds: list[Round], target: str) -> None:
    def median(field: str) -> float:
        return statistics.median(getattr(each, field) for each in rounds)

    ratios = sorted(each.first / each.peer for each in rounds)
    print(
        f"| first copy of {name} | {median('first'):.2f} s: {median('hashing'):.2f} s before the copy, "
        f"{median('sending'):.2f} s sending, {median('copying') - median('sending'):.2f} s checking "
        f"| `{peer}` {median('peer'):.2f} s "
        f"| {statistics.median(ratios):.2f}× ({ratios[0]:.2f} to {ratios[-1]:.2f}) | {target} |\n"
        f"| staging it again | {median('again') * 1000:.0f} ms | the first copy "
        f"| {median('again') / median('first'):.1%} | ≤ 2% |",
        flush=True,
    )


def main(megabytes: int = 1000, rounds: int = 3) -> None:
    print("| what | farm | beside | ratio | target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, Lab() as lab:
        file, folder = write_noise(Path(scratch, "model.bin"), megabytes), Path(scratch, "model")
        for index in range(FILES):
            write_noise(folder / f"part-{index}.bin", megabytes / FILES)
        os.sync()  # Or the first rounds would share the disk with these files.
        for device, peer in ((lab.add_phone("phone"), "adb push"), (lab.add_server("server"), "scp")):
            measured = [_one_round(device, file) for _ in range(rounds)]
            _report(f"{megabytes:,} MB to a {device.name}", peer, measured, "≤ 1.2×")
            measured = [_one_round(device, folder) for _ in range(rounds)]
            _report(f"{megabytes:,} MB in {FILES} files to a {device.name}", peer, measured, "≤ 2×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
