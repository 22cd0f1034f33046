"""Output too long to read whole may have held figures that nobody saw."""

from collections.abc import Iterator

from farm.model.evidence import CUT_MARK, StepResult
from farm.model.verdict import Finding, Verdict
from farm.sdk.case import Case
from farm.sdk.engine import Engine


def check_cut_output(case: Case, engine: Engine) -> Iterator[Finding]:
    unread = sum(step.dropped_bytes for step in case.evidence.steps if not step.read_before_cut)
    if not unread:
        return
    cut = f"The output was too long, and {unread / 2**20:,.1f} MiB from its middle were not read."
    if doubtful := _doubtful_metrics(case, engine):
        yield Finding(
            code="output-cut",
            verdict=Verdict.IMPLAUSIBLE,
            metrics=doubtful,
            message=f"{cut} Any repeats of {' and '.join(doubtful)} that stood there are lost.",
            next_step="Have the program print less, or keep its figures and its log in separate streams.",
        )
    else:
        yield Finding(code="output-cut", message=cut)


def _doubtful_metrics(case: Case, engine: Engine) -> tuple[str, ...]:
    """A metric stands if all its repeats are there, or if it comes from a stream that is whole."""
    if case.observation.knows_count:
        return ()
    doubtful: dict[str, None] = {}
    for lap in case.laps:
        whole = engine.observe(case.task, [_whole_streams(step) for step in lap.steps]).measurements
        for name, figure in lap.observation.measurements.items():
            if (figure.n or 0) != case.task.count("repeats") and whole.get(name) != figure:
                doubtful[name] = None
    return tuple(doubtful)


def _whole_streams(step: StepResult) -> StepResult:
    if step.read_before_cut or not step.dropped_bytes:
        return step
    streams = {"stdout": step.stdout, "stderr": step.stderr}
    # Older evidence does not show which stream was cut.
    cut = [name for name, stream in streams.items() if CUT_MARK in stream] or list(streams)
    return step.model_copy(update=dict.fromkeys(cut, b""))
