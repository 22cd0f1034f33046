"""The built-in failure classes and a job's own, as compiled patterns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import yaml

from farm.model.task import FailureRule


@dataclass(frozen=True)
class Rule:
    code: str
    pattern: re.Pattern[str] | None
    """None in a job's own rule, whose pattern runs under a time limit."""
    proves: bool
    vague: bool = False
    general: bool = False
    next_step: str | None = None


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE | re.MULTILINE)


@cache
def built_in_rules() -> tuple[Rule, ...]:
    classes = yaml.load(files(__package__).joinpath("failure_rules.yaml").read_bytes(), yaml.CSafeLoader)
    return tuple(
        Rule(
            entry["code"],
            _any_of(entry[key]),
            key == "proves",
            "vague" in entry,
            "general" in entry,
            entry.get("next_step"),
        )
        for entry in classes
        for key in ("proves", "explains")
        if key in entry
    )


def own_rule(rule: FailureRule) -> Rule:
    return Rule(rule.code, None, True, next_step=rule.next_step)


def rules_for(own: Sequence[FailureRule]) -> tuple[Rule, ...]:
    return (*map(own_rule, own), *built_in_rules())


_ASSERTION = re.compile(r"GGML_ASSERT(?:\((?P<new>.*)\) failed|: \S+:\d+: (?P<old>.*))")
_INCIDENTAL = (
    (r"^\d+\.\d\d\.\d{3}\.\d{3} [A-Z] ", ""),
    (r"\[PID: ?\d+\] ?|\d{4}-\d\d-\d\d[-T ][\d:.]+ ?", ""),
    (r"'[^']*/[^']*'|\"[^\"]*/[^\"]*\"|[^\s'\"(]*/[^\s'\"]+|\S+\.(?:gguf|cpp|cc|c|h|hpp|cu)\b[:\d]*", "…"),
    (r"\b0x[0-9a-f]+\b|(?<![\w.])(?![25]07\d{3}\b)\d+(?:\.\d+)?|(?<=blk\.)\d+|(?<=layers\.)\d+", "N"),
    (r"…['\"]", "…"),
    (r"\s+", " "),
    # Builds differ in the name of the function or program that reports one and the same thing.
    (r"^(?:(?:…|main|[a-z]+(?:[_-][a-z]+)+) ?:? (?:error: )?)+(?=\S)", ""),
)


def signature(code: str, line: str) -> str:
    if assertion := _ASSERTION.search(line):
        return f"{code}: GGML_ASSERT({assertion['new'] or assertion['old'].strip()})"
    for pattern, replacement in _INCIDENTAL:
        line = re.sub(pattern, replacement, line)
    return f"{code}: {line.strip()[:200]}"
