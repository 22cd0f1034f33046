"""Joules per token and watts of decoding, worked out from what the attempt recorded."""

from collections.abc import Iterator
from dataclasses import dataclass

from farm.checks.failure import find_failure
from farm.checks.findings import describe, note
from farm.kinds.benchmark import plausibility
from farm.kinds.benchmark.energy.power import idle_and_load
from farm.kinds.benchmark.energy.unknown import EnergyUnknownError, because_of
from farm.kinds.benchmark.energy.workload import decoding_window, overall_speed
from farm.kinds.benchmark.section import energy_window
from farm.model.evidence import EnergyRecord
from farm.model.observation import Measurement
from farm.model.task import TaskSpec
from farm.model.verdict import DECODE, ENERGY, IDLE_POWER, POWER, Finding
from farm.sdk.case import Case, Lap, figure
from farm.sdk.engine import find_engine

_OTHER_SPEED = 0.15


@dataclass(frozen=True)
class _Figures:
    source: str | None
    idle_watts: float
    watts: float
    speed: float


def measure(case: Case) -> dict[str, Measurement]:
    try:
        found = _figures(case)
    except EnergyUnknownError:
        return {}
    values = {ENERGY: found.watts / found.speed, POWER: found.watts, IDLE_POWER: found.idle_watts}
    return {
        name: Measurement(value, n=1, source=found.source, follows_from=(DECODE,))
        for name, value in values.items()
    }


def check(case: Case) -> Iterator[Finding]:
    if energy_window(case.task) is None:
        return
    try:
        found = _figures(case)
    except EnergyUnknownError as unknown:
        yield note("energy-unknown", f"Energy is unknown: {unknown}.", unknown.next_step)
        return
    timed = case.real_speeds[DECODE].mean
    if abs(found.speed / timed - 1) > _OTHER_SPEED:
        yield note(
            "energy-other-speed",
            f"Energy was measured at {figure(found.speed)} tok/s, and the timed run decoded at "
            f"{figure(timed)}. Heat, other work or another length of context may have changed the speed.",
            "For a figure nearer to the timed run's, lower 'energy_window' under benchmark.",
        )


def _figures(case: Case) -> _Figures:
    record = case.evidence.energy
    if DECODE not in case.speeds:
        raise EnergyUnknownError("the task has no decode speed", "Set 'decode_tokens' above 0.")
    if record is None and case.evidence.ending != "completed":
        raise because_of("interrupted", case.evidence.reason)
    if record is None or DECODE not in case.real_speeds:
        raise EnergyUnknownError("the timed run gave no valid decode speed", "See the task's other findings.")
    if record.obstacle:
        raise because_of(record.obstacle, record.detail)
    task = case.task.model_copy(update={"params": record.params})
    decode = _second_decode(case, task, record)
    is_android = case.evidence.device is not None and case.evidence.device.system == "android"
    idle, load = idle_and_load(record, *decoding_window(task, record, decode), is_android)
    return _Figures(record.source, idle, load, overall_speed(decode))


def _second_decode(case: Case, task: TaskSpec, record: EnergyRecord) -> Measurement:
    """It gets the same distrust as the timed run's."""
    shorten = "If the engine cannot decode for so long, lower 'energy_window' under benchmark."
    for each in record.steps:
        if each.step.role == "measured" and each.exit_status != 0:
            how = "timed out" if each.timed_out else f"exited with {each.exit_status}"
            raise EnergyUnknownError(f"the engine's second run {how}", shorten)
    evidence = case.evidence.model_copy(update={"task": task, "steps": record.steps})
    try:
        seen = find_engine(task.engine_kind).observe(task, record.steps)
        second = Case(evidence, [Lap(record.steps, seen)], seen)
        failure = find_failure(second)
    except Exception as error:  # Such as a pattern that is too slow on the longer output.
        why = f"the output of the engine's second run cannot be read ({describe(error).rstrip('.')})"
        raise EnergyUnknownError(why, shorten) from error
    if seen.missing or DECODE not in seen.measurements:
        raise EnergyUnknownError(f"the engine's second run lacks {seen.missing or 'a decode speed'}", shorten)
    if failure:
        raise EnergyUnknownError(f"the engine's second run failed ({failure.message.rstrip('.')})", shorten)
    for doubt in (
        plausibility.impossible_figures,
        plausibility.stopped_early,
        plausibility.contradicts_wall_time,
    ):
        if finding := next((each for each in doubt(second) if DECODE in each.metrics), None):
            why = f"in the engine's second run, {finding.message.rstrip('.')}"
            raise EnergyUnknownError(why, finding.next_step or shorten)
    decode, timed = seen.measurements[DECODE], case.real_speeds[DECODE].mean
    if seen.may_stop_early and decode.mean > timed * (1 + _OTHER_SPEED):
        raise EnergyUnknownError(
            f"the engine's second run claims {figure(decode.mean)} tok/s against {figure(timed)}, and may "
            "have stopped early",
            plausibility.EARLY_STOP_FIX,
        )
    return decode
