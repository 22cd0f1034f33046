"""A command's output, read as its settings say."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from farm.engines.command.figures import captured, read_figure
from farm.engines.command.settings import CommandSettings
from farm.plugin import (
    Answer,
    Observation,
    Placement,
    StepResult,
    TaskSpec,
    Token,
    decode,
    find_all,
    matching,
    questions,
    strip_ansi,
    summarise,
)

_PHASES = {"prefill_tps": "prompt_tokens", "decode_tps": "decode_tokens"}


def _text(results: Sequence[StepResult]) -> str:
    streams = (stream for result in results for stream in (result.stdout, result.stderr))
    return decode(b"\n".join(streams))


def read_benchmark(settings: CommandSettings, task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    text = _text(results)
    generated = read_figure(settings.tokens_generated, text) if settings.tokens_generated else []
    generated = [count for count in generated if 0 <= count < math.inf]
    repeats = task.count("repeats") or 1
    measurements, missing = {}, []
    for name, figure in settings.metrics.items():
        claimed = task.count(_PHASES[name]) if name in _PHASES else None
        if claimed == 0:
            continue
        samples = read_figure(figure, text)
        if not samples:
            missing.append(f"a number for {name}")
            continue
        # A single figure is the program's own mean of its repeats.
        if 1 < len(samples) < repeats:
            missing.append(f"{repeats - len(samples)} of the {repeats} repeats of {name}")
        done = generated if name == "decode_tps" else []
        measurements[name] = replace(
            summarise(samples, claimed, done), unit=figure.unit, better=figure.better
        )
    if settings.tokens_generated and "decode_tps" in measurements and not generated:
        missing.append("the count of generated tokens")
    return Observation(measurements, ", ".join(missing) or None, _placement(settings, text))


def _placement(settings: CommandSettings, text: str) -> Placement:
    fallback = next(iter(matching(settings.fallback, text.splitlines())), None) if settings.fallback else None
    used = find_all(settings.accelerator, text) if settings.accelerator else []
    names = tuple(dict.fromkeys(name for match in used if (name := captured(match))))
    # With a pattern for the accelerator, its absence from the output is itself evidence.
    return Placement(names, fallback and fallback.strip(), load_log=settings.accelerator is not None)


def read_answers(settings: CommandSettings, task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    by_name = {result.step.name: result for result in results}
    answers, missing = [], []
    for question in questions(task):
        result = by_name.get(question.step)
        text = None if result is None else _answer(settings, result.stdout)
        if result is None or text is None:
            missing.append(question.lacking)
            continue
        tokens = _prompt_tokens(settings, result)
        if settings.token_ids and tokens is None:
            missing.append(f"the token ids of prompt {question.index + 1}")
        # No setting says why generation ended, so the limit may always have cut a character.
        answers.append(Answer(question.index, text, True, tokens, len(tokens) if tokens else None))
    placement = _placement(settings, _text(results))
    return Observation(missing=next(iter(missing), None), placement=placement, answers=tuple(answers))


def _answer(settings: CommandSettings, stdout: bytes) -> bytes | None:
    # Invalid UTF-8 is a symptom that the checks look for, so it must survive the search.
    text = strip_ansi(stdout.decode(errors="surrogateescape"))
    if settings.answer is not None:
        match = next(iter(find_all(settings.answer, text)), None)
        if match is None:
            return None
        text = captured(match)
    return text.rstrip("\r\n").encode(errors="surrogateescape")


def _prompt_tokens(settings: CommandSettings, result: StepResult) -> tuple[Token, ...] | None:
    if settings.token_ids is None:
        return None
    lists = " ".join(captured(match) for match in find_all(settings.token_ids, _text([result])))
    return tuple(Token(id=int(number)) for number in re.findall(r"-?\d{1,12}", lists)) or None
