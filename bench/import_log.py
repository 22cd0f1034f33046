"""CPU time and peak memory of `farm import`, against the first release: python -m bench.import_log

The logs are composed. `verbose` has a result every 30 kB, as llama.cpp with its load log does; `rows` is
nothing but results, one every 110 bytes; `one-run` is a single run with endless output; `one-row` shows what
starting farm and making a store cost. The release comes from this repository's history.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median

RELEASE = "3936fdc"
_ROOT = Path(__file__).parent.parent

_TIMINGS = (
    "llama_context: graph splits = 2\n"
    "llama_perf_context_print: prompt eval time = 320.00 ms / 32 tokens (10.00 ms per token, "
    "100.00 tokens per second)\n"
    "llama_perf_context_print: eval time = 1550.00 ms / 31 runs (50.00 ms per token, "
    "20.00 tokens per second)\n"
)


def _layers(first: int) -> str:
    return "".join(
        f"load_tensors: layer {first + n} assigned to device CANN0, is_swa = 0\n" for n in range(500)
    )


def _verbose(index: int) -> str:
    return f"\n# model-{index}B\n\n{_layers(0)}{_TIMINGS}"


def _row(index: int) -> str:
    header = "| model | modelSize | backend | threads | precision | llm_demo | speed(tok/s) |\n"
    row = f"| model-{index // 16} | 900.00 MiB | CPU | 4 | Low | prompt={16 + index % 16}<br>decode=128 |"
    return header * (index % 16 == 0) + f"{row} 200.00 ± 1.00<br>30.{index % 100:02} ± 0.50 |\n"


SHAPES: dict[str, Callable[[int], str]] = {
    "verbose": _verbose,
    "one-run": lambda index: _layers(index * 500),
    "rows": _row,
    "one-row": _row,
}


def write_log(path: Path, shape: str, size: int) -> None:
    with path.open("wb") as file:
        for index in count():
            if file.tell() >= size:
                break
            file.write(SHAPES[shape](index).encode())
        if shape == "one-run":
            file.write(_TIMINGS.encode())


def extract_release(folder: Path) -> None:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=_ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    # Its own entry points must hide those of the installed farm, which name modules that it lacks.
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    info = folder / "farm-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: farm\nVersion: 0\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(
                f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), sep="\n", file=file
            )


@dataclass(frozen=True)
class Cost:
    results: int
    seconds: float
    peak_mib: float


def measure(tree: Path, log: Path) -> Cost:
    """Imports the log into a new store, with the farm whose source is in `tree`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("FARM_")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [sys.executable, "-m", "farm", "import", str(log), "--json"],
            cwd=tree,
            env=env | {"FARM_HOME": home},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as child,
    ):
        results = sum(b'"task"' in line for line in child.stdout or ())
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"farm import in {tree} ended with {os.waitstatus_to_exitcode(status)} on {log.name}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(results, usage.ru_utime + usage.ru_stime, peak)


def compare(release: Path, log: Path, rounds: int) -> str:
    """The two take turns to go first, so that a drift in the machine's speed favours neither."""
    costs: dict[Path, list[Cost]] = {release: [], _ROOT: []}
    for number in range(rounds):
        for tree in (_ROOT, release) if number % 2 else (release, _ROOT):
            costs[tree].append(measure(tree, log))
    old, new = costs[release], costs[_ROOT]
    if old[0].results != new[0].results:
        sys.exit(f"{log.name} gave {old[0].results} results in the release, and gives {new[0].results} now")
    ratios = [before.seconds / after.seconds for before, after in zip(old, new, strict=True)]
    cells = [
        f"{new[0].results:,}",
        *(f"{median(cost.seconds for cost in side):.1f}" for side in (old, new)),
        f"{median(ratios):.1f}× ({min(ratios):.1f} to {max(ratios):.1f})",
        *(f"{max(cost.peak_mib for cost in side):.0f}" for side in (old, new)),
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for shape, default in (("verbose", 100), ("rows", 1), ("one-run", 0)):
        words = "0 leaves it out (default: %(default)s)"
        parser.add_argument(f"--{shape}", dest=shape, type=float, default=default, metavar="MB", help=words)
    parser.add_argument("--rounds", type=int, default=3)
    chosen = vars(parser.parse_args())
    sizes = {shape: round(chosen[shape] * 10**6) if shape in chosen else 1 for shape in SHAPES}
    print("| log | MB | results | release, CPU s | now, CPU s | times faster | release, MiB | now, MiB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        release, log = Path(folder, "release"), Path(folder, "run.log")
        release.mkdir()
        extract_release(release)
        write_log(log, "one-row", 1)
        for tree in (release, _ROOT):
            measure(tree, log)  # Compiling the bytecode is not part of an import.
        for shape, size in sizes.items():
            if size:
                write_log(log, shape, size)
                print(
                    f"| {shape} | {size / 10**6:.1f} | {compare(release, log, chosen['rounds'])} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
