"""Checks that a speed can be true, from the attempt's own figures."""

import math
from collections.abc import Iterator

from farm.checks.findings import disproof
from farm.model.metric import is_token_rate
from farm.model.verdict import DECODE, PREFILL, Finding, Verdict
from farm.sdk.case import Case, figure, phase

FEWEST_DECODED = 4
SHORT_RUN = 16
FAR_ABOVE_PREFILL = 1.5
EARLY_STOP_FIX = "Use a build that can be told not to stop early, or one that counts what it generated."

# A token's slack for the end-of-text step, which engines count in different ways.
_COUNT_TOLERANCE = 1
_CLOCK_TOLERANCE = 1.1
# Tokens a second. An engine that times an empty loop prints more, and no real model comes near.
_FASTEST = {PREFILL: 5e6, DECODE: 2e5}


def impossible_figures(case: Case) -> Iterator[Finding]:
    for name, speed in case.speeds.items():
        if not speed.is_real:
            early = "The model probably stopped at its first token (an early end of generation)."
            cause = early if name == DECODE else "Nothing was timed."
            yield disproof("not-a-speed", name, f"{phase(name)} is {speed.mean:g} tok/s. {cause}")
        elif speed.mean > _FASTEST.get(name, math.inf):
            yield disproof(
                "not-a-speed",
                name,
                f"{phase(name)} {figure(speed.mean)} tok/s leaves {1e6 / speed.mean:.2g} µs for a token. "
                "The model probably did not load, or stopped at once.",
            )


def stopped_early(case: Case) -> Iterator[Finding]:
    """Fewer tokens than asked make a speed false only when the engine divides by the number asked."""
    for name, speed in case.real_speeds.items():
        done, claimed, asked = speed.tokens_done, speed.tokens_claimed, case.tokens_asked(name)
        if done is None:
            continue
        if claimed and done + _COUNT_TOLERANCE < claimed:
            yield disproof(
                "stopped-early",
                name,
                f"{phase(name)} {figure(speed.mean)} tok/s counts {claimed} tokens, but generation ended "
                f"early, after {figure(done)}: the true speed is near {figure(speed.mean * done / claimed)}.",
                EARLY_STOP_FIX,
            )
        elif asked and SHORT_RUN <= done < asked - max(_COUNT_TOLERANCE, asked / 20):
            yield Finding(
                code="short-run",
                message=f"{phase(name)} ended after {figure(done)} of {asked} tokens; the speed is theirs.",
            )


def too_few_tokens(case: Case) -> Iterator[Finding]:
    for name, speed in case.speeds.items():
        asked = case.tokens_asked(name)
        tokens = next((n for n in (speed.tokens_done, speed.tokens_claimed, asked) if n is not None), None)
        if tokens is None or tokens >= SHORT_RUN:
            continue
        rests_on = f"{phase(name)} rests on {figure(tokens)} token{'' if tokens == 1 else 's'}"
        fell_short = asked is not None and tokens + _COUNT_TOLERANCE < asked
        rests_on += f" of the {asked} asked for" if fell_short else ""
        if name == DECODE and tokens < FEWEST_DECODED:
            cause = " Generation ended early." if fell_short else ""
            cause = cause or " Generation ended early, or was asked for no more." * case.evidence.imported
            yield disproof(
                "too-few-tokens",
                name,
                f"{rests_on}, and fewer than {FEWEST_DECODED} are no measurement.{cause}",
                "Ask for more tokens. If the model stopped by itself, check its output and chat template.",
            )
        else:
            yield Finding(
                code="short-run", message=f"{rests_on}; under {SHORT_RUN}, start-up costs weigh in."
            )


def contradicts_wall_time(case: Case) -> Iterator[Finding]:
    """The repeats cannot have taken longer than the process lived. The tokens asked for prove nothing."""
    lap = case.laps[-1]
    wall = sum(step.seconds or math.inf for step in lap.steps)
    implied = {
        name: (speed.n or 1) * tokens / speed.mean
        for name, speed in lap.observation.measurements.items()
        if is_token_rate(name) and speed.is_real and (tokens := speed.tokens_claimed or speed.tokens_done)
    }
    total = sum(implied.values())
    if total <= wall * _CLOCK_TOLERANCE:
        return
    culprits = [name for name, seconds in implied.items() if seconds > wall] or list(implied)
    speeds = " and ".join(f"{phase(n)} {figure(lap.observation.measurements[n].mean)}" for n in culprits)
    yield Finding(
        code="wall-time",
        verdict=Verdict.IMPLAUSIBLE,
        metrics=tuple(culprits),
        message=f"At {speeds} tok/s the repeats take {figure(total)} s, but the engine ran for only "
        f"{figure(wall)} s. It probably processed fewer tokens than it reports, or its clock is wrong.",
    )


def decode_outruns_prefill(case: Case) -> Iterator[Finding]:
    """Only a suspicion: it happens honestly, on a CPU with poor batched kernels for instance."""
    speeds = case.real_speeds
    if not (case.observation.may_stop_early and PREFILL in speeds and DECODE in speeds):
        return
    prefill, decode = speeds[PREFILL], speeds[DECODE]
    if decode.tokens_done is None and decode.mean > FAR_ABOVE_PREFILL * prefill.mean:
        yield Finding(
            code="decode-above-prefill",
            message=f"decode ({figure(decode.mean)} tok/s) is {decode.mean / prefill.mean:.1f}× prefill "
            f"({figure(prefill.mean)}), from an engine that hides an early end of generation.",
            next_step=EARLY_STOP_FIX,
        )
