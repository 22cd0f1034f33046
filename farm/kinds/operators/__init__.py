"""Operator tests: each of a backend's kernels against the CPU, one case at a time.

`checks` judges such a task. `follow_up` names the operators behind a wrong or degraded task of another kind.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from farm.config.job import Job, Section
from farm.kinds.operators import checks
from farm.model.result import JudgedTask
from farm.model.values import Duration, Name, OneOrMany, Word
from farm.model.verdict import Finding
from farm.sdk.case import Case
from farm.sdk.kind import RunningAttempt, TaskDraft, TaskKind

_MOST_PARTS = 16
_MOST_PARTS_OF_A_MODEL = 4  # It has about ten operators, and each part loads it once.


def _operator(name: str) -> str:
    if not (name.isascii() and name.replace("_", "").isalnum()):
        raise ValueError(f"'{name}' names no operator. Write one name for each, as in [MUL_MAT, ROPE]")
    return name.upper()


class OperatorsSection(Section):
    only: Annotated[
        tuple[Annotated[Name, AfterValidator(_operator)], ...], OneOrMany, Field(min_length=1)
    ] = ()
    types: Annotated[tuple[Word, ...], OneOrMany, Field(min_length=1)] = ()
    case_timeout: Annotated[Duration, Field(gt=0)] | None = None


class Operators(TaskKind):
    section = OperatorsSection
    measured = False
    runs_own_steps = True

    def uses_models(self, job: Job, section: Any) -> bool:
        return bool(job.models) and not section.only

    def split(self, draft: TaskDraft, slots: int) -> Sequence[TaskDraft]:
        """A task for each operator that the job names. Other operators are known only on the device."""
        spec = draft.spec
        if isinstance(only := spec.section["only"], list) and only:
            return [
                draft.with_spec(
                    params=spec.params | {"operator": name}, section=spec.section | {"only": [name]}
                )
                for name in dict.fromkeys(map(str, only))
            ]
        parts = min(slots, _MOST_PARTS_OF_A_MODEL if spec.model else _MOST_PARTS)
        labels = [{"part": f"{part + 1}/{parts}"} for part in range(parts)] if parts > 1 else [{}]
        return [draft.with_spec(params=spec.params | label) for label in labels]

    def after_steps(self, attempt: RunningAttempt) -> None:
        attempt.run_operator_steps("test", attempt.evidence.task.timeout)

    def check(self, case: Case) -> Iterable[Finding]:
        return checks.check_operators(case)

    def check_sweep(self, tasks: Sequence[JudgedTask]) -> Iterable[tuple[int, Finding]]:
        return checks.nothing_supported(tasks)
