"""What a bisection searches: its builds, in order, and the job's cells."""

import glob
import os
import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path, PurePosixPath

from farm.config.document import Document
from farm.model.bisection import Build
from farm.model.errors import UserError, did_you_mean
from farm.model.plan import Plan, PlannedTask

_SOURCE = re.compile(r"[a-z][a-z0-9]+:")


def ready_builds(patterns: Sequence[str], good: str | None, bad: str | None) -> list[Build]:
    """In the order given. A pattern's matches are sorted as people would, with b9 before b10."""
    names = list(dict.fromkeys(name for pattern in patterns for name in _matches(pattern)))
    labels = _labels(names)
    first, last = (
        default if name is None else _index(option, name, names, labels)
        for option, name, default in (("--good", good, 0), ("--bad", bad, len(names) - 1))
    )
    if first >= last:
        problem = "names only one build" if len(names) < 2 else "must have the good build before the bad one"
        raise UserError(
            f"--builds {problem}. Quote a pattern, as in --builds 'builds/*', or repeat the option."
        )
    return [Build(name=name, label=label) for name, label in zip(names, labels, strict=True)][
        first : last + 1
    ]


def _matches(pattern: str) -> list[str]:
    if _SOURCE.match(pattern):
        return [pattern]
    path = Path(pattern).expanduser()
    found = [str(path)] if path.exists() else glob.glob(str(path))  # noqa: PTH207
    if not found:
        raise UserError(f"--builds {pattern}: nothing matches. Check the path.")
    # Notes and logs often lie beside the builds' folders.
    folders = [each for each in found if Path(each).is_dir()]
    kept = folders if len(folders) > len(found) / 2 else found
    return sorted((os.path.abspath(each) for each in kept), key=_as_people_sort)  # noqa: PTH100


def _as_people_sort(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,30})", name))]


def _labels(names: Sequence[str]) -> list[str]:
    """The part of the path that tells them apart: `b12` of `builds/b12/bin`."""
    parts = [PurePosixPath(name).parts for name in names]
    for place in range(1, min(map(len, parts)) + 1):
        if len(labels := list(dict.fromkeys(each[-place] for each in parts))) == len(names):
            return labels
    return list(names)


def _index(option: str, name: str, names: Sequence[str], labels: Sequence[str]) -> int:
    for known, wanted in ((labels, name), (names, name), (names, os.path.abspath(name))):  # noqa: PTH100
        if wanted in known:
            return known.index(wanted)
    raise UserError(f"{option} {name}: that is none of the builds.{did_you_mean(name, labels)}")


def with_build(document: Document, engine: str | None, source: str) -> tuple[Document, str | None]:
    """The job with this source for the engine that is searched, and that engine's name under `engines`."""
    data = deepcopy(document.data)
    if not isinstance(data, dict):
        return document, None
    holder, key, name = data, "engine", None
    if isinstance(engines := data.get("engines"), dict) and engines:
        others = [each for each in engines if each != data.get("baseline")]
        name = engine or (others[0] if len(others) == 1 else "")
        if name not in engines:
            raise document.error(("engines",), f"name the one to search with --engine: {', '.join(engines)}.")
        holder, key = engines, name
    elif engine:
        raise UserError(f"--engine {engine}: this job has no `engines` to choose from. Leave the option out.")
    entry = {"kind": holder[key]} if isinstance(holder.get(key), str) else holder.get(key)
    if isinstance(entry, dict):
        holder[key] = {own: value for own, value in entry.items() if own != "sha256"} | {"from": source}
    return replace(document, data=data), name


def cells_of(plan: Plan, engine: str | None) -> list[PlannedTask]:
    return [task for task in plan.tasks if engine in (None, task.spec.engine)]
