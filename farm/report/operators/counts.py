"""Test cases, counted by how they ended."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import get_args

from farm.model.operators import CaseStatus, OperatorTally
from farm.model.result import Result

Counts = Mapping[CaseStatus, int]

STATUSES: tuple[CaseStatus, ...] = get_args(CaseStatus)


def tests_operators(result: Result) -> bool:
    """Other tasks may have cases too, from their triage."""
    return result.kind == "operators"


def summed(every: Iterable[Counts]) -> Counts:
    """Failures come first, and a status with no case is left out."""
    total: Counter[CaseStatus] = Counter()
    for counts in every:
        total.update(counts)
    return {status: total[status] for status in STATUSES if total[status]}


def case_counts(tallies: Iterable[OperatorTally]) -> Counts:
    return summed(each.counts for each in tallies)


def own_cases(result: Result) -> Counts:
    return case_counts(result.operators) if tests_operators(result) else {}


def in_words(counts: Counts) -> str:
    """`3 wrong, 30 passed, 4 inconclusive`"""
    return ", ".join(f"{count:,} {status}" for status, count in counts.items())
