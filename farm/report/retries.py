"""The attempts that did not count, because their task was tried again."""

from collections.abc import Iterable
from dataclasses import dataclass

from farm.model.ids import read_id, show_id
from farm.model.result import Result
from farm.model.verdict import Verdict
from farm.report import wording
from farm.store import attempts
from farm.store.database import Transaction


@dataclass(frozen=True)
class Retry:
    task: str
    subject: str
    attempt: str
    number: int
    device: str
    verdict: Verdict
    code: str | None
    message: str | None


def retries_of(tx: Transaction, results: Iterable[Result]) -> list[Retry]:
    found = []
    for result in results:
        for record in attempts.of_task(tx, read_id("task", result.task)):
            is_past = record.number < result.attempts or result.state in ("queued", "blocked")
            if is_past and (judgement := record.judgement):
                # What had it tried again may not be what gave the verdict.
                cause = min(judgement.findings, key=lambda each: each.retry is None, default=None)
                found.append(
                    Retry(
                        result.task,
                        wording.subject(result),
                        show_id("attempt", record.id),
                        record.number,
                        wording.place(record.device, record.slots),
                        judgement.verdict,
                        cause.code if cause else None,
                        cause.message if cause else None,
                    )
                )
    return found
