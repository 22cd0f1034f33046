"""A benchmark's metrics, from all the runs of its program."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from farm.engines.command.reading import read_placement
from farm.engines.command.run import NoNumberError, Run
from farm.engines.command.settings import CommandSettings, Figure
from farm.engines.command.sources import logcat, output
from farm.plugin import (
    DECODE,
    LOAD_TIME,
    PREFILL,
    TTFT,
    Measurement,
    Observation,
    StepResult,
    TaskSpec,
    summarise,
)

_PHASES = {PREFILL: "prompt_tokens", DECODE: "decode_tokens"}
_TIMES = (TTFT, LOAD_TIME)
_COUNTED = {PREFILL: "the count of prompt tokens", DECODE: "the count of generated tokens"}


def runs_wanted(settings: CommandSettings, task: TaskSpec) -> int:
    return 1 if "repeats" in settings.placeholders else task.count("repeats") or 1


def read_benchmark(settings: CommandSettings, task: TaskSpec, results: Sequence[StepResult]) -> Observation:
    runs, wanted = [Run(settings, task, result) for result in results], runs_wanted(settings, task)
    repeats = task.count("repeats") or 1
    skipped = {name for name, length in _PHASES.items() if task.count(length) == 0}
    counts = {PREFILL: settings.tokens_prompted, DECODE: settings.tokens_generated}
    measurements, missing = {}, []
    for name, figure in settings.metrics.items():
        inputs = settings.inputs(figure)
        follows_from = tuple(each for each in inputs if each in settings.metrics)
        if skipped & {name, *follows_from}:
            continue
        samples, lacking = _gathered(figure, f"a number for {name}", runs, wanted, is_time=name in _TIMES)
        missing += lacking
        if not samples:
            continue
        # A single figure is the program's own mean of its repeats.
        if wanted == 1 and 1 < len(samples) < repeats:
            missing.append(f"{repeats - len(samples)} of the {repeats} repeats of {name}")
        claimed, done = task.count(_PHASES.get(name, "")), list[float]()
        if count := counts.get(name):
            done, lacking = _gathered(count, _COUNTED[name], runs, wanted, is_count=True)
            missing += lacking
            # Only a speed that divides the tokens asked for is made false by an early stop.
            if _PHASES[name] not in inputs and _rests_on(settings, figure, count):
                claimed = None
        measurements[name] = _described(summarise(samples, claimed, done), name, settings, follows_from)
    if 0 < len(runs) < wanted:
        missing.append(f"{wanted - len(runs)} of the {wanted} repeats")
    tags = dict.fromkeys(figure.logcat for figure in settings.figures if figure.logcat)
    said = [*map(output, results), *(logcat(result, tag) for result in results for tag in tags)]
    return Observation(
        measurements,
        ", ".join(missing) or None,
        read_placement("\n".join(said), settings.fallback, settings.accelerator),
    )


def _gathered(
    figure: Figure,
    what: str,
    runs: Sequence[Run],
    wanted: int,
    *,
    is_count: bool = False,
    is_time: bool = False,
) -> tuple[list[float], list[str]]:
    """The numbers of all runs, and what to say of the runs that have none."""
    numbers: list[float] = []
    lacking: dict[str, list[str]] = defaultdict(list)
    for repeat, run in enumerate(runs, 1):
        found, reason = [], ""
        try:
            found = [each for each in run.numbers(figure) if not is_count or 0 <= each < math.inf]
        except NoNumberError as error:
            reason = f" ({error})" if str(error) else ""
        # A stamp that the program never set would otherwise give the shortest wait of all.
        if is_time and any(each < 0 for each in found):
            found, reason = [], " (it is below zero, which no time is)"
        numbers += found
        if not found:
            lacking[reason].append(str(repeat))
    said = []
    for reason, repeats in lacking.items():
        where = f" in repeat{'s' * (len(repeats) > 1)} {', '.join(repeats)} of {wanted}"
        said.append(f"{what}{where if len(repeats) < wanted else ''}{reason}")
    return numbers, said if runs else [what]


def _rests_on(settings: CommandSettings, speed: Figure, count: Figure) -> bool:
    def places(figure: Figure) -> set[str]:
        used = [figure, *(settings.named[name] for name in settings.inputs(figure) if name in settings.named)]
        return {each.model_dump_json(include=set(Figure.model_fields)) for each in used if not each.expr}

    return bool(speed.expr and places(count)) and places(count) <= places(speed)


def _described(
    measurement: Measurement, name: str, settings: CommandSettings, follows_from: tuple[str, ...]
) -> Measurement:
    figure = settings.metrics[name]
    source = "derived" if figure.expr else "engine" if name in _TIMES else None
    return replace(
        measurement, unit=figure.unit, better=figure.better, source=source, follows_from=follows_from
    )
