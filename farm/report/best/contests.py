"""Sorts results into the settings that may be ranked against each other."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from farm.model.metric import MetricType, main_metrics, metric_types
from farm.model.result import Result
from farm.model.task import AFFECTS_OUTPUT
from farm.model.values import Param
from farm.model.verdict import DECODE, OUTPUT_RATE
from farm.report import wording
from farm.report.best.setting import Setting
from farm.report.cells import METERED, cell_key, classes_measured_apart, devices_label

_WORKLOAD = ("prompt_tokens", "decode_tokens", "depth", "kv", "requests", "sustained")
"""What is asked of the engine. A shorter prompt is no better way to run a model."""
_OF_MEASURING = ("repeats", "load_time")


@dataclass(frozen=True)
class Contest:
    """The settings that ran one workload of one model, on one class of device."""

    device: str
    simulated: bool
    model: str | None
    kind: str
    workload: Mapping[str, Param]
    settings: Sequence[Setting]
    source: str | None = None
    """The kind of power sensor, where several kinds have split the settings."""

    @property
    def title(self) -> str:
        """`smollm2 on phone-a, prompt=128 decode=32`"""
        where = (self.device or "no device") + " (simulated)" * self.simulated
        kind = wording.kind_label(self.settings[0].first)
        work = f"{kind} {wording.parameters(self.workload)}".strip()
        meter = self.source and f"measured by {self.source}"
        return ", ".join(filter(None, (f"{self.model} on {where}" if self.model else where, work, meter)))

    @cached_property
    def types(self) -> dict[str, MetricType]:
        """Of every metric that a task gave, valid or not."""
        tasks = (task for each in self.settings for task in (*each.invocations, *each.checks))
        return {each.name: each for each in metric_types(task.metrics for task in tasks)}

    @cached_property
    def speed(self) -> MetricType | None:
        """What its tasks are run for."""
        own = metric_types(task.metrics for each in self.settings for task in each.invocations)
        usual = (self.types[name] for name in (OUTPUT_RATE, DECODE) if name in self.types)
        return next(usual, None) or next(iter(main_metrics(own)), None)

    @cached_property
    def labels(self) -> dict[Setting, str]:
        """Each one's quantization, and whatever else tells it from the others."""
        traits = {each: _traits(each) for each in self.settings}
        names = dict.fromkeys(name for own in traits.values() for name in own)
        telling = [name for name in names if len({own.get(name) for own in traits.values()}) > 1]
        labels = {
            each: " ".join(own[name] for name in own if name in telling or name == "quantization")
            or each.first.engine
            for each, own in traits.items()
        }
        twins: dict[str, list[Setting]] = defaultdict(list)
        for each, label in labels.items():
            twins[label].append(each)
        return {
            each: label + (f" ({each.first.task} of {each.first.run})" if len(twins[label]) > 1 else "")
            for each, label in labels.items()
        }

    def by_source(self, metric: str) -> list["Contest"]:
        """Two kinds of power sensor measure different things. A setting with no figure joins the first."""
        parts: dict[str | None, list[Setting]] = defaultdict(list)
        unmeasured = []
        for each in self.settings if metric in METERED else ():
            sources = dict.fromkeys(task.metrics[metric].source for task in each.measuring(metric))
            for source in sources:
                own = [t for t in each.invocations if t.value(metric) is None or _source(t, metric) == source]
                parts[source].append(replace(each, invocations=own))
            unmeasured += [] if sources else [each]
        if len(parts) < 2:
            return [self]
        next(iter(parts.values())).extend(unmeasured)
        return [replace(self, settings=own, source=source or "the engine") for source, own in parts.items()]


def _source(result: Result, metric: str) -> str | None:
    return result.metrics[metric].source


def _traits(setting: Setting) -> dict[str, str]:
    first = setting.first
    named = {"engine": first.engine, "quantization": first.quantization}
    params = {f"={name}": wording.parameters({name: value}) for name, value in setting.params.items()}
    return {name: text for name, text in named.items() if text} | params


class _Place(NamedTuple):
    """A class of device, or one device where the job measured each."""

    device: str
    simulated: bool


_NOWHERE = _Place("", simulated=False)


