"""Whether the engine failed, and why: from its first real error, not from the final signal."""

import re
import signal
from collections.abc import Iterator, Sequence

from farm.checks.failure_rules import Hit, engine_lines, find_hits, signature
from farm.model.evidence import StepResult
from farm.model.verdict import Finding, Verdict
from farm.sdk.case import Case, Lap
from farm.sdk.output import decode

_LAST_LINES = 5
_SIGILL, _SIGKILL, _NOT_RUNNABLE = 132, 137, (126, 127)
_MEMORY_KILL = re.compile(r"lowmemorykiller|lmkd|Out of memory: Kill|oom-kill|oom_score_adj -?\d+ to free")
_TERMINATED = re.compile(rb"Terminated\b(?<![^\n]Terminated)")  # `^` in front would be slow
_COMPLAINT = re.compile(r"error|fail|exception|fatal|panic|what\(\):", re.IGNORECASE)


def find_failure(case: Case) -> Finding | None:
    for lap in case.laps:
        for step in lap.steps:
            lines = engine_lines(step, lap)
            hits = find_hits(lines, case.task.failure_rules)
            if step.timed_out or step.exit_status or any(hit.rule.proves for hit in hits):
                return _explain(case, step, hits, lines)
        if lap.observation.missing or (case.task.measured and not lap.observation.measurements):
            return _incomplete(case, lap)
    return None


def note_termination(case: Case) -> Iterator[Finding]:
    if case.evidence.imported and _TERMINATED.search(case.evidence.steps[0].stdout):
        message = "The log has `Terminated` after these figures. Whatever was to follow them did not run."
        yield Finding(code="terminated", message=message)


def _explain(case: Case, step: StepResult, hits: Sequence[Hit], lines: Sequence[str]) -> Finding:
    is_killed = step.exit_status == _SIGKILL or any(hit.rule.code == "killed" for hit in hits)
    # A hang or a kill is not explained by a warning that the engine had got over.
    ended_from_outside = step.timed_out or is_killed or step.exit_status == _SIGILL
    telling = [hit for hit in hits if not hit.rule.vague and (hit.rule.proves or not ended_from_outside)]
    if telling:
        return _quoted(_most_specific(telling))
    if step.timed_out:
        return _failed(
            "timeout",
            f"The engine was still running after {case.task.timeout:g} s, and was stopped.{_tail(lines)}",
            "If it was only slow, raise the job's `timeout`.",
        )
    if step.exit_status == _SIGILL:
        return _failed("illegal-instruction", "The engine died of SIGILL.", "Rebuild it for this CPU.")
    if is_killed:
        return _killed(case, [decode(step.system_log), *lines])
    if step.exit_status in _NOT_RUNNABLE:
        return _failed("missing-program", f"The program could not be started.{_tail(lines)}", None)
    if classed := [hit for hit in hits if hit.rule.code != "unknown-failure"]:
        return _quoted(classed[0])
    return _unknown(step, hits[0].line if hits else None, lines)


def _killed(case: Case, logged: Sequence[str]) -> Finding:
    fix = "Use a smaller context, model or quantization."
    if any(map(_MEMORY_KILL.search, logged)):
        return _failed("killed-for-memory", "The system ran short of memory, and killed the engine.", fix)
    if case.evidence.device and case.evidence.device.system == "android":
        return _failed("killed-for-memory", "The engine was killed, which Android does for memory.", fix)
    return _failed("killed", "The engine was killed from outside, most often for lack of memory.", fix)


def _unknown(step: StepResult, proof: str | None, lines: Sequence[str]) -> Finding:
    ending = _ending(step.exit_status) if step.exit_status else "reported an error"
    complaints = [line for line in lines[-_LAST_LINES:] if _COMPLAINT.search(line)]
    cause = next(iter(complaints), proof)
    earlier = f": {proof}" if proof and proof not in lines[-_LAST_LINES:] else ""
    return _failed(
        "unknown-failure",
        f"The engine {ending}{earlier}.{_tail(lines)}",
        "A job can give this failure a class of its own, under `failure_rules`.",
        signature("unknown-failure", cause) if cause else f"unknown-failure: {ending}",
    )


def _incomplete(case: Case, lap: Lap) -> Finding:
    lines = [line for step in lap.steps for line in engine_lines(step, lap)]
    if hits := find_hits(lines, ()):
        return _quoted(_most_specific(hits))
    if any(map(_MEMORY_KILL.search, lines)):
        return _killed(case, lines)
    missing = lap.observation.missing or "any speed"
    message = f"The output lacks {missing}.{_tail(lines)}"
    return _failed("incomplete-output", message, None, signature("incomplete-output", missing))


def _ending(status: int) -> str:
    if status - 128 in set(signal.Signals):
        return f"died of {signal.Signals(status - 128).name}"
    return f"exited with status {status}"


def _tail(lines: Sequence[str]) -> str:
    last = [line[:200] for line in lines[-_LAST_LINES:]]
    return " Its last lines:\n" + "\n".join(last) if last else " It printed nothing."


def _most_specific(hits: Sequence[Hit]) -> Hit:
    return next((hit for hit in hits if not hit.rule.general), hits[0])


def _quoted(hit: Hit) -> Finding:
    return Finding(
        code=hit.rule.code,
        verdict=Verdict.FAILED,
        message=hit.line,
        next_step=hit.rule.next_step,
        signature=signature(hit.rule.code, hit.line),
    )


def _failed(code: str, message: str, next_step: str | None, grouped_as: str | None = None) -> Finding:
    return Finding(
        code=code, verdict=Verdict.FAILED, message=message, next_step=next_step, signature=grouped_as or code
    )
