"""Which results to show, of one run or of many."""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from farm.model.errors import UserError, did_you_mean
from farm.model.ids import read_id, show_id
from farm.model.names import fits, quantization_of
from farm.model.provenance import LabelFilter, has_labels, read_label_filter
from farm.model.result import Result
from farm.model.values import parse_duration
from farm.model.verdict import Verdict
from farm.report.axes import axis_named, check_axis, value_on
from farm.report.matrix.models import model_key
from farm.store import results, runs
from farm.store.database import Database


@dataclass(frozen=True)
class Selection:
    """Every filter must hold, and any of a filter's patterns may."""

    runs: Sequence[str] = ()
    """Ids. With none, every run counts."""
    names: Sequence[str] = ()
    since: float | None = None
    verdicts: Collection[Verdict] = ()
    patterns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By field or parameter."""
    labels: LabelFilter = field(default_factory=dict)

    def run_ids(self, database: Database) -> list[str]:
        if self.runs and not self.names and self.since is None and not self.labels:
            return list(self.runs)
        with database.read() as tx:
            names = results.run_names(tx, since=self.since)
            if self.labels:
                names = {run: names[run] for run in runs.labelled(tx, self.labels) if run in names}
        found = [
            show_id("run", run) for run, name in names.items() if not self.names or fits(name, self.names)
        ]
        return [run for run in self.runs if run in found] if self.runs else found

    def results(self, database: Database) -> Iterator[Result]:
        only = results.ResultFilter(
            self.verdicts,
            model=(lambda name: self._accepts("model", name)) if "model" in self.patterns else None,
            device=(lambda name: self._accepts("device", name)) if "device" in self.patterns else None,
        )
        parameters: set[str] = set()
        for run in self.run_ids(database):
            for result in results.of_run(database, read_id("run", run), only):
                parameters.update(result.params)
                is_wanted = all(self._accepts(axis, value_on(axis, result)) for axis in self.patterns)
                if is_wanted and has_labels(result.labels, self.labels):
                    yield result
        for axis in self.patterns if parameters else ():
            check_axis(axis, parameters)

    def _accepts(self, axis: str, value: str) -> bool:
        patterns = self.patterns[axis]
        if axis == "model" and fits(model_key(value), [model_key(each) for each in patterns]):
            return True
        return fits(value, patterns) or (axis == "quantization" and value in map(quantization_of, patterns))


def read_selection(
    run_ids: Sequence[str],
    *,
    names: Sequence[str],
    since: str | None,
    verdicts: Sequence[str],
    patterns: Iterable[tuple[str, Sequence[str] | None]],
    labels: Sequence[str],
) -> Selection:
    """From filters as people write them. `patterns` are by field or parameter."""
    by_axis: dict[str, list[str]] = {}
    for axis, given in patterns:
        if given:
            by_axis.setdefault(axis_named(axis), []).extend(_patterns(given))
    when = None if since is None else read_since(since)
    return Selection(
        run_ids, _patterns(names), when, read_verdicts(verdicts), by_axis, read_label_filter(labels)
    )


def _patterns(given: Sequence[str]) -> list[str]:
    """Commas part several, but a name may hold one too."""
    return list(
        dict.fromkeys([*given, *(word.strip() for each in given for word in each.split(",") if word.strip())])
    )


def read_verdicts(given: Sequence[str]) -> list[Verdict]:
    words = [word.strip().lower() for each in given for word in each.split(",") if word.strip()]
    for word in words:
        if word not in list(Verdict):
            raise UserError(f"--verdict {word}: there is no such verdict.{did_you_mean(word, Verdict)}")
    return [Verdict(word) for word in words]


def read_since(text: str) -> float:
    """`7d` counts back from now. A date or a time without a zone is local."""
    try:
        if re.search(r"[smhdwn]$", text.strip().lower()):
            return time.time() - float(parse_duration(text))
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError):
        raise UserError(f"--since {text}: write it like 12h, 7d, 2025-03-01 or 2025-03-01T08:00.") from None
