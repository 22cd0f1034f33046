"""What an attempt's steps printed, whole or cut to a size that a browser can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from farm.model.evidence import Evidence, StepResult
from farm.model.values import format_size
from farm.model.verdict import Finding, Verdict
from farm.report import wording
from farm.report.error_line import quoted_line
from farm.report.task import command_line
from farm.sdk.output import decode

_MOST_STEPS = 40
_LINES_BEFORE_ERROR = 4
_LONGEST_ERROR_LINE = 2000
_LEAST_AROUND_ERROR = 4000


@dataclass(frozen=True)
class ErrorPlace:
    """A stream, split around its error line."""

    stream: str
    earlier: str
    before: str
    """The few lines that lead up to it."""
    line: str
    after: str


@dataclass(frozen=True)
class StepLog:
    name: str
    command: str
    ending: str
    streams: Sequence[tuple[str, str]]
    after_skipping: int
    error: ErrorPlace | None = None


def step_logs(
    evidence: Evidence, *, most_bytes: int | None = None, findings: Sequence[Finding] = ()
) -> list[StepLog]:
    """With `most_bytes`, only the first and last steps, whose streams each get an equal share.

    The line that shows the cause of `findings` is always kept.
    """
    steps = [(result.step.name, result) for result in evidence.all_steps]
    at, stream, number = _find_error([result for _, result in steps], findings) or (None, "", 0)
    if control := evidence.control:
        steps += [(f"{result.step.name} on {control.where}", result) for result in control.steps]
    steps += [(f"{result.step.name}, afterwards", result) for result in evidence.operator_steps]
    half = _MOST_STEPS // 2
    kept = [i for i in range(len(steps)) if not (most_bytes and half <= i < len(steps) - half) or i == at]
    share = most_bytes and most_bytes // max(sum(len(_streams(steps[i][1])) for i in kept), 1)
    logs = []
    for previous, index in pairwise([-1, *kept]):
        name, result = steps[index]
        logs.append(
            StepLog(
                name,
                "" if evidence.imported else command_line(result.step),
                "" if evidence.imported else step_ending(result),
                [(each, _excerpt(content, share)) for each, content in _streams(result)],
                after_skipping=index - previous - 1,
                error=_around(result, stream, number, share) if index == at else None,
            )
        )
    return logs


def _find_error(steps: Sequence[StepResult], findings: Sequence[Finding]) -> tuple[int, str, int] | None:
    """The step's index, the stream's name and the line's index."""
    if not any(each.verdict for each in findings):
        return None
    broke = [index for index, step in enumerate(steps) if step.exit_status or step.timed_out]
    places = [
        (index, name, _lines(content))
        for index in dict.fromkeys([*broke, *range(len(steps))])
        for name, content in sorted(_streams(steps[index]), key=lambda stream: stream[0] != "stderr")
    ]
    if found := quoted_line([lines for _, _, lines in places], findings):
        return *places[found[0]][:2], found[1]
    if places and places[0][0] in broke and any(each.verdict == Verdict.FAILED for each in findings):
        # An engine that was killed names no cause, but its last line tells how far it got.
        index, name, lines = places[0]
        return index, name, len(lines) - 1
    return None


def _lines(content: bytes) -> list[str]:
    return decode(content).rstrip().split("\n")


def _around(result: StepResult, stream: str, number: int, share: int | None) -> ErrorPlace:
    lines = _lines(next(content for name, content in _streams(result) if name == stream))
    start, half = max(number - _LINES_BEFORE_ERROR, 0), share and max(share, _LEAST_AROUND_ERROR) // 2
    earlier, after = (
        _excerpt("\n".join(part).encode(), half) for part in (lines[:start], lines[number + 1 :])
    )
    *before, line = map(_both_ends, lines[start : number + 1])
    return ErrorPlace(stream, earlier, "".join(f"{each}\n" for each in before), line, after and f"\n{after}")


def _both_ends(line: str) -> str:
    """An error often follows a long row of progress dots."""
    half, cut = _LONGEST_ERROR_LINE // 2, len(line) - _LONGEST_ERROR_LINE
    return (
        f"{line[:half]}[… {wording.counted(cut, 'character')} not shown …]{line[-half:]}" if cut > 0 else line
    )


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
        gap = f"\n\n[… {format_size(len(content) - most)} not shown …]\n\n".encode()
        content = content[: most // 2] + gap + content[len(content) - most // 2 :]
    return decode(content).rstrip("\n")


def step_ending(result: StepResult) -> str:
    if result.ready_after and result.exit_status is None:
        return f"ready after {result.ready_after:.1f} s, and still serving at the end of the requests"
    status = "cut off" if result.exit_status is None else f"exit {result.exit_status}"
    dropped = (
        f"; {format_size(result.dropped_bytes)} were cut from the middle" if result.dropped_bytes else ""
    )
    return f"{'timed out' if result.timed_out else status} after {wording.span(result.seconds or 0)}{dropped}"
