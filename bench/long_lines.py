"""The CPU time of farm's own patterns on one very long line: python -m bench.long_lines"""

import contextlib
import tempfile
import time
from pathlib import Path

from farm.model.errors import UserError
from farm.model.prompts import CorrectnessPlan, PlannedPrompt
from tests.checks.judging import judged, judged_log, live

LENGTH = 400_000
UNITS = (
    *(
        ".",
        "0",
        " ",
        "a",
        "|",
        "\t",
        "1.",
        "/a",
        "a ",
        "| 1 ",
        '"a":',
        "[",
        "{",
        "(",
        "-",
        "1,",
        "a_",
        "\x1b[",
        "的",
        "<",
    ),
    *(
        "error ",
        "eval time = ",
        "graph ",
        "prompt=1 ",
        "1.00 MiB ",
        "llama-cli -a ",
        "load_tensors: ",
        "'",
        "> ",
    ),
)
ANSWERED = {
    "kind": "correctness",
    "measured": False,
    "correctness": CorrectnessPlan(prompts=(PlannedPrompt(text="Hi", max_tokens=9),)),
}


def ways(folder: Path):
    for engine in ("llama.cpp", "mnn", "mllm"):
        yield f"{engine}, live", lambda line, engine=engine: judged(live(line, line, engine=engine))
    yield "an answer", answered
    yield (
        "import",
        lambda line: judged_log(
            folder, f"generate: n_ctx = 1\n{line}\n[ Prompt: 1.0 t/s | Generation: 1.0 t/s ]"
        ),
    )


def answered(line: str) -> None:
    evidence = live(f"{line} [end of text]\n", line)
    step = evidence.steps[0]
    step = step.model_copy(update={"step": step.step.model_copy(update={"name": "prompt-1-1"})})
    judged(evidence.model_copy(update={"task": evidence.task.model_copy(update=ANSWERED), "steps": (step,)}))


def main() -> None:
    print(f"| a line of {LENGTH:,} characters in | slowest of {len(UNITS)} kinds | CPU s |\n|---|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, read in ways(Path(folder)):
            costs = {}
            for unit in UNITS:
                began = time.process_time()
                with contextlib.suppress(UserError):
                    read(unit * (LENGTH // len(unit)))
                costs[unit] = time.process_time() - began
            slowest = max(costs, key=costs.get)
            print(f"| {name} | {slowest!r} | {costs[slowest]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
