"""`reference: baseline`: the answers of the baseline's build stand in for a reference model's."""

import math
from itertools import chain

from farm.kinds.correctness.checks.answers import check_garbled
from farm.kinds.correctness.checks.expectations import check_expectations
from farm.kinds.correctness.checks.parity import check_parity
from farm.model.observation import Observation
from farm.model.prompts import CorrectnessPlan
from farm.model.verdict import PERPLEXITY
from farm.sdk.case import Case


def why_no_reference(case: Case, plan: CorrectnessPlan) -> str | None:
    """A patch that mends the baseline must not be called wrong for differing from it."""
    if case.baseline is None or case.baseline.missing:
        return "did not answer every prompt"
    perplexity = case.baseline.measurements.get(PERPLEXITY)
    if perplexity and not math.isfinite(perplexity.mean):
        return "is wrong itself (nan-logits)"
    findings = chain(
        check_parity(plan, case.baseline),
        check_garbled(plan, case.baseline, ()),
        check_expectations(plan, case.baseline),
    )
    return next((f"is wrong itself ({each.code})" for each in findings if each.verdict), None)


def with_answers_of(baseline: Observation, plan: CorrectnessPlan) -> CorrectnessPlan:
    texts = {answer.prompt: answer.text.decode(errors="replace") for answer in baseline.answers}
    prompts = (
        each.model_copy(update={"reference_answer": texts.get(at)}) for at, each in enumerate(plan.prompts)
    )
    return plan.model_copy(update={"prompts": tuple(prompts)})