def contests_of(results: Iterable[Result]) -> list[Contest]:
    placed = list(_placed([each for each in results if each.measured or each.kind == "correctness"]))
    checks: dict[object, list[Result]] = defaultdict(list)
    on_it: dict[_Place, list[Result]] = defaultdict(list)
    tasks: dict[tuple[_Place, str | None, str, frozenset[tuple[str, Param]]], list[Result]] = {}
    for place, each in placed:
        on_it[place].append(each)
        if each.measured:
            workload = frozenset(_workload(each).items())
            tasks.setdefault((place, each.model, each.kind, workload), []).append(each)
        else:
            checks[place, each.model, each.engine, each.quantization].append(each)
    names = {place: devices_label(own) for place, own in on_it.items()}
    found = []
    for (place, model, kind, _), own in tasks.items():
        settings = [
            Setting(
                _settings(alike[0]),
                alike,
                _checks_of(alike, checks[place, model, alike[0].engine, alike[0].quantization]),
            )
            for alike in _by_setting(own)
        ]
        found.append(Contest(names[place], place.simulated, model, kind, _workload(own[0]), settings))
    return found


def _placed(results: Sequence[Result]) -> Iterator[tuple[_Place, Result]]:
    """A task that reached no device belongs wherever its run's engine ran, and this task is missing."""
    apart = classes_measured_apart(results)
    places: dict[str, _Place] = {}
    used: dict[object, dict[_Place, None]] = defaultdict(dict)
    for each in (each for each in results if each.device):
        alike = cell_key(each).device
        place = _Place(each.device or "" if alike in apart else alike, each.simulated)
        places[each.task] = place
        for key in (each.run, (each.run, each.engine), _question(each)):
            used[key][place] = None
    for each in results:
        if each.task in places:
            yield places[each.task], each
            continue
        possible = used[each.run, each.engine] or used[each.run] or [_NOWHERE]
        missing = [place for place in possible if place not in used[_question(each)]]
        yield from ((place, each) for place in missing or [_NOWHERE])


def _question(result: Result) -> object:
    return result.run, result.round, cell_key(result)._replace(device="")


def _workload(result: Result) -> dict[str, Param]:
    found = {name: result.params[name] for name in _WORKLOAD if name in result.params}
    return {name: value for name, value in found.items() if (name, value) != ("depth", 0)}


def _settings(result: Result) -> dict[str, Param]:
    return {name: value for name, value in result.params.items() if name not in (*_WORKLOAD, *_OF_MEASURING)}


def _by_setting(results: Sequence[Result]) -> Iterator[list[Result]]:
    """Another build or model file is another setting, even under the same name."""
    named: dict[object, list[Result]] = defaultdict(list)
    for each in results:
        named[each.engine, each.quantization, frozenset(_settings(each).items())].append(each)
    for own in named.values():
        files = {each.run: (each.build, each.model_hash) for each in own if each.build or each.model_hash}
        alike: dict[object, list[Result]] = defaultdict(list)
        for each in own:
            has_files = each.build or each.model_hash
            alike[(each.build, each.model_hash) if has_files else files.get(each.run)].append(each)
        yield from alike.values()


def _checks_of(invocations: Sequence[Result], checks: Sequence[Result]) -> list[Result]:
    """Those that ran as the setting did. Of several, those that also share its other parameters."""
    task = next((each for each in invocations if each.device), invocations[0])
    runs = {each.run for each in invocations}
    alike = [each for each in checks if _ran_alike(each, task, is_same_job=each.run in runs)]
    for name, value in _settings(task).items():
        if any(each.params.get(name) == value for each in alike):
            alike = [each for each in alike if each.params.get(name, value) == value]
    return alike


def _ran_alike(check: Result, task: Result, *, is_same_job: bool) -> bool:
    files = (check.build, task.build), (check.model_hash, task.model_hash)
    if any(one and other and one != other for one, other in files):
        return False
    names = {*check.params, *task.params}
    if is_same_job:
        # There a check inherits what affects the output. In another job, what it lacks was not checked.
        names = check.params.keys() & {*task.params, *AFFECTS_OUTPUT}
    ours, theirs = ({"backend": "cpu", **each.params} for each in (check, task))
    # Names in capitals are environment variables, which the job made axes.
    return all(
        ours.get(name) == theirs.get(name) for name in names if name in AFFECTS_OUTPUT or name.isupper()
    )
