"""Where a run came from: who submitted it, from what, and how they labelled it."""

import getpass
import os
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from farm.model.errors import UserError
from farm.model.names import fits
from farm.model.values import Frozen, Name

MOST_LABELS, LONGEST_LABEL, LONGEST_NOTE = 50, 500, 10_000
BUILD_LABELS = ("commit", "version")

LabelFilter = Mapping[str, Sequence[str]]
"""Each of these labels must fit one of its patterns."""


def checked_labels(labels: dict[str, str]) -> dict[str, str]:
    if len(labels) > MOST_LABELS:
        raise ValueError(f"there may be up to {MOST_LABELS} labels. Remove some")
    for name, value in labels.items():
        if not re.fullmatch(r"\w[\w./-]{0,62}", name):
            raise ValueError(f"'{name[:70]}' cannot name a label. Use up to 63 letters, digits and _ . / -")
        if len(value) > LONGEST_LABEL:
            raise ValueError(f"the label {name} is longer than {LONGEST_LABEL} characters. Shorten it")
    return {name: value.strip() for name, value in labels.items()}


Labels = Annotated[dict[Name, str], AfterValidator(checked_labels)]


class CiJob(Frozen):
    commit: Annotated[str, Field(max_length=LONGEST_LABEL)] | None = None
    url: Annotated[str, Field(pattern=r"^https?://\S+$", max_length=2000)] | None = None


class Provenance(Frozen):
    submitted_by: str | None = None
    """A login, or a token's name. None for a schedule's run, and for one older than this record."""
    by_token: bool = False
    labels: Labels = {}
    engine_labels: dict[str, Labels] = {}
    """For every engine of the job, by its name there."""
    note: Annotated[str, Field(max_length=LONGEST_NOTE)] | None = None
    variables: dict[str, str] = {}
    """Those that the job used, without its secrets."""
    ci: CiJob | None = None
    rerun_of: str | None = None

    def labels_of(self, engine: str) -> dict[str, str]:
        return self.labels | self.engine_labels.get(engine, {})

    def build_label(self, engine: str) -> str | None:
        """A run's own `commit` cannot speak for several engines."""
        own = self.engine_labels.get(engine, {})
        for labels in (own, self.labels) if len(self.engine_labels) <= 1 else (own,):
            if found := next(filter(None, map(labels.get, BUILD_LABELS)), None):
                return found
        return None

    def has(self, wanted: LabelFilter) -> bool:
        """Whether the run does, or one of its engines."""
        return any(has_labels(self.labels_of(engine), wanted) for engine in ("", *self.engine_labels))

    def as_json(self) -> dict[str, Any]:
        shown = self.model_dump(mode="json", exclude={"by_token"})
        return shown | {"engine_labels": {name: each for name, each in self.engine_labels.items() if each}}


def has_labels(labels: Mapping[str, str], wanted: LabelFilter) -> bool:
    return all(
        any(key.casefold() == name.casefold() and fits(value, patterns) for key, value in labels.items())
        for name, patterns in wanted.items()
    )


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())  # A container's user may have no name.


def read_label_filter(given: Sequence[str]) -> LabelFilter:
    """Each is NAME=PATTERN, or a NAME with any value."""
    wanted: dict[str, list[str]] = {}
    for name, equals, pattern in (each.partition("=") for each in given):
        if not name.strip():
            raise UserError(f"--label {equals}{pattern}: write it as --label NAME=VALUE.")
        wanted.setdefault(name.strip().casefold(), []).append(pattern.strip() if equals else "*")
    return wanted
