"""How warm a phone may start a benchmark, from how earlier ones warmed it.

The chip's peak is read off the curve of an earlier task, and moved by as much of the difference between the
two starts as lasts until then. A warm start must stay clear of every cap, and a cool one of those that
would make it `throttled`.
"""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise, takewhile
from operator import ge

from farm.checks.clocks import CAP_MARGIN, cap_depth, held_clocks
from farm.model.artifact import Inputs
from farm.model.evidence import Evidence
from farm.model.heat import Reading, Warming
from farm.model.task import TaskSpec
from farm.model.verdict import Finding

_SIZES = ("prompt_tokens", "decode_tokens", "depth", "repeats")
"""A task takes at most twice as long if one of these is doubled."""
_POINTS = 12
_FEWEST_POINTS = 3
_FEWEST_TASKS = 3
"""To guess the length of a task that is like none of them."""
_CURVES = 3
_SAME_LENGTH = 0.1
_LEAST_COVER = 0.6
"""A curve says nothing of a task of which it spans less than this."""
_CHIP, _BODY = 1, 2
# Each start may be this much warmer than any before it, and so may each peak until the phone shows its limit.
_STEP_C = {_CHIP: 8.0, _BODY: 1.0}
_PEAK_STEP_C = 1.5
_SLIGHTEST_CAP = 0.02


@dataclass(frozen=True)
class Forecast:
    seconds: float
    curves: Sequence[Warming]
    warm_limit: float
    """The highest peak for a start above the limit for cool."""
    cool_limit: float
    warmest_start: tuple[float, float]

    def peak(self, now: Reading) -> float:
        if now.chip_c is None or now.body_c is None:
            return math.inf
        return max(_peak(each, self.seconds, now.chip_c, now.body_c) for each in self.curves)

    def excess(self, now: Reading) -> float:
        """The degrees by which it is still too warm for a warm start."""
        chip, body = self.warmest_start
        return max(self.peak(now) - self.warm_limit, (now.chip_c or 0) - chip, (now.body_c or 0) - body)


def forecast_for(task: TaskSpec, inputs: Inputs, earlier: Sequence[Warming]) -> Forecast | None:
    """`earlier` is oldest first. None where it tells too little."""
    alike = _alike(task, inputs, earlier)
    # The sides of a pair must start alike, and a curve for each would start the quicker one warmer.
    if not _is_foreseeable(task) or task.round is not None or any(each.slowed_unseen for each in earlier):
        return None
    if not alike and len(earlier) < _FEWEST_TASKS:
        return None
    seconds = _expected_seconds(_sizes(task), alike) or max(each.seconds for each in earlier)

    def covering(among: Sequence[Warming]) -> list[Warming]:
        usable = [each for each in among if len(each.curve) >= _FEWEST_POINTS]
        spans = [min(each.curve[-1][0], seconds) for each in usable]
        least = max(_LEAST_COVER * seconds, 0.85 * max(spans, default=0))
        return [each for each, span in zip(usable, spans, strict=True) if span >= least][-_CURVES:]

    if not (curves := covering(alike) or covering(earlier)):
        return None
    capped_at = min((each.capped_at for each in earlier if each.capped_at is not None), default=math.inf)
    held_at = min((each.held_at for each in earlier if each.held_at is not None), default=math.inf)
    chips = [chip for each in earlier for _, chip, _ in each.curve]
    uncapped, unheld = (max((c for c in chips if c < at), default=-math.inf) for at in (capped_at, held_at))
    if uncapped == -math.inf:
        return None
    chip, body = (max(each.curve[0][node] for each in earlier) + _STEP_C[node] for node in (_CHIP, _BODY))
    warm_limit = min(uncapped + _PEAK_STEP_C, (uncapped + capped_at) / 2)
    return Forecast(seconds, curves, warm_limit, (unheld + held_at) / 2, (chip, body))


def _is_foreseeable(task: TaskSpec) -> bool:
    """A GPU or an NPU heats in its own way, and most phones hide their caps."""
    return not task.wants_accelerator and "sustained" not in task.params


