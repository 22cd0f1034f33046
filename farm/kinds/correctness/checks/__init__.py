"""Whether the output is right, and if not, at which stage it went wrong."""

from collections.abc import Collection, Iterator

from farm.checks.findings import note, wrong
from farm.kinds.correctness.checks import stages
from farm.kinds.correctness.checks.answers import check_garbled, check_repeats, looping_prompts
from farm.kinds.correctness.checks.expectations import check_expectations
from farm.kinds.correctness.checks.parity import check_parity
from farm.kinds.correctness.checks.reference import (
    check_divergence,
    check_greedy,
    why_no_reference,
    with_answers_of,
)
from farm.model.observation import Observation
from farm.model.prompts import CorrectnessPlan
from farm.model.task import TaskSpec
from farm.model.verdict import Finding, Judgement, Verdict
from farm.sdk.case import Case


def check_correctness(case: Case) -> Iterator[Finding]:
    task, plan = case.task, case.task.correctness
    if plan is None:
        return
    objection = why_no_reference(case, plan) if task.baseline else None
    if objection:
        plan = plan.model_copy(update={"limits": None})
    elif case.baseline:
        plan = with_answers_of(case.baseline, plan)
    control = _whole_control(case)
    habits = _habits(task, plan, control) if control else ()
    findings = [*check_parity(plan, case.observation), *_check_output(task, plan, case.observation, habits)]
    findings = [*findings[:1], *_file_faults(plan, findings), *findings[1:]]
    if plan.limits is None:
        findings.append(_no_reference(task, plan, objection))
    second = _check_output(task, plan, control, habits) if control else None
    yield from stages.name_stages(case, plan, findings, second)
    yield from findings


def needs_control(judgement: Judgement) -> bool:
    """Whether another run, on a trusted CPU, would help to name the stage."""
    if judgement.verdict != Verdict.WRONG or any(each.code == "stage-backend" for each in judgement.findings):
        return False
    return stages.wants_control(stages.faults(judgement.findings))


def _no_reference(task: TaskSpec, plan: CorrectnessPlan, objection: str | None) -> Finding:
    why = "the job names no 'reference'"
    if task.baseline:
        why = f"the baseline, {task.baseline.engine}, {objection}"
    elif plan.is_reference:
        why = "this build is the reference"
    return note("reference-not-run", f"The reference comparison was not run: {why}.")


def _check_output(
    task: TaskSpec, plan: CorrectnessPlan, observation: Observation, habits: Collection[int]
) -> list[Finding]:
    return [
        *check_divergence(task, plan, observation),
        *check_garbled(plan, observation, habits),
        *check_expectations(plan, observation),
        *check_greedy(task, plan, observation),
        *check_repeats(task, plan, observation),
    ]


def _whole_control(case: Case) -> Observation | None:
    if case.evidence.control is None or case.control is None or case.control.missing:
        return None
    return (
        case.control
        if all(step.exit_status == 0 or step.ready_after for step in case.evidence.control.steps)
        else None
    )


def _habits(task: TaskSpec, plan: CorrectnessPlan, control: Observation) -> Collection[int]:
    """Small models loop by nature. That is no fault where a file with right logits does it on a CPU."""
    is_healthy = any(each.code == "divergence-passed" for each in check_divergence(task, plan, control))
    return looping_prompts(plan, control) if is_healthy else ()


def _file_faults(plan: CorrectnessPlan, findings: Collection[Finding]) -> Iterator[Finding]:
    is_settled = any(each.code in ("unknown-tag", "parity-passed") for each in findings)
    for fault in plan.file_faults:
        if fault.proves:
            yield wrong(fault.code, fault.message, "Convert the model again, from the trusted files.")
        elif not (is_settled and fault.code.startswith("template-")):
            yield note(fault.code, fault.message)
