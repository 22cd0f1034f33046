"""What the two arguments of `farm compare` stand for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from farm.model.build_names import shortened
from farm.model.comparison import Comparison
from farm.model.errors import UserError, did_you_mean
from farm.model.ids import show_id
from farm.model.result import Result
from farm.report.builds import SHORTEST_PREFIX, builds_named
from farm.report.comparison.compare import compare_sides
from farm.report.comparison.settings import SETTING_SIDE, compare_settings
from farm.report.outcome import outcome_of
from farm.store import results, runs
from farm.store.database import Database

_RUNS_SEARCHED = 100

_KINDS = ("engine", "build", "device")
_RUN = r"\s*(?:r?[0-9]{1,18}|last|latest)\s*"
_RUNS = re.compile(rf"{_RUN}(?:(?:,|\.\.){_RUN})*", re.IGNORECASE)
_SYNTAX = "A side is runs (r12, r1,r3 or r1..r5), engine:NAME, build:COMMIT, device:NAME or NAME=VALUE."
_INTENDED = {"run": (), "engine": ("engine", "build"), "build": ("engine", "build"), "device": ("device",)}


@dataclass(frozen=True)
class _Chosen:
    kind: str
    label: str
    results: Sequence[Result]


def compare_named(
    database: Database, first: str, second: str | None, scope: str | None, *, margin: float
) -> Comparison:
    """`scope` names the runs in which engines, builds and devices are looked for."""
    if scope and (second is None or (_RUNS.fullmatch(first) and _RUNS.fullmatch(second))):
        raise UserError("--run says where to look for two engines, builds or devices. Here, leave it out.")
    if second is None:
        return _of_one_run(database, first, margin)
    needs_search = not (_RUNS.fullmatch(first) and _RUNS.fullmatch(second))
    searched = _results(database, _run_ids(database, scope)) if needs_search else []
    # An engine or a device may have a name that looks like a setting.
    taken = {name for each in searched for name in (each.engine, each.device)}
    if any(SETTING_SIDE.fullmatch(text) and text.strip() not in taken for text in (first, second)):
        return compare_settings((first, second), searched, newest_only=not scope, margin=margin)
    old, new = (_choose(database, text, searched) for text in (first, second))
    sides = _newest_with_both(old, new) if not scope else (old.results, new.results)
    if shared := {each.task for each in sides[0]} & {each.task for each in sides[1]}:
        raise UserError(f"{old.label} and {new.label} both hold {min(shared)}. Name two sides that differ.")
    intended = {*_INTENDED[old.kind], *_INTENDED[new.kind]}
    names = old.label, new.label
    return compare_sides(*sides, names=names, intended=intended, margin=margin)


def _of_one_run(database: Database, text: str, margin: float) -> Comparison:
    if not re.fullmatch(_RUN, text, re.IGNORECASE):
        raise UserError(f"'{text}' is not one run, so it needs a second side. {_SYNTAX}")
    with database.read() as tx:
        (run,) = runs.summaries(tx, [runs.named(tx, text)])
        comparison = outcome_of(tx, run, margin=margin).comparison
    if comparison is None:
        raise UserError(
            f"the job of {run.id} has no `baseline:`. Name two sides: "
            f"`farm compare RUN {run.id}`, or `farm compare engine:A engine:B --run {run.id}`."
        )
    return comparison


def _run_ids(database: Database, text: str | None) -> list[int]:
    with database.read() as tx:
        if not text:
            return sorted(run.id for run in runs.newest(tx, limit=_RUNS_SEARCHED))
        return sorted(runs.listed(tx, text))


def _results(database: Database, run_ids: Sequence[int]) -> list[Result]:
    return [each for run in run_ids for each in results.of_run(database, run)]


def _choose(database: Database, text: str, searched: Sequence[Result]) -> _Chosen:
    if _RUNS.fullmatch(text):
        ids = _run_ids(database, text)
        label = show_id("run", ids[0]) if len(ids) == 1 else text.strip()
        return _Chosen("run", label, _results(database, ids))
    prefix, _, rest = text.strip().partition(":")
    kinds, name = ((prefix.lower(),), rest.strip()) if prefix.lower() in _KINDS else (_KINDS, text.strip())
    found = list(_candidates(kinds, name, searched))
    # An engine may be called after its commit, and is then what the bare word means.
    if kinds == ("build",) or ("build" in kinds and not found):
        found += _named_builds(name, searched, found)
    if len(found) > 1:
        raise UserError(
            f"'{text}' could be {' or '.join(f'{c.kind}:{c.label}' for c in found[:5])}. Say which."
        )
    if not found:
        known = {_shown(kind, value) for kind in kinds for r in searched if (value := getattr(r, kind))}
        known |= {shortened(each.build_name) for each in searched if each.build_name and "build" in kinds}
        raise UserError(
            f"the runs searched hold no {' or '.join(kinds)} '{name}'.{did_you_mean(name, known)}\n"
            f"{_SYNTAX} The newest {_RUNS_SEARCHED} runs are searched, or those of --run."
        )
    return found[0]


def _candidates(kinds: Sequence[str], name: str, searched: Sequence[Result]) -> Iterator[_Chosen]:
    for kind in kinds:
        for value in sorted({getattr(each, kind) or "" for each in searched} - {""}):
            is_prefix = kind == "build" and len(name) >= SHORTEST_PREFIX and value.startswith(name.lower())
            if value == name or is_prefix:
                yield _Chosen(kind, _shown(kind, value), [r for r in searched if getattr(r, kind) == value])


def _named_builds(name: str, searched: Sequence[Result], by_hash: Sequence[_Chosen]) -> list[_Chosen]:
    taken = [[each.task for each in chosen.results] for chosen in by_hash]
    named = builds_named(name, searched).items()
    return [
        _Chosen("build", shortened(label), own) for label, own in named if [r.task for r in own] not in taken
    ]


def _shown(kind: str, value: str) -> str:
    return value[:12] if kind == "build" else value


def _newest_with_both(old: _Chosen, new: _Chosen) -> tuple[Sequence[Result], Sequence[Result]]:
    """An engine's name, such as `candidate`, stands for another build in each run."""
    if old.kind == new.kind == "engine":
        olds, news = ({run: list(g) for run, g in groupby(c.results, lambda r: r.run)} for c in (old, new))
        for run in reversed(olds):
            if run in news:
                return olds[run], news[run]
    return old.results, new.results
