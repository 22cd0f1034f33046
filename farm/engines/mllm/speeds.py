"""The speeds that mllm's NPU runners and its CPU benchmark print."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from farm.engines.mllm import version_1
from farm.engines.mllm.commands import REPEATS, uses_cpu
from farm.plugin import (
    IMPORTED,
    NUMBER,
    TTFT,
    Measurement,
    Observation,
    Placement,
    StepResult,
    TaskSpec,
    decode,
    summarise,
)

# A speed of zero is left out. The Ascend runner adds two rows, and says `steps`.
_SUMMARY = re.compile(
    rf"Prefill time *: *{NUMBER} \S+(?: \( *({NUMBER}) tokens/s\))?\s+"
    rf"Decode time *: *{NUMBER} \S+(?: \( *({NUMBER}) tokens/s\))?\s+(?:TTFT *:.*\s+)?"
    r"Prefill tokens *: *(\d{1,9})\s+Decode (?:tokens|steps) *: *(\d{1,9}) *\n"
)
_FIRST_TOKEN = re.compile(rf"TTFT *: *({NUMBER}) *(ms|[μµu]s)\b")
_RUN = re.compile(
    rf"^ *TTFT *: ({NUMBER}) ms\s+Prefill Speed: ({NUMBER}) tokens/s\s+Decode Speed *: ({NUMBER}) tokens/s",
    re.MULTILINE,
)
_AVERAGE = re.compile(
    rf"Average TTFT *: ({NUMBER}) ms\s+Average Prefill Speed: ({NUMBER}) tokens/s\s+"
    rf"Average Decode Speed *: ({NUMBER}) tokens/s"
)
_CPU_OUTPUT = re.compile(r"MLLM Build Version|Prompt Length \(PP\)|(?:Prefill|Decode) Speed *:")
_NPU_STARTED = re.compile(r"QNN context loaded successfully")
_FALLBACK = re.compile(r"^.*backend not enabled, using CPU backend.*$", re.MULTILINE)
_PHASES = {"prefill_tps": "prompt_tokens", "decode_tps": "decode_tokens"}


@dataclass(frozen=True)
class Summary:
    prefill_tps: float
    decode_tps: float
    prompt_tokens: int
    decode_tokens: int
    ttft_ms: float | None


def read_summary(text: str) -> Summary | None:
    found = _SUMMARY.search(text)
    if found is None:
        return None
    wait = _FIRST_TOKEN.search(found[0])
    ttft_ms = float(wait[1]) / (1 if wait[2] == "ms" else 1000) if wait else None
    return Summary(float(found[1] or 0), float(found[2] or 0), int(found[3]), int(found[4]), ttft_ms)


def placement(results: Sequence[StepResult]) -> Placement:
    text = "\n".join(decode(result.stdout + b"\n" + result.stderr) for result in results)
    if fallback := _FALLBACK.search(text):
        return Placement(fallback=fallback[0].strip())
    return Placement(accelerators=("HTP",) if _NPU_STARTED.search(text) else ())


def observe_speeds(task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    texts = [decode(result.stdout) for result in results]
    is_live = not any(result.step.name == IMPORTED for result in results)
    if not is_live and version_1.is_its_log(texts[0]):
        return version_1.observe(texts[0], placement(results))
    if uses_cpu(task) if is_live else _CPU_OUTPUT.search(texts[0]):
        measurements, missing = _cpu_benchmark(task, "\n".join(texts), is_live=is_live)
    else:
        # A paste often loses the last newline, which in live output shows that the count is whole.
        summaries = [summary for text in texts if (summary := read_summary(text if is_live else text + "\n"))]
        wanted = task.count("repeats") or REPEATS if is_live else 1
        measurements = _runner(summaries) if summaries else {}
        missing = "the performance summary" if len(summaries) < wanted else None
    skipped = [metric for metric, tokens in _PHASES.items() if is_live and not task.count(tokens)]
    asked = {metric: figure for metric, figure in measurements.items() if metric not in skipped}
    if TTFT in asked:
        asked[TTFT] = replace(asked[TTFT], source="engine")
    return Observation(asked, missing, placement(results), knows_count=True)


def _runner(summaries: list[Summary]) -> dict[str, Measurement]:
    prompts, decoded = [each.prompt_tokens for each in summaries], [each.decode_tokens for each in summaries]
    waits = [each.ttft_ms for each in summaries if each.ttft_ms]
    return {
        "prefill_tps": summarise([each.prefill_tps for each in summaries], min(prompts), prompts),
        "decode_tps": summarise([each.decode_tps for each in summaries], min(decoded), decoded),
        **({TTFT: summarise(waits)} if len(waits) == len(summaries) else {}),
    }


def _cpu_benchmark(task: TaskSpec, text: str, *, is_live: bool) -> tuple[dict[str, Measurement], str | None]:
    runs, average = _RUN.findall(text), _AVERAGE.search(text)
    # Decoding may stop early, but the speed divides the true count, which is never shown.
    claimed = {"ttft_ms": None, "prefill_tps": task.count("prompt_tokens"), "decode_tps": None}
    measurements = {}
    for column, (metric, tokens) in enumerate(claimed.items()):
        if runs and (len(runs) >= REPEATS or not average):
            measurements[metric] = summarise([float(run[column]) for run in runs], tokens)
        elif average:
            measurements[metric] = Measurement(float(average[column + 1]), n=REPEATS, tokens_claimed=tokens)
    if not average:
        return measurements, "the benchmark's averages"
    return measurements, "the closing banner" if is_live and "Benchmark Tests Completed" not in text else None
