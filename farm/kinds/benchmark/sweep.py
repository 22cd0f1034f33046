"""The checks that see a whole sweep: points that contradict each other."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from farm.checks.findings import disproof
from farm.kinds.benchmark.plausibility import EARLY_STOP_FIX, FAR_ABOVE_PREFILL
from farm.model.metric import is_token_rate
from farm.model.result import JudgedTask
from farm.model.verdict import DECODE, PREFILL, Finding
from farm.sdk.case import figure, phase

_LENGTHS = ("prompt_tokens", "decode_tokens", "depth", "repeats")
_MILD_SETTINGS = {"precision", "kv"}
_CONTRADICTION = 3
_OTHER_SETTINGS_ALLOWANCE = 2
_CONTEXT_THAT_HALVES_SPEED = 2048
_DISAGREEMENT = 0.2
_MOST_COMPARED = 20
_QUORUM = 3


@dataclass(frozen=True)
class Point(JudgedTask):
    def speed(self, metric: str) -> float | None:
        found = self.judgement.metrics.get(metric)
        return found.mean if found and found.valid else None

    @cached_property
    def settings(self) -> dict[str, object]:
        return {name: value for name, value in self.task.point.items() if name not in _LENGTHS}

    @cached_property
    def decode(self) -> float:
        """Zero where it has none to be trusted."""
        return self.speed(DECODE) or 0

    @cached_property
    def context(self) -> float:
        prompt, decode, depth = (self.task.count(name) or 0 for name in _LENGTHS[:3])
        return max(0, prompt + depth + decode / 2)


def check_sweep(tasks: Sequence[JudgedTask]) -> list[tuple[int, Finding]]:
    sweep = [Point(each.key, each.task, each.device, each.judgement) for each in tasks]
    return [(point.key, finding) for point, finding in (*_contradictions(sweep), *_disagreements(sweep))]


def _contradictions(sweep: Sequence[Point]) -> Iterator[tuple[Point, Finding]]:
    """From the slowest up, so that no speed is held against one that was found false."""
    ranked = sorted((point for point in sweep if point.decode), key=lambda point: point.decode)
    speeds = [point.decode for point in ranked]
    believed: list[Point] = []
    for point in ranked:
        slower = (other for other in believed if point.decode > other.decode * _CONTRADICTION)
        far_slower = [other for other in slower if point.decode > other.decode * _allowance(point, other)]
        low, high = point.decode * (1 - _DISAGREEMENT), point.decode * (1 + _DISAGREEMENT)
        finding = _contradiction(point, far_slower, bisect(speeds, high) - bisect(speeds, low))
        if finding:
            yield point, finding
        if not (finding and finding.verdict) and len(believed) < _MOST_COMPARED:
            believed.append(point)


def _allowance(fast: Point, slow: Point) -> float:
    """How many times faster one point may honestly decode than another."""
    threads = (fast.task.count("threads") or 1) / (slow.task.count("threads") or 1)
    fast_prefill, slow_prefill = fast.speed(PREFILL), slow.speed(PREFILL)
    prefill = fast_prefill / slow_prefill if fast_prefill and slow_prefill else 1
    context = (_CONTEXT_THAT_HALVES_SPEED + slow.context) / (_CONTEXT_THAT_HALVES_SPEED + fast.context)
    settings = 1 if fast.settings == slow.settings else _OTHER_SETTINGS_ALLOWANCE
    return _CONTRADICTION * settings * max(1, threads, prefill) * max(1, context)


def _contradiction(point: Point, far_slower: Sequence[Point], agreeing: int) -> Finding | None:
    alike = [other for other in far_slower if _differ_mildly(point, other)]
    other = next(iter(alike or far_slower), None)
    if other is None:
        return None
    differences = [
        f"{key}={value}" for key, value in other.task.point.items() if point.task.point.get(key) != value
    ]
    message = (
        f"decode {figure(point.decode)} tok/s is {point.decode / other.decode:.0f}× the "
        f"{figure(other.decode)} tok/s of the same model with "
        f"{', '.join(differences) or 'the same parameters'}, which no such difference explains."
    )
    if _stopped_early(point, alike, agreeing):
        cause = " The model probably stopped early (an early end of generation)."
        return disproof("contradicts-sweep", DECODE, message + cause, EARLY_STOP_FIX)
    is_odd = alike or point.judgement.decode_count == "may-stop-early"
    return Finding(code="uneven-sweep", message=message) if is_odd else None


def _differ_mildly(point: Point, other: Point) -> bool:
    """Other settings, such as too many threads, can honestly cost decode almost any factor."""
    return {name for name, _ in point.settings.items() ^ other.settings.items()} <= _MILD_SETTINGS


def _stopped_early(point: Point, alike: Sequence[Point], agreeing: int) -> bool:
    """The slow point could be the odd one, so it takes a second sign to convict the fast one."""
    above_prefill = point.decode / (point.speed(PREFILL) or point.decode)
    if point.judgement.decode_count != "may-stop-early":
        return point.judgement.decode_count == "unproven" and above_prefill > FAR_ABOVE_PREFILL
    if above_prefill > 1 or len(alike) != 1:
        return above_prefill > 1 or bool(alike)
    return agreeing < _QUORUM or point.decode > 2 * alike[0].decode * _allowance(point, alike[0])


def _disagreements(sweep: Sequence[Point]) -> Iterator[tuple[Point, Finding]]:
    first_with: dict[object, Point] = {}
    for point in sweep:
        first = first_with.setdefault((frozenset(point.task.point.items()), point.task.round), point)
        for metric in filter(is_token_rate, point.judgement.metrics):
            before, after = first.speed(metric), point.speed(metric)
            if before and after and abs(after / before - 1) > _DISAGREEMENT:
                message = (
                    f"{phase(metric)} {'fell' if after < before else 'rose'} from {figure(before)} to "
                    f"{figure(after)} tok/s ({after / before - 1:+.0%}) between two runs of one "
                    "configuration. Heat is the usual cause."
                )
                yield point, Finding(code="runs-disagree", message=message)
