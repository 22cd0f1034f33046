"""Turns the output of a task's steps into an observation. It reports, and leaves judging to the checks."""

import math
from collections.abc import Sequence
from dataclasses import replace

from farm.engines.llama_cpp import load_log
from farm.engines.llama_cpp.answers import read_answer, read_divergence
from farm.engines.llama_cpp.build import uses_bench
from farm.engines.llama_cpp.commands import DIVERGENCE, SAVING_LOGITS, benchmark_repeats, prompt_turns
from farm.engines.llama_cpp.devices import devices_meant, families_meant, family_of, is_host, is_known
from farm.engines.llama_cpp.fallback import fallback_line
from farm.engines.llama_cpp.rows import Row, has_header, read_rows
from farm.engines.llama_cpp.stages import SCORING
from farm.engines.llama_cpp.timings import measured, read_load_seconds, read_perplexity, read_timings
from farm.engines.llama_cpp.transcript import logged_answers
from farm.engines.llama_cpp.version import read_build_name
from farm.plugin import (
    IMPORTED,
    LOAD_TIME,
    PERPLEXITY,
    Measurement,
    Observation,
    Placement,
    StepResult,
    TaskSpec,
    decode,
    observe_served,
    summarise,
)

_PHASES = {"prefill_tps": "prompt_tokens", "decode_tps": "decode_tokens"}
_LEAST_SHARE_OF_LOADING = 1 / 3
_NAME_FIELDS = ("model_type", "model_filename")


