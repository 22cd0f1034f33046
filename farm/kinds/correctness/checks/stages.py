"""Names the stage at which a port went wrong."""

from collections.abc import Collection, Iterator, Sequence

from farm.checks.findings import note
from farm.kinds.correctness.checks.expectations import missed_prompts, unmet
from farm.kinds.correctness.checks.parity import START_TOKEN_ADDED
from farm.model.prompts import CorrectnessPlan
from farm.model.task import BASELINE_MODEL
from farm.model.verdict import Finding
from farm.sdk.case import Case

PROMPT_CODES = frozenset({"unknown-tag", "token-mismatch", "vocabulary-mismatch"})
LOGIT_CODES = frozenset({"reference-divergence", "nan-logits"})
_FILE_CODES = frozenset({"setting-differs", "weights-differ"})


def faults(findings: Sequence[Finding]) -> set[str]:
    codes = {finding.code for finding in findings if finding.verdict}
    # llama-perplexity adds the start token too, so it moves the logits.
    if any((finding.signature or "").endswith(START_TOKEN_ADDED) for finding in findings):
        codes.discard("reference-divergence")
    return codes


def wants_control(codes: Collection[str]) -> bool:
    """A wrong prompt explains any answer. It cannot explain wrong logits, whose ids are the reference's."""
    if not codes or _FILE_CODES.intersection(codes):
        return False
    return bool(LOGIT_CODES.intersection(codes)) or not PROMPT_CODES.intersection(codes)


def name_stages(
    case: Case, plan: CorrectnessPlan, findings: Sequence[Finding], control: Sequence[Finding] | None
) -> Iterator[Finding]:
    """`control` holds the findings of the second run, where there was one that came to its end."""
    codes = faults(findings)
    if codes & PROMPT_CODES:
        message = "Stage: tokenizer or template. The model is not given the tokens that it was trained on."
        yield note("stage-tokenizer", message, "Mend this first: it explains any wrong answer.")
    if codes & _FILE_CODES:
        yield _conversion("The file itself differs from the reference's.")
    elif codes == {"unexpected-answer"} and _reference_misses_too(case, plan):
        message = "Stage: the expectation. The reference model does not meet it either."
        yield note("stage-expectation", message, "Change the prompt, what is expected, or 'max_tokens'.")
    elif wants_control(codes) and _baseline_is_right(case, plan):
        yield _backend(f"the baseline ({case.task.on_baseline().engine})", case.task.engine)
    elif wants_control(codes):
        yield _by_second_run(case, findings, control)


def _by_second_run(case: Case, findings: Sequence[Finding], control: Sequence[Finding] | None) -> Finding:
    if any(finding.code == "answers-vary" for finding in findings) and not faults(findings) & LOGIT_CODES:
        message = "Stage: backend. One file gives different greedy answers, so the fault comes and goes."
        return note("stage-backend", message, "Look for a race or unset memory; try one thread.")
    if case.evidence.control is None and case.task.backend == "cpu":
        only_try = (
            "The file is wrong on the device's own CPU. No other build tried it, so this one may be at fault."
        )
        return _conversion(only_try, findings)
    if case.evidence.control is None or control is None:
        why = "it has no other way to run it" if case.evidence.control is None else "that run did not end"
        message = f"The stage is unknown: triage needs the same file on a CPU, and {why}."
        fix = "Try the file with a build that is known to be good. A `command` needs {backend} for this."
        return note("stage-unknown", message, fix)
    where, own, theirs = case.evidence.control.where, faults(findings), faults(control)
    has_right_logits = any(finding.code == "divergence-passed" for finding in control)
    if not theirs or (own & LOGIT_CODES and has_right_logits):
        device = case.task.backend if case.task.wants_accelerator else "this build with these settings"
        return _backend(where, device)
    return _conversion(f"The same file is wrong on {where} too.", findings)


def _baseline_is_right(case: Case, plan: CorrectnessPlan) -> bool:
    return bool(case.task.baseline and plan.limits) and BASELINE_MODEL not in case.evidence.inputs.extras


def _backend(right_on: str, wrong_on: str | None) -> Finding:
    message = f"Stage: backend. The same file is right on {right_on}, and wrong on {wrong_on}."
    return note(
        "stage-backend", message, "Try without the task's parameters, then with fewer layers offloaded."
    )


def _conversion(evidence: str, findings: Sequence[Finding] | None = None) -> Finding:
    message = f"Stage: conversion or quantization. {evidence}"
    codes = {finding.code for finding in findings or ()}
    if codes & {"parity-not-run", "parity-partial"} and not codes & LOGIT_CODES:
        message += " The prompt's ids were not all checked, so they are not ruled out."
    if "reference-not-run" in codes:
        message += " Without a 'reference', nor is a model that is too weak for the prompt."
    return note(
        "stage-conversion", message, "Convert the model again, and check its F16 file before the others."
    )


def _reference_misses_too(case: Case, plan: CorrectnessPlan) -> bool:
    missed = [plan.prompts[index] for index in missed_prompts(plan, case.observation)]
    return all(each.reference_answer is not None and unmet(each, each.reference_answer) for each in missed)
