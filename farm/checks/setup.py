"""What became of an attempt's set-up and tear-down, and of the files that it was to collect."""

from collections.abc import Iterator

from farm.checks.findings import note
from farm.model.evidence import Evidence, StepResult
from farm.model.verdict import Finding, Verdict
from farm.sdk.output import decode

_LAST_LINES = 3


def failed_setup(evidence: Evidence) -> Finding | None:
    result = next((each for each in evidence.setup_steps if each.exit_status != 0), None)
    if result is None:
        return None
    return Finding(
        code="setup-failed",
        verdict=Verdict.FAILED,
        message=f"The engine was not run, because {_failure(result)}",
        next_step="`farm logs` shows all that it printed.",
        signature=f"setup-failed: {result.step.name}",
    )


def failed_teardowns(evidence: Evidence) -> Iterator[Finding]:
    """They are notes: the result was measured before the attempt's own, and after its own set-up."""
    fix = "Put the device right by hand, and then run `farm inventory enable` for it."
    for result in filter(None, (evidence.earlier_teardown, *evidence.teardown_steps)):
        if result.exit_status or result.timed_out:
            yield note("teardown-failed", f"The device may not be as it was, because {_failure(result)}", fix)
    if not all(map(_has_ended, evidence.teardown_steps)):
        message = "The device was lost before the tear-down had ended. It runs before the next attempt there."
        yield note("teardown-pending", message)


def _has_ended(result: StepResult) -> bool:
    return result.exit_status is not None or result.timed_out


def uncollected_files(evidence: Evidence) -> Iterator[Finding]:
    for each in evidence.uncollected:
        if each.refusal:
            yield note("collect-refused", f"{each.name} was not collected: {each.refusal}.")
        else:
            yield note("collect-missing", f"No file in the attempt's folder matches {each.name}.")


def _failure(result: StepResult) -> str:
    ending = (
        f"ran for {result.seconds or 0:.0f} s without ending"
        if result.timed_out
        else f"exited with status {result.exit_status}"
    )
    lines = [
        line[:200] for line in decode(result.stderr.strip() or result.stdout.strip()).split("\n") if line
    ]
    return "\n".join([f"{result.step.name} {ending}.", *lines[-_LAST_LINES:]])
