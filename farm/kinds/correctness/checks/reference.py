"""The distance from a trusted model, which shows a port that is fluent and wrong."""

import math
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import chain
from statistics import fmean

from farm.checks.findings import note, quoted, wrong
from farm.kinds.correctness.checks.answers import check_garbled
from farm.kinds.correctness.checks.expectations import check_expectations
from farm.kinds.correctness.checks.limits import allowance
from farm.kinds.correctness.checks.parity import check_parity
from farm.model.observation import Measurement, Observation
from farm.model.prompts import CorrectnessPlan, Limits
from farm.model.task import TaskSpec
from farm.model.verdict import KL_DIVERGENCE, PERPLEXITY, TOP_AGREEMENT, Finding
from farm.sdk.case import Case

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+")
# Two healthy runs part ways at the first near tie, so a long answer says less than its start.
_WORDS_COMPARED = 24
_RAISE = "If this loss is acceptable, set '{}' under reference."


def check_divergence(task: TaskSpec, plan: CorrectnessPlan, observation: Observation) -> Iterator[Finding]:
    found = observation.divergence
    if plan.limits is None:
        return
    if found is None:
        both = "in this build and in the baseline's" if task.baseline else "on the host and on the device"
        reason = f"it needs llama.cpp with llama-perplexity, both {both}"
        yield note("divergence-not-run", f"KL divergence from the reference was not measured: {reason}.")
    elif not math.isfinite(found.mean_kl):
        message = (
            f"The model's logits are not numbers: its KL divergence from the reference is {found.mean_kl}."
        )
        yield wrong("nan-logits", message, "Look for a NaN or infinite weight, or an overflow in F16.")
    else:
        yield _distance(found.mean_kl, found.top_agreement, _limits(task, plan.limits))


def distance_from_reference(case: Case) -> dict[str, Measurement]:
    plan, found = case.task.correctness, case.observation.divergence
    if not (plan and plan.limits and found) or (case.task.baseline and why_no_reference(case, plan)):
        return {}
    # Rounding can take the divergence of identical logits below zero.
    figures = {KL_DIVERGENCE: max(found.mean_kl, 0), TOP_AGREEMENT: found.top_agreement}
    return {name: Measurement(value, n=1) for name, value in figures.items() if value is not None}


def _distance(kl: float, top: float | None, limits: Limits) -> Finding:
    figures = f"Mean KL divergence from the reference is {max(kl, 0):.3g} (at most {limits.max_kl:.3g})"
    if top is not None:
        figures += f", and {top:.0%} of top tokens agree (at least {limits.min_top_agreement:.0%})"
    message = f"{figures}. The limits are {limits.basis}."
    if kl > limits.max_kl:
        return wrong("reference-divergence", message, _RAISE.format("max_kl"))
    if top is not None and top < limits.min_top_agreement:
        return wrong("reference-divergence", message, _RAISE.format("min_top_agreement"))
    return note("divergence-passed", message)


def check_greedy(task: TaskSpec, plan: CorrectnessPlan, observation: Observation) -> Iterator[Finding]:
    """It also covers what KL divergence does not: the template's tags, and decoding token by token."""
    if plan.limits is None:
        return
    if not task.is_greedy:
        yield note(
            "greedy-not-run", "Answers were not compared with the reference's: 'temperature' is not 0."
        )
        return
    compared = sorted(_worst_answers(plan, observation))
    if not compared:
        yield note("greedy-not-run", "Answers were not compared with the reference's, which were empty.")
        return
    limits = _limits(task, plan.limits)
    if not limits.min_greedy_agreement and observation.divergence is None:
        yield note(
            "greedy-not-run", "Answers were not compared with the reference's: 'min_greedy_agreement' is 0."
        )
        return
    # Healthy copies part ways on an open question, so half as much is asked of its answer.
    weights = [1 if limits.is_the_jobs or plan.prompts[at].has_one_answer else 0.5 for _, at, _ in compared]
    share, least = fmean(each[0] for each in compared), limits.min_greedy_agreement * fmean(weights)
    message = f"{share:.0%} of the words of {len(compared)} greedy answers are the reference's"
    message += f" (at least {least:.0%})."
    if share >= least:
        yield note("greedy-passed", message)
        return
    _, index, text = compared[0]
    prompt = plan.prompts[index]
    right = quoted(prompt.reference_answer or "")
    example = f"To {quoted(prompt.text)} it says {quoted(text)}, and the reference {right}."
    yield wrong("reference-disagrees", f"Only {message} {example}", _RAISE.format("min_greedy_agreement"))


def agreement(answer: str, reference: str) -> float:
    """The share of the reference's first words that the answer begins with too, in their order."""
    right = _WORD.findall(reference.casefold())[:_WORDS_COMPARED]
    said = _WORD.findall(answer.casefold())[: len(right) + 4]
    return sum(block.size for block in SequenceMatcher(None, said, right).get_matching_blocks()) / len(right)


def _worst_answers(plan: CorrectnessPlan, observation: Observation) -> Iterator[tuple[float, int, str]]:
    """Of each prompt's repeats, the one that agrees least."""
    for index, prompt in enumerate(plan.prompts):
        texts = [each.text.decode(errors="replace") for each in observation.answers if each.prompt == index]
        if texts and prompt.reference_answer and _WORD.search(prompt.reference_answer):
            yield min((agreement(text, prompt.reference_answer), index, text) for text in texts)


def _limits(task: TaskSpec, planned: Limits) -> Limits:
    """A quantized cache loses something too, and may differ between the tasks that share a plan."""
    caches = [str(task.params.get(name, "f16")) for name in ("cache_type_k", "cache_type_v")]
    loss = allowance(*caches)
    if loss == allowance("f16") or planned.is_the_jobs:
        return planned
    return Limits(
        max_kl=planned.max_kl + loss.kl,
        min_top_agreement=min(planned.min_top_agreement, loss.top_agreement),
        min_greedy_agreement=min(planned.min_greedy_agreement, loss.greedy_agreement),
        basis=f"{planned.basis}, widened for the quantized cache",
    )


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
