"""Reads the timings that generation prints, from 2024's `llama_print_timings` to today's chat program."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from farm.engines.llama_cpp.clues import CluedPattern
from farm.plugin import NUMBER, Measurement

# Some programs take the user's locale, and with it a decimal comma.
_FIGURE = rf"(?:[0-9]{{1,20}},[0-9]{{1,9}}|{NUMBER})"
_PHASE = CluedPattern(
    rf"(prompt )?eval time += +({_FIGURE}) ms / +([0-9]{{1,9}}) (?:tokens|runs) *"
    rf"\([^()\n]{{0,60}}per token, +({_FIGURE})(?:\(ind\))? t",
    clues=("eval time",),
)
_LOAD = CluedPattern(rf"\bload time += +({_FIGURE}) ms", clues=("load time",))
_CHAT = re.compile(rf"\[ Prompt: ({_FIGURE}) t/s \| Generation: ({_FIGURE}) t/s \]")
_SERVER_REPLY = re.compile(
    rf'"(prompt|predicted)_n": ?([0-9]{{1,9}}),[^{{}}]{{0,200}}?"\1_per_second": ?({NUMBER})\s*[,}}]'
)
_PERPLEXITY = re.compile(rf"Final estimate: PPL[^=\n]{{0,60}}(?:=[^=\n]{{0,20}})?= ({NUMBER}) \+/- ")
_CHUNK_WITHOUT_A_NUMBER = re.compile(r"\[[0-9]+\](-?nan|inf),")


@dataclass(frozen=True, slots=True)
class Timing:
    metric: str
    speed: float
    tokens: int | None = None
    untimed: bool = False
    """The phase never ran, or its clock was off. The program prints `0.00 ms / 1 tokens` all the same."""

    def measurement(self) -> Measurement:
        done = 0 if self.untimed and (self.tokens or 0) <= 1 else self.tokens
        return Measurement(
            self.speed, n=1, samples=(self.speed,), tokens_claimed=self.tokens, tokens_done=done
        )


@lru_cache(maxsize=1)  # One log is asked for them several times in a row.
def read_timings(text: str) -> Mapping[str, Timing]:
    """By metric. Where a run prints them more than once, the last with token counts win."""
    timings = []
    for prefill, decode in _CHAT.findall(text):
        timings += [Timing("prefill_tps", _figure(prefill)), Timing("decode_tps", _figure(decode))]
    for phase, tokens, speed in _SERVER_REPLY.findall(text):
        timings.append(Timing(_metric(phase), float(speed), int(tokens)))
    for phase, spent, tokens, speed in _PHASE.findall(text):
        timings.append(Timing(_metric(phase), _figure(speed), int(tokens), untimed=_figure(spent) == 0))
    return {timing.metric: timing for timing in timings}


def read_load_seconds(text: str) -> float | None:
    """The first. It runs up to the end of the model's first pass, which pages the weights in."""
    found = _LOAD.search(text)
    return _figure(found[1]) / 1000 or None if found else None


def read_perplexity(text: str) -> Measurement | None:
    """Once a chunk is not a number, no final estimate follows."""
    found = _PERPLEXITY.search(text) or _CHUNK_WITHOUT_A_NUMBER.search(text)
    return found and Measurement(float(found[1]), n=1, better="lower")


def measured(timings: Mapping[str, Timing]) -> dict[str, Timing]:
    """A prompt of one token has no prefill: the program counts it as decoding."""
    return {
        metric: timing
        for metric, timing in timings.items()
        if not (metric == "prefill_tps" and timing.untimed and (timing.tokens or 0) <= 1)
    }


def _metric(phase: str) -> str:
    return "prefill_tps" if phase.startswith("prompt") else "decode_tps"


def _figure(text: str) -> float:
    return float(text.replace(",", "."))
