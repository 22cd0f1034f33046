"""The findings of many tasks, by cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from farm.model.result import Result
from farm.model.verdict import Finding, Verdict

_WITHOUT_FIGURES = str.maketrans("", "", "0123456789.,")


@dataclass(frozen=True)
class Message:
    text: str
    tasks: Sequence[str]


@dataclass(frozen=True)
class FindingGroup:
    code: str
    verdict: Verdict | None
    tasks: Sequence[str]
    models: Sequence[str]
    messages: Sequence[Message]
    """Those that differ in their words come before those that differ only in their figures."""
    wordings: int
    """How many differ in their words."""
    next_steps: Sequence[str]


def finding_groups(results: Iterable[Result]) -> list[FindingGroup]:
    """The gravest first, and notes last."""
    alike: dict[tuple[Verdict | None, str], list[tuple[Result, Finding]]] = defaultdict(list)
    for result in results:
        for finding in result.findings:
            alike[finding.verdict, finding.signature or finding.code].append((result, finding))
    order = [*Verdict, None]
    return sorted(map(_group, alike.values()), key=lambda each: (order.index(each.verdict), -len(each.tasks)))


def _group(found: Sequence[tuple[Result, Finding]]) -> FindingGroup:
    tasks: dict[str, dict[str, None]] = defaultdict(dict)
    for result, finding in found:
        tasks[finding.message][result.task] = None
    first_of: dict[str, str] = {}
    for text in tasks:
        first_of.setdefault(text.translate(_WITHOUT_FIGURES), text)
    return FindingGroup(
        code=found[0][1].code,
        verdict=found[0][1].verdict,
        tasks=list(dict.fromkeys(result.task for result, _ in found)),
        models=list(dict.fromkeys(result.model for result, _ in found if result.model)),
        messages=[Message(text, list(tasks[text])) for text in dict.fromkeys([*first_of.values(), *tasks])],
        wordings=len(first_of),
        next_steps=list(dict.fromkeys(finding.next_step for _, finding in found if finding.next_step)),
    )
