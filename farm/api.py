"""Submit jobs, wait for them, and read and compare their results. docs/api.md describes it.

from farm.api import Farm

farm = Farm()
run = farm.wait(farm.submit("jobs/smollm.yaml"))
for result in farm.results(run.id):
    print(result.model, result.verdict, result.value("decode_tps"))
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from farm.config.settings import load_settings
from farm.model.comparison import DEFAULT_MARGIN, Comparison
from farm.model.errors import DeviceError, FarmError, ServiceError, UserError, did_you_mean
from farm.model.outcome import Outcome
from farm.model.result import Result, Run
from farm.model.verdict import Finding, Metric, Verdict
from farm.service import Service

if TYPE_CHECKING:
    from farm.store.database import Database

__all__ = [
    "Best",
    "Bisection",
    "Comparison",
    "DeviceError",
    "Farm",
    "FarmError",
    "Finding",
    "Metric",
    "Outcome",
    "Result",
    "Run",
    "ServiceError",
    "UserError",
    "Verdict",
]


_Job = str | os.PathLike[str] | Mapping[str, Any]
_Runs = str | Run | Iterable[str | Run]
_Words = str | Collection[str]


class _Filters(TypedDict, total=False):
    name: _Words
    since: str | date
    model: _Words
    quantization: _Words
    engine: _Words
    device: _Words
    kind: _Words
    verdict: _Words
    params: Mapping[str, object]
    labels: Mapping[str, object]


@dataclass(frozen=True)
class Best:
    results: list[Result]
    """The settings that meet the limits: for each device and model, the best first."""
    notes: list[str]
    """What `farm best` prints under its tables, such as that a lead is too small to tell."""
    _json: dict[str, Any] = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        return self._json | {"results": [each.as_json() for each in self.results]}


@dataclass(frozen=True)
class Bisection:
    run: str
    culprit: str | None
    """The first bad build or commit, if the search could name one."""
    headline: str
    _json: dict[str, Any] = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        return dict(self._json)


class Farm:
    """The embedded store, the fleet or a server, as the environment says. `notify` gets the messages."""

    def __init__(
        self,
        *,
        inventory: str | os.PathLike[str] | None = None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.settings = load_settings(inventory=Path(inventory) if inventory else None)
        self._service = Service(self.settings, notify)
        # These, `settings` and `database` are private. Tests and benchmarks use them.
        jobs = self._service.jobs
        self.read, self.plan, self.enqueue = jobs.read, jobs.plan, jobs.enqueue

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._service.close()

    @property
    def database(self) -> "Database":
        return self._service.database

    def submit(
        self,
        job: _Job,
        *,
        variables: Mapping[str, object] | None = None,
        devices: _Words = (),
        priority: int | None = None,
        refresh: bool = False,
        labels: Mapping[str, object] | None = None,
        note: str | None = None,
    ) -> str:
        """Fetches what the job needs and stores its run. Returns the run's id."""
        if priority is not None and priority not in range(-1000, 1001):
            raise UserError(f"priority={priority!r}: give a whole number from -1000 to 1000.")
        file = self.read(job, _as_text(variables))
        return self._service.jobs.submit(
            file,
            devices=_words(devices),
            priority=None if priority is None else int(priority),
            refresh=refresh,
            labels=_as_text(labels),
            note=_text(note),
        )

    def rerun(
        self,
        run: str | Run,
        *,
        verdict: _Words = (),
        labels: Mapping[str, object] | None = None,
        note: str | None = None,
    ) -> str:
        """Stores a new run of its tasks, or of those with a verdict. Returns the new run's id."""
        from farm.report.selection import read_verdicts

        verdicts = read_verdicts(_words(verdict))
        return self._service.jobs.rerun(_name(run), verdicts, _as_text(labels), _text(note))

    def wait(self, run: str | Run, *, on_step: Callable[[], None] = lambda: None) -> Run:
        """Returns when the run has ended. In embedded mode, this call is what runs it."""
        return self._service.runs.wait(_name(run), on_step)

    def cancel(self, run: str | Run) -> None:
        """Ends the tasks that wait, and has those that run stopped. `wait` tells when they have."""
        self._service.runs.cancel(_name(run))

    def resume(self, run: str | Run) -> int:
        """Puts the run's `lost` and `cancelled` tasks back in line, for `wait`. Returns how many."""
        return self._service.runs.resume(_name(run))

    def delete(self, run: _Runs) -> None:
        if ids := self._ids(run):
            self._service.runs.delete(ids)

    def run(self, run: str | Run) -> Run:
        """By its id, `last` or `mine`."""
        return self._service.runs.get(_name(run))

    def runs(
        self, *, limit: int = 20, name: str | None = None, labels: Mapping[str, object] | None = None
    ) -> list[Run]:
        """The newest first."""
        return self._service.runs.newest(limit=limit, name=name, labels=_label_words(labels))

    def results(self, run: _Runs | None = None, **filters: Unpack[_Filters]) -> Iterator[Result]:
        """One for each task that passes the filters, in the jobs' order. With no `run`, of every run."""
        from farm.report.selection import read_selection

        known = _Filters.__annotations__
        for unknown in filters.keys() - known:
            raise UserError(f"there is no filter '{unknown}'.{did_you_mean(unknown, known)}")
        ids = [] if run is None else self._ids(run)
        given: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
        fields = {axis: given.get(axis, ()) for axis in ("model", "quantization", "engine", "device", "kind")}
        selection = read_selection(
            ids,
            names=_words(given.get("name", ())),
            since=str(given["since"]) if "since" in given else None,
            verdicts=_words(given.get("verdict", ())),
            patterns=[
                (axis, _patterns(each)) for axis, each in (*fields.items(), *given.get("params", {}).items())
            ],
            labels=_label_words(given.get("labels")),
        )
        return self._service.reports.results(selection) if ids or run is None else iter(())

    def records(self, run: _Runs | None = None, **filters: Unpack[_Filters]) -> list[dict[str, Any]]:
        """The same results as flat dicts, for `pandas.DataFrame`."""
        from farm.report.records import record_of

        return [record_of(each) for each in self.results(run, **filters)]

    def compare(
        self,
        baseline: _Runs = "last",
        candidate: _Runs | None = None,
        *,
        run: _Runs = (),
        margin: float = DEFAULT_MARGIN,
    ) -> Comparison:
        """The sides are those of `farm compare`. `margin` is a share, such as 0.05."""
        if not 0.005 <= margin < 1:
            raise UserError(f"margin={margin}: give a share from 0.005 to below 1, such as 0.05 for 5%.")
        sides = ",".join(_names(baseline)), None if candidate is None else ",".join(_names(candidate))
        return self._service.reports.compare(*sides, ",".join(_names(run)), margin=margin)

    def best(self, run: _Runs = "last", *, by: str | None = None, where: _Words = ()) -> Best:
        from farm.report.best import layout, read_limits

        choice = self._service.reports.best(self._ids(run), by, read_limits(_words(where)))
        notes = [line for each in choice.rankings for line in layout.sentences(each, choice)]
        return Best(choice.results, [*notes, *choice.left_out], layout.as_json(choice))

    def bisect(
        self,
        job: _Job | None = None,
        *,
        builds: str | os.PathLike[str] | Collection[str | os.PathLike[str]] = (),
        repo: str | os.PathLike[str] | None = None,
        good: str | None = None,
        bad: str | None = None,
        build: str | None = None,
        output: str | None = None,
        alert: int | None = None,
        metric: str | None = None,
        engine: str | None = None,
        variables: Mapping[str, object] | None = None,
        devices: _Words = (),
    ) -> Bisection:
        """Returns when the search has ended. The keywords are those of `farm bisect`; `output` is --from."""
        from farm.service.bisections import Candidates

        candidates = Candidates(_words(builds), Path(repo) if repo else None, good, bad, build, output)
        run = self._service.bisections.start(
            job,
            alert,
            candidates,
            variables=_as_text(variables),
            devices=_words(devices),
            engine=engine,
            metric=metric,
        )
        view = self._service.bisections.view(self.wait(run).id)
        assert view is not None
        return Bisection(run, view.culprit, view.headline, view.as_json())

    def _ids(self, run: _Runs) -> list[str]:
        return self._service.runs.ids_of(_names(run))


def _name(run: str | Run) -> str:
    return run.id if isinstance(run, Run) else str(run)


def _names(run: _Runs) -> list[str]:
    return [
        _name(each) for each in (run if isinstance(run, Iterable) and not isinstance(run, str) else [run])
    ]


def _words(given: object) -> list[str]:
    """One value, several, or none."""
    return list(map(str, _values(given)))


def _values(given: object) -> list[object]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _patterns(given: object) -> list[str]:
    """pandas makes 4.0 of 4 in a column with gaps."""
    values = _values(given)
    return _words([*values, *(int(each) for each in values if isinstance(each, float) and each.is_integer())])


def _text(given: object) -> str | None:
    return None if given is None else str(given)


def _as_text(values: Mapping[str, object] | None) -> dict[str, str]:
    return {str(name): str(value) for name, value in (values or {}).items()}


def _label_words(labels: Mapping[str, object] | None) -> list[str]:
    return [f"{name}={value}" for name, values in (labels or {}).items() for value in _words(values)]
