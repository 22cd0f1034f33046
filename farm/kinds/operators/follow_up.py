"""After a task of another kind: which of its model's operators is wrong, and which fell back to the CPU."""

from collections.abc import Iterator

from farm.checks.findings import note
from farm.checks.judge import judge_safely
from farm.checks.operators import failing_operators, listed
from farm.kinds.operators.checks import unconcluded
from farm.model.operators import OperatorGoal
from farm.model.verdict import Finding, Verdict
from farm.sdk.case import Case
from farm.sdk.engine import find_engine
from farm.sdk.kind import RunningAttempt

_MOST_SECONDS = 600
_MOST_NAMED = 30
# How a kernel that crashes or hangs ends a run.
_KERNEL_FAILURES = ("device-fault", "assertion", "unsupported-operator", "unknown-failure", "timeout")


def follow_up(attempt: RunningAttempt, *, triage: bool) -> None:
    """In a run of its own, since the log that shows the operators would slow a timed one down."""
    task = attempt.evidence.task
    if not (task.names_operators and "operators" in find_engine(task.engine_kind).kinds):
        return
    if goal := _goal(attempt, triage):
        attempt.run_operator_steps(goal, min(task.timeout, _MOST_SECONDS))


def _goal(attempt: RunningAttempt, triage: bool) -> OperatorGoal | None:
    task = attempt.evidence.task
    backend = (task.backend or "").lower()
    if backend == "cpu" and not triage:
        return None
    judgement = judge_safely(attempt.evidence)
    codes = [finding.code for finding in judgement.findings]
    if judgement.verdict == Verdict.FAILED:
        return "triage" if triage and task.wants_accelerator and codes[0] in _KERNEL_FAILURES else None
    if triage and "stage-backend" in codes:
        return "triage"
    return "fallbacks" if "graph-splits" in codes or backend == "blas" else None


def name_operators(case: Case) -> Iterator[Finding]:
    """Notes on what triage found among the operators."""
    report = case.operators
    if report is None or not (report.cases or report.trouble):
        return
    if not report.cases:
        fix = None if report.has_program else "Add it to the build, and farm will name the operator."
        yield note("operators-not-tested", f"The model's operators were not tested: {report.trouble}.", fix)
        return
    culprits = list(failing_operators(report))
    yield from culprits
    if not culprits:
        yield _no_culprit(case)
    yield from unconcluded(report)


def _no_culprit(case: Case) -> Finding:
    assert case.operators is not None
    report = case.operators
    passed = [each for each in report.cases if each.status == "passed"]
    if report.not_run or not passed:
        why = report.trouble or ("the time ran out" if report.out_of_time else "no case was conclusive")
        return note(
            "operators-not-tested", f"{len(passed):,} cases of the model's operators pass, but {why}."
        )
    cleared = {each.operator for each in passed}
    open_ = sorted({*report.without_cases, *(each.operator for each in report.cases)} - cleared)
    which, remains = (
        ("Each operator that could be tested", f"{listed(open_, _MOST_NAMED)}, and ")
        if open_
        else ("Each operator", "")
    )
    return note(
        "operators-passed",
        f"{which} passes alone on {report.device}, in {len(passed):,} cases: "
        f"{listed(sorted(cleared), _MOST_NAMED)}. What remains is {remains}what only a whole graph shows: "
        "fusions, the reuse of memory, and synchronisation.",
        "Switch off the backend's fusions, then offload fewer layers until the output is right.",
    )