def observe(task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
    imported = any(result.step.name == IMPORTED for result in steps)
    rows: list[Row]
    if task.kind == "correctness":
        # What the model says is no part of the log.
        logs, rows = [decode(result.stderr) for result in steps], []
        seen = _correctness(task, steps)
    elif task.kind == "serving":
        logs, rows = [decode(result.stderr) for result in steps if result.step.listener], []
        seen = observe_served(task, steps)
    else:
        logs = [decode(result.stdout + b"\n" + result.stderr) + "\n" * imported for result in steps]
        rows = [row for log in logs for row in read_rows(enumerate(log.split("\n")))]
        seen = _imported_speeds(rows, logs) if imported else _live_speeds(task, rows, logs)
        seen = replace(seen, measurements=seen.measurements | _load_time(seen, rows, logs))
    log = logs[0] if logs else ""
    weight_bytes = (rows[0].count("model_size") if rows else None) or load_log.weight_bytes(log)
    names = [row.fields.get(name, "").rpartition("/")[2] for row in rows[:1] for name in _NAME_FIELDS]
    placement = load_log.read_placement(log, whole=not imported, model_bytes=weight_bytes)
    return replace(
        seen,
        placement=_against_the_task(placement, task, log, rows, imported=imported),
        weight_bytes=weight_bytes,
        sparse=load_log.is_sparse(log, [task.model or "", *names]),
        knows_count=True,
        build_name=read_build_name(rows, log),
    )


def _load_time(seen: Observation, rows: list[Row], logs: list[str]) -> dict[str, Measurement]:
    times = [seconds for log in logs if (seconds := read_load_seconds(log))]
    if not (times and seen.measurements):
        return {}
    prefill = seen.measurements.get("prefill_tps") if rows else None
    if prefill is None:
        return {LOAD_TIME: replace(summarise(times), source="engine")}
    # llama-bench's first pass is a whole prompt. What is left must stand out from that one's noise.
    prompt = (prefill.tokens_claimed or 0) / prefill.mean if prefill.is_real else math.inf
    if times[0] - prompt < _LEAST_SHARE_OF_LOADING * times[0]:
        return {}
    return {LOAD_TIME: Measurement(times[0] - prompt, n=1, source="derived", follows_from=("prefill_tps",))}


def _against_the_task(
    placement: Placement, task: TaskSpec, log: str, rows: list[Row], *, imported: bool
) -> Placement:
    if task.backend is not None and not task.wants_accelerator:
        # Builds with no accelerator warn of it even for `-ngl 0`.
        return placement
    built_with = rows[0].backends if rows else ()
    if task.wants_accelerator and placement == Placement() and built_with and all(map(is_host, built_with)):
        return replace(
            placement, fallback=fallback_line(log, placement, "") or f"backend: {','.join(built_with)}"
        )
    backend, used = task.backend or "", placement.accelerators
    on_device = task.wants_accelerator and bool(placement.accelerator_bytes)
    return replace(
        placement,
        fallback=fallback_line(log, placement, backend),
        other_device=on_device
        and is_known(backend)
        and all(map(is_known, used))
        and not _means_any(backend, used),
        unread=load_log.unread_parts(placement) if task.wants_accelerator and not imported else (),
    )


def _means_any(backend: str, used: Sequence[str]) -> bool:
    """By family: a driver may renumber the devices that it is allowed to see."""
    return bool(devices_meant(backend, used)) or any(
        family_of(name) in families_meant(backend) for name in used
    )


def _live_speeds(task: TaskSpec, rows: list[Row], logs: list[str]) -> Observation:
    asked = [metric for metric, parameter in _PHASES.items() if task.count(parameter)]
    if rows or _is_bench(logs):
        measurements, absent = _row_measurements(task, rows), "row"
    else:
        runs = [read_timings(log) for log in logs]
        runs = runs if asked else [measured(run) for run in runs]
        measurements, absent = {}, "timing" if any(runs) else "speed"
        for metric in asked or _PHASES:
            repeats = [run[metric].measurement() for run in runs if metric in run]
            if repeats and len(repeats) == len(runs):
                measurements[metric] = _pooled(repeats)
    if surplus := _surplus(task, rows):
        return Observation(measurements, f"one {surplus}")
    lacking = [metric.removesuffix("_tps") for metric in asked if metric not in measurements]
    if lacking:
        return Observation(measurements, f"the {' and '.join(lacking)} {absent}{'s' * (len(lacking) > 1)}")
    if not uses_bench(task) and not rows and len(logs) < benchmark_repeats(task):
        return Observation(measurements, f"repeat {len(logs) + 1}")
    return Observation(measurements, None if measurements else "the speeds")


def _imported_speeds(rows: list[Row], logs: list[str]) -> Observation:
    if rows or _is_bench(logs):
        measurements = {row.metric: row.measurement() for row in reversed(rows)}
        return Observation(measurements, None if rows else "the rows of its results")
    log = "\n".join(logs)
    timings = read_timings(log)
    measurements = {metric: timing.measurement() for metric, timing in measured(timings).items()}
    perplexity = read_perplexity(log)
    if perplexity or SCORING.search(log):
        measurements.pop("decode_tps", None)
        measurements |= {PERPLEXITY: perplexity} if perplexity else {}
        return Observation(measurements, None if measurements else "the final perplexity")
    missing = None if "decode_tps" in measurements else "the decode timing" if timings else "the speeds"
    return Observation(measurements, missing, answers=logged_answers(log))


def _is_bench(logs: list[str]) -> bool:
    """With -v, llama-bench prints generation's timings too, all of them without a clock."""
    for log in logs:
        timings = read_timings(log).values()
        if len(timings) > 1 and all(timing.untimed for timing in timings):
            return True
        if '"build_commit"' in log or has_header(log):
            return True
    return False


def _row_measurements(task: TaskSpec, rows: list[Row]) -> dict[str, Measurement]:
    """Raw arguments may add tests. Of each kind, the first of the size that was asked for counts."""
    ranked = sorted(rows, key=lambda row: row.tokens != task.count(_PHASES.get(row.metric, "")))
    return {row.metric: row.measurement() for row in reversed(ranked)}


def _surplus(task: TaskSpec, rows: list[Row]) -> str | None:
    """Of two rows for the same test, neither is surely the one that the task's parameters describe."""
    for metric, parameter in _PHASES.items():
        found = sum(row.metric == metric and row.tokens == task.count(parameter) for row in rows)
        if found > 1:
            return f"{metric.removesuffix('_tps')} row (the raw arguments made {found})"
    return None


def _pooled(repeats: list[Measurement]) -> Measurement:
    fewest = min(repeats, key=lambda repeat: repeat.tokens_done or 0)
    return replace(
        summarise([repeat.mean for repeat in repeats], fewest.tokens_claimed), tokens_done=fewest.tokens_done
    )


def _correctness(task: TaskSpec, steps: Sequence[StepResult]) -> Observation:
    results = {result.step.name: result for result in steps}
    answers, lacking = [], []
    for name, index, prompt in prompt_turns(task):
        result = results.get(name)
        # Raw arguments may set another limit, or a text to stop at.
        answer = read_answer(result, index, prompt, limit_known=not task.args) if result else None
        if answer:
            answers.append(answer)
        else:
            lacking.append(f"the whole answer to prompt {index + 1}")
    divergence = read_divergence(results[DIVERGENCE]) if DIVERGENCE in results else None
    if DIVERGENCE in results and divergence is None:
        lacking.append("the KL divergence")
    saving = results.get(SAVING_LOGITS)
    perplexity = saving and read_perplexity(decode(saving.stdout + b"\n" + saving.stderr))
    measurements = {PERPLEXITY: perplexity} if perplexity else {}
    return Observation(measurements, next(iter(lacking), None), answers=tuple(answers), divergence=divergence)
