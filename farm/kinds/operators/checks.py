"""The verdict of an `operators` task, from how its cases ended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from farm.checks.failure import find_failure
from farm.checks.findings import note
from farm.checks.operators import failing_operators, listed
from farm.model.operators import OperatorCase, OperatorReport
from farm.model.result import JudgedTask
from farm.model.verdict import Finding, Verdict
from farm.sdk.case import Case, Lap


def check_operators(case: Case) -> Iterator[Finding]:
    report = case.operators or OperatorReport()
    statuses = {each.status for each in report.cases}
    # `failed` would outrank `wrong`, which says more.
    failed = None if "wrong" in statuses else Verdict.FAILED
    yield from failing_operators(_without(report, "crashed"), Verdict.WRONG)
    for each in failing_operators(_without(report, "wrong")):
        signature = (each.signature or "").replace("operator-wrong", "operator-crashed")
        yield Finding(
            code="operator-crashed",
            verdict=failed,
            message=each.message,
            next_step=each.next_step,
            signature=signature,
        )
    if not report.cases:
        yield _why_no_cases(case, report)
    elif report.out_of_time:
        left = f", with {report.not_run:,} cases left" if report.not_run else ""
        message = f"The {case.task.timeout:g} s were over{left}{report.trouble and ': '}{report.trouble}."
        fix = "Raise the job's `timeout`, or choose fewer cases with `only` and `types`."
        yield Finding(code="timeout", verdict=failed, message=message, next_step=fix, signature="timeout")
    elif report.not_run or report.trouble:
        how_many = f"{report.not_run:,} cases were not run" if report.not_run else "Some cases have no result"
        message = f"{how_many}: {report.trouble or 'the test program passed over them'}."
        yield Finding(code="cases-not-run", verdict=failed, message=message, signature="cases-not-run")
    elif "inconclusive" in statuses and statuses <= {"inconclusive", "unsupported"}:
        yield _nothing_concluded("No case passed or failed, so nothing is known of these operators.")
    yield from unconcluded(report)


def unconcluded(report: OperatorReport) -> Iterator[Finding]:
    total = len(report.cases)
    if cases := [each for each in report.cases if each.status == "unsupported"]:
        message = f"{len(cases):,} of {total:,} cases are unsupported: {_counts(cases)}."
        yield note("cases-unsupported", message)
    if cases := [each for each in report.cases if each.status == "inconclusive"]:
        reasons = "; ".join(reason for reason, _ in Counter(each.reason for each in cases).most_common(3))
        message = f"{len(cases):,} of {total:,} cases are inconclusive ({reasons}): {_counts(cases)}."
        yield note("cases-inconclusive", message)
    if report.stalled:
        message = (
            f"The cases of {listed(report.stalled)} outlasted `case_timeout` together, and ended in "
            "smaller groups. Either they are slow, or the backend hangs only after other cases."
        )
        yield note("cases-stalled", message, "Raise `case_timeout`. A hang will outlast that too.")
    if report.crash_at_exit:
        yield note("crash-at-exit", f"The test program died after its last case ({report.crash_at_exit}).")
    if report.without_cases:
        message = f"The test program has no fitting case for {listed(report.without_cases)}."
        yield note("operators-untested", message)


def nothing_supported(tasks: Sequence[JudgedTask]) -> Iterator[tuple[int, Finding]]:
    """A backend may lack a whole operator. If it lacks all that were asked for, nothing is shown."""
    seen = {status for each in tasks for tally in each.judgement.operators for status in tally.counts}
    if seen == {"unsupported"}:
        finding = _nothing_concluded("Every case is unsupported, so none was compared with the CPU.")
        yield from ((each.key, finding) for each in tasks if each.judgement.operators)


def _why_no_cases(case: Case, report: OperatorReport) -> Finding:
    """The last step's own failure says most, such as a library that is missing."""
    last = case.evidence.steps[-1:]
    failure = find_failure(replace(case, laps=[Lap(last, case.observation)]))
    if report.trouble and (not report.has_program or failure is None or failure.code == "unknown-failure"):
        message = f"No case was run: {report.trouble}."
        return Finding(code="no-cases", verdict=Verdict.FAILED, message=message, signature="no-cases")
    return failure or _nothing_concluded("The output holds no case.")


def _nothing_concluded(message: str) -> Finding:
    return Finding(
        code="nothing-concluded", verdict=Verdict.FAILED, message=message, signature="nothing-concluded"
    )


def _without(report: OperatorReport, status: str) -> OperatorReport:
    return replace(report, cases=tuple(each for each in report.cases if each.status != status))


def _counts(cases: Sequence[OperatorCase]) -> str:
    return listed(
        f"{name} ×{count:,}" for name, count in Counter(each.operator for each in cases).most_common()
    )
