"""The engine's second run: one that decodes for long, and when within it the engine surely did."""

import math
from collections.abc import Iterator, Sequence

from farm.kinds.benchmark.energy.unknown import LONGER_WINDOW, EnergyUnknownError
from farm.model.evidence import EnergyRecord, StepResult
from farm.model.metric import is_token_rate
from farm.model.observation import Measurement
from farm.model.task import TaskSpec
from farm.model.values import Param
from farm.model.verdict import DECODE
from farm.sdk.case import figure
from farm.sdk.engine import find_engine

_MOST_REPEATS = 10_000
_SPARE = 1.1
_SHRINK = 0.85


def second_runs(task: TaskSpec, timed: Sequence[StepResult], window: float) -> Iterator[TaskSpec]:
    """Copies of the task that decode in one stretch, the best first. An engine may refuse the longer ones."""
    engine, lap = find_engine(task.engine_kind), [each for each in timed if each.lap == timed[-1].lap]
    speeds = engine.observe(task, lap).measurements
    decode, known = speeds[DECODE], engine.parameters(task.kind, task.settings)
    walls = [each.seconds or 0 for each in lap if each.step.role == "measured"]
    params = {name: value for name, value in task.params.items() if name != "sustained"}
    asked = task.count("decode_tokens")

    def copy(seconds: float, changed: dict[str, Param]) -> TaskSpec:
        return task.model_copy(update={"params": changed, "timeout": task.timeout + 2 * seconds})

    # The window is shorter than the decoding by all else that the engine does.
    phases = {name: _seconds(each) for name, each in speeds.items() if is_token_rate(name) and each.is_real}
    seconds = _SPARE * (window + max(sum(walls) - sum(phases.values()), 0) / len(walls))
    if asked and _can_skip_the_prompt(task):
        repeats = min(math.ceil(seconds * decode.mean / asked), _MOST_REPEATS)
        alone = {name: value for name, value in params.items() if name != "kv"}
        yield copy(seconds, alone | {"prompt_tokens": 0, "repeats": repeats})
    once = params | ({"repeats": 1} if "repeats" in known else {})
    seconds += _SPARE * (sum(phases.values()) - phases.get(DECODE, 0)) / (decode.n or 1)
    tokens = math.ceil(seconds * decode.mean)
    while asked and tokens > asked:
        yield copy(seconds, once | {"decode_tokens": tokens})
        tokens = int(tokens * _SHRINK)
    yield copy(seconds, once)


def decoding_window(task: TaskSpec, record: EnergyRecord, decode: Measurement) -> tuple[float, float]:
    """Wherever in a run of W seconds a stretch of D seconds lies, it covers the time from W - D to D."""
    if decode.tokens_done is None and not (decode.tokens_claimed and _can_skip_the_prompt(task)):
        raise EnergyUnknownError(
            "the engine does not tell how many tokens it generated, and so not for how long it decoded",
            "Give a command 'tokens_generated' under engine. With MNN, use a model that lists stop tokens.",
        )
    is_one_stretch = (decode.n or 1) == 1 or (_can_skip_the_prompt(task) and not task.count("prompt_tokens"))
    if not is_one_stretch or sum(each.step.role == "measured" for each in record.steps) > 1:
        raise EnergyUnknownError(
            "the engine repeats its test, so its decoding cannot be told from its prefill",
            "Let farm set the number of repeats, with {repeats} in the command.",
        )
    seconds, wall = _seconds(decode), record.ended - record.began
    if seconds <= wall / 2:
        can_grow = task.count("decode_tokens") is not None
        raise EnergyUnknownError(
            f"the engine decoded for only {figure(seconds)} s of {figure(wall)} s, which cannot be told from "
            "its loading and prefill",
            f"{LONGER_WINDOW} The engine's context must hold that many tokens."
            if can_grow
            else "Let farm lengthen the answer, with {decode_tokens} in the command.",
        )
    return max(record.ended - seconds, record.began), min(record.began + seconds, record.ended)


def overall_speed(decode: Measurement) -> float:
    """All tokens over all the time. The mean of the repeats' speeds is higher."""
    if decode.samples and min(decode.samples) > 0:
        return len(decode.samples) / sum(1 / each for each in decode.samples)
    return decode.mean


def _seconds(speed: Measurement) -> float:
    tokens = min(filter(None, (speed.tokens_done, speed.tokens_claimed)), default=0)
    return (speed.n or 1) * tokens / overall_speed(speed)


def _can_skip_the_prompt(task: TaskSpec) -> bool:
    """llama-bench and llm_bench then decode their repeats back to back. Of others, that is not known."""
    if task.engine_kind == "mnn":
        return task.settings.get("tool") != "llm_demo"
    return task.engine_kind == "llama.cpp" and not ("context" in task.params or task.count("depth"))
