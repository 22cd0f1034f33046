"""The wait for the first token, where the engine tells only the speed of its prefill."""

from dataclasses import replace

from farm.model.observation import Measurement
from farm.model.verdict import PREFILL, TTFT
from farm.sdk.case import Case
from farm.sdk.output import summarise


def first_token(case: Case) -> dict[str, Measurement]:
    """The prefill yields the first token. This leaves out tokenizing and sampling."""
    prefill = case.real_speeds.get(PREFILL)
    tokens = prefill and (prefill.tokens_done or prefill.tokens_claimed or case.tokens_asked(PREFILL))
    if prefill is None or not tokens:
        return {}
    if prefill.samples and min(prefill.samples) > 0:
        waits = summarise([1000 * tokens / speed for speed in prefill.samples])
    else:
        mean = 1000 * tokens / prefill.mean
        waits = Measurement(mean, prefill.stdev and mean * prefill.stdev / prefill.mean, prefill.n)
    return {TTFT: replace(waits, source="derived", follows_from=(PREFILL,))}