def warming_of(evidence: Evidence, findings: Sequence[Finding] = ()) -> Warming | None:
    """None unless a whole benchmark ran, on a phone whose sensors would have shown it being held back."""
    gate, task, steps = evidence.gate, evidence.task, evidence.steps
    if gate is None or gate.unmet or not steps or not _is_foreseeable(task) or evidence.ending != "completed":
        return None
    if any(step.exit_status != 0 or step.step.role != "measured" for step in steps):
        return None
    began, last = steps[0].started, steps[-1]
    if began is None or last.started is None or last.seconds is None:
        return None
    ended = last.started + last.seconds
    trace = [each for each in evidence.trace if began < each.at <= ended]
    read = (1 if each.status else cap_depth(each, evidence) for each in trace)
    if len(depths := [depth for depth in read if depth is not None]) < len(trace):
        return None
    is_held = bool(held_clocks(evidence, ["cpu"])) or any(each.status for each in trace)
    uncapped = _count_within(_SLIGHTEST_CAP, depths)
    # A governor may dip for a moment at any temperature, so a cap that lasts two samples comes first.
    firsts = (
        _count_within(CAP_MARGIN, each) for each in (map(min, depths, depths[1:] + depths[-1:]), depths)
    )
    free = next((first for first in firsts if is_held and first < len(trace)), len(trace))
    points = [
        (round(max(each.at - began, 0), 2), each.chip_c, each.body_c)
        for each in (gate.reading, *trace[:free])
        if each.chip_c is not None and each.body_c is not None
    ]
    if len(points) <= free:
        return None
    kept = sorted({round(step * free / (_POINTS - 1)) for step in range(_POINTS)})
    return Warming(
        work=_work(task, evidence.inputs),
        sizes=_sizes(task),
        params=_other_params(task),
        seconds=round(ended - began, 2),
        curve=tuple(points[index] for index in kept),
        held_at=trace[free].chip_c if free < len(trace) else None,
        capped_at=trace[uncapped].chip_c if uncapped < len(trace) else None,
        slowed_unseen=not is_held and any(each.code == "repeats-declined" for each in findings),
    )


def _count_within(most: float, depths: Iterable[float]) -> int:
    return len(list(takewhile(partial(ge, most), depths)))


def _alike(task: TaskSpec, inputs: Inputs, earlier: Sequence[Warming]) -> list[Warming]:
    """Its own earlier runs, or else those that differ only in sizes and in what never changed a length."""
    work, params = _work(task, inputs), _other_params(task)
    same_work = [each for each in earlier if each.work == work]
    # More threads may take just as long, and yet heat more.
    if own := [each for each in same_work if (each.params, each.sizes) == (params, _sizes(task))]:
        return own
    harmless: dict[str, bool] = {}
    for one, other in combinations(same_work, 2):
        if one.sizes == other.sizes and len(names := _differing(one.params, other.params)) == 1:
            is_as_long = math.isclose(one.seconds, other.seconds, rel_tol=_SAME_LENGTH)
            harmless[names[0]] = harmless.get(names[0], True) and is_as_long
    return [each for each in same_work if all(map(harmless.get, _differing(each.params, params)))]


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return [name for name in {*one, *other} if one.get(name) != other.get(name)]


def _work(task: TaskSpec, inputs: Inputs) -> str:
    """Without the build, so that last night's run speaks for tonight's."""
    model = inputs.model and inputs.model.name
    return _short_hash((task.engine, task.settings, model, task.quantization, task.args))


def _other_params(task: TaskSpec) -> dict[str, str]:
    return {name: _short_hash(value) for name, value in task.point.items() if name not in _sizes(task)}


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _sizes(task: TaskSpec) -> dict[str, int]:
    return {name: size for name in _SIZES if (size := task.count(name))}


def _expected_seconds(sizes: dict[str, int], alike: Sequence[Warming]) -> float | None:
    if same := [each.seconds for each in alike if each.sizes == sizes]:
        return max(same[-_CURVES:])
    similar = (each for each in alike if each.sizes.keys() == sizes.keys())
    return min((each.seconds * _growth(each.sizes, sizes) for each in similar), default=None)


def _growth(before: dict[str, int], now: dict[str, int]) -> float:
    """At most. The tokens' times add up, and the repeats multiply them."""
    ratios = {name: max(size / before[name], 1) for name, size in now.items()}
    return ratios.pop("repeats", 1) * max(ratios.values(), default=1)


def _peak(earlier: Warming, seconds: float, chip: float, body: float) -> float:
    start = earlier.curve[0]
    lasting = (
        (chip - start[_CHIP]) * _memory(earlier, _CHIP, seconds),
        (body - start[_BODY]) * _memory(earlier, _BODY, seconds),
    )
    return _at(earlier, _CHIP, seconds) + sum(lasting)


def _at(warming: Warming, node: int, seconds: float) -> float:
    """Past its end, the curve goes on as over its last stretch, which errs on the warm side."""
    curve = warming.curve
    before, after = next(
        (pair for pair in pairwise(curve) if pair[1][0] >= seconds),
        (curve[-1 - max(len(curve) // 4, 1)], curve[-1]),
    )
    slope = (after[node] - before[node]) / max(after[0] - before[0], 0.01)
    return after[node] + (max(slope, 0) if seconds > after[0] else slope) * (seconds - after[0])


def _memory(warming: Warming, node: int, seconds: float) -> float:
    """The share of a difference at the start that is left after so long. It fades as the curve flattens."""
    span = warming.curve[-1][0]
    first, middle, last = (_at(warming, node, span * share) for share in (0, 0.5, 1))
    flattening = min(max((last - middle) / (middle - first), 0), 1) if middle > first else 1
    return math.pow(flattening, 2 * seconds / span)
