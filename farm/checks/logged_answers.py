"""What an imported log shows of the model's output, beside its speeds."""

import math
from collections.abc import Iterator

from farm.checks.findings import note, wrong
from farm.checks.garbled import Garbling, diagnose
from farm.model.observation import Answer
from farm.model.verdict import PERPLEXITY, Finding
from farm.sdk.case import Case

# A person may have put dots or a word in place of the answer.
_SHORTEST = 12
# The echo of a prompt holds tags, and a paste can damage characters.
_ONLY_SUSPECT = ("leaked-control-token", "invalid-utf8", "empty-output")


def check_logged_answers(case: Case) -> Iterator[Finding]:
    if not case.evidence.imported:
        return
    signs = [
        (sign, answer)
        for answer in case.observation.answers
        if len(answer.text) >= _SHORTEST
        and (sign := diagnose(answer.text, prompt=answer.asked, cut_short=answer.cut_short))
    ]
    if proof := next((sign for sign, answer in signs if _proves(sign, answer)), None):
        yield wrong(proof.code, f"The answer in the log is garbled. {proof.message}")
    elif signs:
        yield note("answer-suspect", f"{signs[0][0].message} How it was run or saved may explain that.")
    perplexity = case.observation.measurements.get(PERPLEXITY)
    if perplexity and not math.isfinite(perplexity.mean):
        yield wrong("nan-logits", f"The model's logits are not numbers: its perplexity is {perplexity.mean}.")


def _proves(sign: Garbling, answer: Answer) -> bool:
    return sign.code not in _ONLY_SUSPECT and not (answer.forced and sign.code == "repeating-output")
