"""What an attempt's steps printed, whole or cut to a size that a browser can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from farm.model.evidence import Evidence, StepResult
from farm.report import wording
from farm.report.task import command_line
from farm.sdk.output import decode

_MOST_STEPS = 40


@dataclass(frozen=True)
class StepLog:
    name: str
    command: str
    ending: str
    streams: Sequence[tuple[str, str]]
    after_skipping: int


def step_logs(evidence: Evidence, *, most_bytes: int | None = None) -> list[StepLog]:
    """With `most_bytes`, only the first and last steps, whose streams each get an equal share."""
    steps = [(result.step.name, result) for result in evidence.all_steps]
    if control := evidence.control:
        steps += [(f"{result.step.name} on {control.where}", result) for result in control.steps]
    steps += [(f"{result.step.name}, afterwards", result) for result in evidence.operator_steps]
    skipped = max(len(steps) - _MOST_STEPS, 0) if most_bytes else 0
    del steps[_MOST_STEPS // 2 : _MOST_STEPS // 2 + skipped]
    share = most_bytes and most_bytes // max(sum(len(_streams(result)) for _, result in steps), 1)
    return [
        StepLog(
            name,
            "" if evidence.imported else command_line(result.step),
            "" if evidence.imported else step_ending(result),
            [(stream, _excerpt(content, share)) for stream, content in _streams(result)],
            after_skipping=skipped if index == _MOST_STEPS // 2 else 0,
        )
        for index, (name, result) in enumerate(steps)
    ]


def plain_text(evidence: Evidence) -> Iterator[str]:
    for log in step_logs(evidence):
        if log.command:
            yield f"==> {log.name}: {log.ending}\n$ {log.command}\n"
        yield from (f"--- {stream}\n{text}\n" for stream, text in log.streams)


def _streams(result: StepResult) -> list[tuple[str, bytes]]:
    every = [("stdout", result.stdout), ("stderr", result.stderr), *result.collected.items()]
    return [
        (name, content) for name, content in (*every, ("system log", result.system_log)) if content.strip()
    ]


def _excerpt(content: bytes, most: int | None) -> str:
    if most is not None and len(content) > most:
        gap = f"\n\n[… {wording.size(len(content) - most)} not shown …]\n\n".encode()
        content = content[: most // 2] + gap + content[len(content) - most // 2 :]
    return decode(content).rstrip("\n")


def step_ending(result: StepResult) -> str:
    if result.ready_after and result.exit_status is None:
        return f"ready after {result.ready_after:.1f} s, and still serving at the end of the requests"
    status = "cut off" if result.exit_status is None else f"exit {result.exit_status}"
    dropped = (
        f"; {wording.size(result.dropped_bytes)} were cut from the middle" if result.dropped_bytes else ""
    )
    return f"{'timed out' if result.timed_out else status} after {wording.span(result.seconds or 0)}{dropped}"
