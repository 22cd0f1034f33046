"""A benchmark with llm_bench: one configuration, and the rows that it prints."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from farm.engines.mnn.messages import DEPRECATED, everything_said, placement
from farm.engines.mnn.model import OWN_CONFIG, Keys, Model, backend_of
from farm.engines.mnn.options import BENCH, BENCH_REPEATS, backend_name, bench_arguments, bench_flags
from farm.engines.mnn.qnn import QNN, names_qnn
from farm.engines.mnn.table import Row, read_rows
from farm.plugin import (
    IMPORTED,
    Measurement,
    Observation,
    Placement,
    Step,
    StepResult,
    TaskSpec,
    UserError,
    Workspace,
)

# What the survey showed of the build reaches `observe` in the step's name.
_MAY_STOP = "bench"
_COUNTS_TOKENS = "bench-counting"
_CANNOT_STOP = "bench-to-the-end"

_TUNING_PASSES = 7
_CALLS = re.compile(r"^(\w+)\s+[\d.]+\s+[\d.]+\s+(\d{1,15})\.0+\s+[\d.]+\s*$", re.MULTILINE)


def survey_bench(workspace: Workspace) -> Step:
    return Step(name="help", argv=(posixpath.join(workspace.programs, BENCH), "--help"))


def plan_bench(task: TaskSpec, workspace: Workspace, model: Model, survey: Mapping[str, StepResult]) -> Step:
    if task.params.get("kv") and not (task.count("prompt_tokens") and task.count("decode_tokens")):
        raise UserError("with 'kv', llm_bench needs both prompt_tokens and decode_tokens above 0.")
    # No build tells its version, but --profile came with banned_tokens and a true count in two-speed rows.
    is_recent = "help" in survey and b"--profile" in survey["help"].stdout
    ban: Keys = {
        "sampler_type": "mixed",
        "mixed_samplers": ["greedy"],
        "banned_tokens": list(model.stop_tokens),
    }
    bans = bool(task.count("decode_tokens") and model.stop_tokens and model.config) and not model.overruled(
        ban
    )
    needs_own = bans or model.on_qnn or "timeout_ms" in (model.config or {})
    files = model.own_config(ban if bans else {}) if needs_own else {}
    backend = "cpu" if model.on_qnn else backend_name(task, workspace.device)
    config = f"./{OWN_CONFIG}" if files else model.path
    program = posixpath.join(workspace.programs, BENCH)
    return Step(
        name=(_CANNOT_STOP if bans else _COUNTS_TOKENS) if is_recent else _MAY_STOP,
        argv=(program, "-m", config, *bench_flags(task, backend), *bench_arguments(task)),
        files=files,
    )


def observe_bench(task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    if not results:
        return Observation(missing="llm_bench's table")
    name, text = results[-1].step.name, everything_said(results[-1])
    rows = [row for row in read_rows(text) if not row.is_junk]
    repeats = task.count("repeats") or (None if name == IMPORTED else BENCH_REPEATS)
    chosen = rows if name == IMPORTED else [row for row in rows if _was_asked(task, row)]
    measurements = {metric: _measurement(row, metric, repeats) for row in chosen for metric in row.figures}
    may_stop_early = False
    if row := next((row for row in reversed(chosen) if "decode_tps" in row.figures), None):
        decode = measurements["decode_tps"]
        done = _profiled_tokens(text, row, repeats) if len(rows) == 1 else None
        counts = row.has_both_speeds and (name == _COUNTS_TOKENS or DEPRECATED in text or "+tg" in text)
        if counts and name != _CANNOT_STOP:
            decode = replace(decode, tokens_claimed=None)
        measurements["decode_tps"] = replace(decode, tokens_done=done)
        may_stop_early = not counts and name != _CANNOT_STOP and done != row.decode
    return Observation(
        measurements=measurements,
        missing=_missing(task, rows, chosen, is_live=name != IMPORTED),
        placement=_placement(task, results[-1].step, text, rows),
        weight_bytes=rows[0].weight_bytes if rows else None,
        may_stop_early=may_stop_early,
    )


def _was_asked(task: TaskSpec, row: Row) -> bool:
    prompt, decode = task.count("prompt_tokens") or 0, task.count("decode_tokens") or 0
    return (row.prompt, row.decode) in (
        [(prompt, decode)] if task.params.get("kv") else [(prompt, 0), (0, decode)]
    )


def _measurement(row: Row, metric: str, repeats: int | None) -> Measurement:
    mean, stdev = row.figures[metric]
    if metric == "load_seconds":
        return Measurement(mean, stdev, n=3, source="engine")
    tokens = {"prefill_tps": row.prompt, "decode_tps": row.decode}.get(metric, row.prompt + row.decode)
    return Measurement(mean, None if repeats == 1 else stdev, repeats, tokens_claimed=tokens)


def _missing(task: TaskSpec, rows: list[Row], chosen: list[Row], *, is_live: bool) -> str | None:
    if not all(row.figures for row in rows):
        return "the end of a row of llm_bench's table"
    if not rows:
        return "a row of llm_bench's table"
    for phase, tokens in (("prefill", "prompt_tokens"), ("decode", "decode_tokens")):
        found = sum(f"{phase}_tps" in row.figures for row in chosen)
        if is_live and task.count(tokens) and found != 1:
            return f"one {phase} row (the raw arguments made {found})" if found else f"the {phase} row"
    return None


def _placement(task: TaskSpec, step: Step, text: str, rows: list[Row]) -> Placement:
    if backend_of(step) == QNN or (step.name == IMPORTED and names_qnn(task)):
        return placement(text, QNN)
    backend = str(rows[0].configuration["backend"]) if rows else None
    if task.wants_accelerator and backend == "cpu":
        return Placement(
            fallback=f"llm_bench does not know the backend '{task.backend}', and its table says CPU"
        )
    return placement(text, backend)


def _profiled_tokens(text: str, row: Row, repeats: int | None) -> float | None:
    """The tokens per repeat, from the calls that `--profile` counts of an operator run once a pass."""
    calls = {name: int(count) for name, count in _CALLS.findall(text)}
    if repeats is None and row.figures["decode_tps"][1] == 0:
        repeats = 1
    if repeats is None or "Attention" not in calls or "total time :" not in text:
        return None
    passes = min(calls.values())
    if not passes or calls["Attention"] % passes:
        return None
    tuning = 0 if row.configuration["backend"] == "opencl" else _TUNING_PASSES
    # One discarded run comes first, and every run spends a pass on its prompt.
    tokens = (passes - tuning) / (repeats + 1) - 1
    return tokens if 0 <= tokens <= row.decode else None
