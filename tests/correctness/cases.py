"""Cases for the correctness checks, composed by hand."""

from farm.kinds.correctness.checks import check_correctness
from farm.kinds.correctness.planning.limits import usual_limits
from farm.model.evidence import Control, Evidence
from farm.model.observation import Answer, Divergence, Observation
from farm.model.prompts import CorrectnessPlan, PlannedPrompt, Token
from farm.model.task import TaskSpec
from farm.sdk.case import Case

PARIS = "The capital of France is Paris."
LOOP = "the the " * 20


def prompt(text="What is the capital of France?", **more):
    return PlannedPrompt(text=text, max_tokens=32, **more)


def answer(text=PARIS, *, index=0, ids=None, **more):
    tokens = ids and tuple(each if isinstance(each, Token) else Token(id=each) for each in ids)
    return Answer(index, text.encode(), prompt_tokens=tokens, **more)


def seen(*answers, kl=None, top=1.0, missing=None):
    divergence = None if kl is None else Divergence(kl, top)
    return Observation(answers=answers or (answer(),), divergence=divergence, missing=missing)


def referenced(quantization="f16", reference_answer=PARIS, **more):
    prompts = (prompt(reference_answer=reference_answer, **more),)
    return CorrectnessPlan(prompts=prompts, limits=usual_limits(quantization, "f16"))


def check(plan, observation, control=None, **params):
    """The findings by code."""
    task = TaskSpec(kind="correctness", engine="e", engine_kind="e", correctness=plan, params=params)
    evidence = Evidence(task=task, control=control and Control(where="the host's CPU", steps=()))
    return {finding.code: finding for finding in check_correctness(Case(evidence, (), observation, control))}


def faults(findings):
    return [code for code, finding in findings.items() if finding.verdict]
