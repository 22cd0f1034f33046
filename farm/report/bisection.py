"""A bisection as people and scripts read it: what it has found or where it stands, and its rounds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from farm.model.bisection import Bisection, Conclusion, Interval, Purpose, Symptom, Transition
from farm.model.ids import read_id, show_id
from farm.model.metric import metric_types
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.report import wording
from farm.report.exports import CODE, markdown_table, markdown_text
from farm.report.results import SIMULATED
from farm.report.table import Cell, Table, Toned
from farm.report.task import command_line
from farm.sdk.steps import preview_steps
from farm.store import bisections, results
from farm.store.database import Transaction
from farm.strategies.bisect import History, Invocation, NextRounds, decide, pairs
from farm.strategies.bisect.verdicts import shows

_PURPOSES: dict[Purpose, str] = {
    "ends": "confirm the ends",
    "search": "halve the range",
    "second search": "halve it again",
    "check": "check the step",
    "rest": "look for another",
    "range": "bound the change",
    "verdict": "look for the fault",
}
_MOST_CANDIDATES = 30


@dataclass(frozen=True)
class Measurement:
    """All the rounds of one purpose on the same builds."""

    purpose: Purpose
    builds: tuple[int, ...]
    tasks: Sequence[str]
    rounds: int
    outcome: str


@dataclass(frozen=True)
class BisectionView:
    run: str
    search: Bisection
    results: Mapping[int, Result]

    @cached_property
    def history(self) -> History:
        """Of the rounds that have ended with a result for each build."""
        rounds = [
            (round_, [Invocation.of(self.results[task]) for task in round_.tasks])
            for round_ in self.search.rounds
            if all(
                self.results[task].verdict not in (None, Verdict.LOST, Verdict.CANCELLED)
                for task in round_.tasks
            )
        ]
        return History(
            builds=len(self.search.builds),
            is_measured=[cell.spec.measured for cell in self.search.cells],
            rounds=rounds,
            metrics={each.name: each for each in metric_types(one.metrics for one in self.results.values())},
            unbuilt={index for index, build in enumerate(self.search.builds) if build.failure},
            metric=self.search.metric,
            seeks_improvement=self.search.seeks_improvement,
        )

    @cached_property
    def state(self) -> NextRounds | Conclusion:
        return self.search.conclusion or decide(self.history)

    @property
    def transitions(self) -> Sequence[Transition]:
        return self.state.transitions if isinstance(self.state, Conclusion) else ()

    @property
    def first(self) -> Transition | None:
        """The first in the direction that was looked for."""
        sought = (each for each in self.transitions if each.is_improvement == self.search.seeks_improvement)
        return next(sought, None)

    @property
    def culprit(self) -> str | None:
        return self.search.builds[self.first.until].name if self.first and not self.first.doubt else None

    @property
    def simulated(self) -> bool:
        return any(result.simulated for result in self.results.values())

    def label(self, build: int) -> str:
        return self.search.builds[build].label

    @property
    def progress(self) -> str:
        if isinstance(self.state, Conclusion):
            return ""
        round_ = self.state.rounds[0]
        builds = " and ".join(map(self.label, sorted(round_.builds)))
        return f"{self._left(self.state)}: running {builds} to {_PURPOSES[round_.purpose]}"

    @property
    def headline(self) -> str:
        if isinstance(self.state, NextRounds):
            return f"Not finished: {self._left(self.state)}."
        if self.first is None:
            return f"No build is to blame: {self.state.reason or 'no step was found'}."
        steps = f" It is the first of {len(self.transitions)} separate steps." if self.transitions[1:] else ""
        if self.culprit is None:
            after, until = self.label(self.first.after), self.label(self.first.until)
            return f"The change comes after {after}, and no later than {until}.{steps}"
        which = "better" if self.search.seeks_improvement else "bad"
        noun = "commit" if self.search.repository else "build"
        return f"The first {which} {noun} is {self.label(self.first.until)}.{steps}"

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Label and text, in the order of a bug report."""
        found = [*self._about_the_cell()]
        if isinstance(self.state, Conclusion) and self.state.overall:
            ends = f"{self.label(0)} to {self.label(self.history.last)}"
            found.append(("overall", f"{self._change(self.state.overall)}, from {ends}"))
        for number, transition in enumerate(self.transitions, 1):
            step = f"step {number}: " * (len(self.transitions) > 1)
            found += [(step + label, text) for label, text in self._about(transition)]
        if isinstance(self.state, Conclusion) and not self.transitions:
            found += self._faults_of_the_ends()
        found += [("skipped", f"{self.label(build)}: {why}") for build, why in self.skipped.items()]
        if self.first and self.first.symptom and any(self.history.is_measured):
            found.append(("not searched", "Speeds, since a fault comes first. For those, give --metric."))
        return found

    @cached_property
    def skipped(self) -> dict[int, str]:
        found = {at: build.failure for at, build in enumerate(self.search.builds) if build.failure}
        if (symptom := self.state.symptom) is None:
            return found
        sought = [each.symptom for each in self.transitions if each.symptom]
        for build, own in self._by_build(symptom).items():
            faults = [Invocation.of(each) for each in own]
            is_other = all(_is_unusable(each, [symptom, *sought]) for each in faults)
            if is_other and 0 < build < self.history.last:
                found[build] = f"{own[0].verdict} ({own[0].findings[0].code}) in {own[0].task}"
        return dict(sorted(found.items()))

    @cached_property
    def measurements(self) -> list[Measurement]:
        symptom = self.state.symptom
        grouped: dict[tuple[Purpose, int, tuple[int, ...]], list[int]] = {}
        for round_ in self.search.rounds:
            if symptom is None or round_.cell == symptom.cell:
                grouped.setdefault((round_.purpose, round_.cell, tuple(sorted(round_.builds))), []).extend(
                    round_.tasks
                )
        return [
            Measurement(
                purpose,
                builds,
                [show_id("task", task) for task in tasks],
                len(tasks) // len(builds),
                self._outcome(purpose, cell, builds, tasks),
            )
            for (purpose, cell, builds), tasks in grouped.items()
        ]

    @property
    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [
                _PURPOSES[each.purpose],
                " → ".join(map(self.label, each.builds)),
                str(each.rounds),
                each.outcome,
            ]
            for each in self.measurements
        ]
        return Table(("to", "builds", "rounds", "result"), rows)

    @property
    def markdown(self) -> str:
        rows: list[list[Cell]] = [
            [label, Toned(text, CODE) if label == "command" else text] for label, text in self.facts
        ]
        parts = [
            f"**{markdown_text(self.headline)}**\n",
            *[markdown_table(Table(("", ""), rows))] * bool(rows),
        ]
        if self.state.symptom and self.state.symptom.metric:
            parts.append("Each figure comes from interleaved runs of two builds on one device.\n")
        parts += [markdown_table(self.table), *[f"{SIMULATED}\n"] * self.simulated]
        return "\n".join(parts)

    def as_json(self) -> dict[str, Any]:
        names, state, first = [each.name for each in self.search.builds], self.state, self.first
        is_over = isinstance(state, Conclusion)
        shown = self._shown_result()
        return {
            "run": self.run,
            "finished": is_over,
            "culprit": self.culprit,
            "last_good": names[first.after] if first else None,
            "range": [names[at] for at in (first.after, first.until)] if first else None,
            "change": first and first.interval and first.interval.model_dump(),
            "reason": (first.doubt if first else state.reason) or None
            if isinstance(state, Conclusion)
            else None,
            "summary": self.headline,
            "symptom": state.symptom and state.symptom.model_dump(mode="json", exclude={"cell"}),
            "cell": shown
            and {key: shown.as_json()[key] for key in ("kind", "model", "quantization", "params", "device")},
            "overall": state.overall.model_dump()
            if isinstance(state, Conclusion) and state.overall
            else None,
            "steps": [
                {
                    "culprit": None if each.doubt else names[each.until],
                    "last_good": names[each.after],
                    "candidates": names[each.after + 1 : each.until + 1],
                    "change": each.interval and each.interval.model_dump(),
                    "reason": each.doubt or None,
                    "verdict": each.symptom and each.symptom.verdict,
                }
                for each in self.transitions
            ],
            "skipped": [{"build": names[at], "reason": why} for at, why in self.skipped.items()],
            "builds": len(names),
            "invocations": len(self.results),
            "simulated": self.simulated,
            "measurements": [
                {**vars(each), "builds": [names[at] for at in each.builds]} for each in self.measurements
            ],
        }

    def _left(self, state: NextRounds) -> str:
        low, high = state.between
        return f"{wording.counted(high - low, 'build')} left, {self.label(low)}..{self.label(high)}"

    def _faults_of_the_ends(self) -> Iterator[tuple[str, str]]:
        for label, build in (("good end", 0), ("bad end", self.history.last)):
            own = (each for each in self.results.values() if each.engine == self.label(build))
            if result := next((each for each in own if Invocation.of(each).fault), None):
                yield label, f"{result.findings[0].code} in {result.task}: {result.findings[0].message}"

    def _about_the_cell(self) -> Iterator[tuple[str, str]]:
        if (symptom := self.state.symptom) is None or (shown := self._shown_result()) is None:
            return
        spec, facts = self.search.cells[symptom.cell].spec, shown.facts
        yield "task", f"{spec.engine_kind} {wording.subject(spec)}"
        known = dict.fromkeys(filter(None, (facts.model, facts.soc, facts.os, facts.driver))) if facts else {}
        yield "device", ", ".join((wording.place(shown.device, shown.slots), *known))
        for step in (
            [each for each in preview_steps(spec, facts) if each.role == "measured"][:1] if facts else ()
        ):
            yield "command", command_line(step)

    def _about(self, transition: Transition) -> Iterator[tuple[str, str]]:
        def described(at: int) -> str:
            return f"{self.search.builds[at].name} {self.search.builds[at].subject}".strip()

        candidates = range(transition.after + 1, transition.until + 1)
        if transition.doubt:
            more = f" and {len(candidates) - _MOST_CANDIDATES} more" * (len(candidates) > _MOST_CANDIDATES)
            yield "one of", ", ".join(map(self.label, candidates[:_MOST_CANDIDATES])) + more
            yield "why not one", transition.doubt
        else:
            yield "first better" if transition.is_improvement else "first bad", described(transition.until)
            if merged := self.search.builds[transition.until].merged:
                base = f"$(git merge-base {merged[:12]} {self.label(transition.after)})"
                yield (
                    "a merge",
                    f"To search the commits that it brought in: --good {base} --bad {merged[:12]}",
                )
        yield "last before" if transition.is_improvement else "last good", described(transition.after)
        if transition.interval:
            yield "change", self._change(transition.interval)
        elif symptom := transition.symptom:
            by_build = self._by_build(symptom)
            faulty = [each for each in by_build[transition.until] if shows(Invocation.of(each), symptom)]
            before, after = (_tally(by_build[at]) for at in (transition.after, transition.until))
            yield "change", f"from {before} to {after}"
            for result in faulty[:1]:
                finding = next(
                    each
                    for each in result.findings
                    if each.verdict == symptom.verdict or each.code == symptom.code
                )
                yield "finding", f"{finding.code} in {result.task}: {finding.message}"

    def _change(self, interval: Interval) -> str:
        name = (self.state.symptom and self.state.symptom.metric) or ""
        label = self.history.metrics[name].label if name in self.history.metrics else name
        reach = f"{wording.signed(interval.low)} to {wording.signed(interval.high)}"
        return f"{label} {wording.signed(interval.change)} (95% interval {reach}, {interval.rounds} rounds)"

    def _outcome(self, purpose: Purpose, cell: int, builds: Sequence[int], tasks: Sequence[int]) -> str:
        metric = self.history.metrics.get(self.state.symptom.metric or "") if self.state.symptom else None
        if (
            metric
            and len(builds) == 2
            and (own := pairs.losses(self.history.pairs(purpose, cell, *builds), metric))
        ):
            return wording.signed(pairs.interval(pairs.estimate(own), len(own), metric).change)
        results = [self.results[task] for task in tasks]
        return " → ".join(
            _tally([each for each in results if each.engine == self.label(at)]) for at in builds
        )

    def _by_build(self, symptom: Symptom) -> dict[int, list[Result]]:
        found: dict[int, list[Result]] = {}
        for round_ in (each for each in self.search.rounds if each.cell == symptom.cell):
            for build, task in zip(round_.builds, round_.tasks, strict=True):
                if self.results[task].verdict:
                    found.setdefault(build, []).append(self.results[task])
        return found

    def _shown_result(self) -> Result | None:
        own = self._by_build(self.state.symptom).get(0) if self.state.symptom else None
        return own[0] if own else None


def read_bisection(tx: Transaction, run: str) -> BisectionView | None:
    run_id = read_id("run", run)
    if (search := bisections.find(tx, run_id)) is None:
        return None
    return BisectionView(
        run, search, {read_id("task", each.task): each for each in results.in_run(tx, run_id)}
    )


def _is_unusable(invocation: Invocation, sought: Sequence[Symptom]) -> bool:
    is_broken = invocation.fault in (Verdict.FAILED, Verdict.WRONG)
    return is_broken and not any(shows(invocation, each) for each in sought)


def _tally(own: Sequence[Result]) -> str:
    """`3 ok`, or `2 wrong, 5 ok`."""
    verdicts = [each.verdict or "to go" for each in own]
    return ", ".join(f"{verdicts.count(each)} {each}" for each in (*Verdict, "to go") if each in verdicts)
