"""Builds as people read and name them: by commit or version where known, and else by hash."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from farm.model.build_names import are_alike, shortened
from farm.model.result import Result
from farm.report import wording

SHORTEST_PREFIX = 4


class OfBuild(Protocol):
    @property
    def build(self) -> str | None: ...

    @property
    def build_name(self) -> str | None: ...


class BuildLabels:
    """Where one name stands for several of these builds, each has its hash too."""

    def __init__(self, among: Iterable[OfBuild]) -> None:
        self._hashes: dict[str, dict[str, None]] = defaultdict(dict)
        self._names: dict[str, str] = {}
        for each in among:
            if each.build and each.build_name:
                self._hashes[shortened(each.build_name)][each.build[:12]] = None
                self._names.setdefault(each.build, each.build_name)

    def of(self, one: OfBuild) -> str | None:
        digest = one.build and one.build[:12]
        name = shortened(one.build_name or self._names.get(one.build or "", ""))
        return f"{name} ({digest})" if digest and len(self._hashes.get(name, ())) > 1 else name or digest

    def ambiguities(self) -> Iterator[str]:
        for name, hashes in self._hashes.items():
            if len(hashes) > 1:
                listed = wording.some(hashes, ", ")
                yield f"The name {name} stands for {len(hashes):,} different builds: {listed}."


def build_change(old: OfBuild, new: OfBuild) -> str | None:
    """`build 54f0fec → fbb18da`, if they are known to differ."""
    before, after = map(BuildLabels([old, new]).of, (old, new))
    if old.build and new.build and old.build != new.build:
        return f"build {before} → {after}"
    if old.build_name and new.build_name and not are_alike(old.build_name, new.build_name):
        return f"build {before} → {after}" + " (the same files)" * bool(old.build and new.build)
    return None


def with_build_labels(*groups: Sequence[Result]) -> list[list[Result]]:
    """For laying out: each result has its label in place of its hash, and a label means one build."""
    labels = BuildLabels(each for group in groups for each in group)
    return [[replace(each, build=labels.of(each)) for each in group] for group in groups]


def builds_named(text: str, searched: Sequence[Result]) -> dict[str, list[Result]]:
    """The results of each build that has this name or, failing that, one that starts so."""
    names = sorted({each.build_name for each in searched if each.build_name}, key=lambda n: (-len(n), n))
    begun = [name for name in names if len(text) >= SHORTEST_PREFIX and name.lower().startswith(text.lower())]
    whole: dict[str, str] = {}
    for name in [name for name in names if are_alike(name, text)] or begun:
        whole[name] = next((longer for longer in whole.values() if are_alike(longer, name)), name)
    return {
        name: [each for each in searched if whole.get(each.build_name or "") == name]
        for name in whole.values()
    }
