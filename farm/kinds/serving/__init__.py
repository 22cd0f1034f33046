"""Serving: how a server's latency and throughput hold up under load."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from pydantic import Field, TypeAdapter

from farm.config.matrix import Axes
from farm.kinds.serving import checks
from farm.model.errors import UserError
from farm.model.serving import POINT_PARAMETERS
from farm.model.values import OneOrMany
from farm.model.verdict import Finding
from farm.sdk.case import Case
from farm.sdk.kind import Planning, TaskDraft, TaskKind

_DEFAULTS = {"prompt_tokens": (128,), "decode_tokens": (32,), "concurrency": (1,)}
_SPARE_TOKENS = 32
"""For a start token, and for a vocabulary in which a word is two."""
_Axis = Annotated[tuple[int, ...], OneOrMany]


class Serving(TaskKind):
    parameters = {
        "prompt_tokens": Annotated[int, Field(ge=1, le=2**20)],
        "decode_tokens": Annotated[int, Field(ge=2, le=2**20)],
        "concurrency": Annotated[int, Field(ge=1, le=512)],
        "requests": Annotated[int, Field(ge=1, le=20_000)],
    }
    waits_for = ("correctness",)
    vary_in_one_start = POINT_PARAMETERS

    def default_axes(self, given: Axes, waiting: Sequence[Axes]) -> Axes:
        return _DEFAULTS

    def planner(self, planning: Planning) -> Callable[[TaskDraft], TaskDraft]:
        """The server is sized for the job's largest point, so that it is the same for each."""
        given = {**_DEFAULTS, **planning.section.model_extra}
        axes = {name: TypeAdapter(_Axis).validate_python(given[name]) for name in _DEFAULTS}

        def complete(draft: TaskDraft) -> TaskDraft:
            spec = draft.spec
            most = {name: max(*axis, spec.count(name) or 0) for name, axis in axes.items()}
            clients = spec.count("concurrency") or 1
            if (requests := spec.count("requests") or clients) < clients:
                raise UserError(f"{requests} requests cannot keep {clients} clients busy. Raise 'requests'.")
            context = most["prompt_tokens"] * 11 // 10 + most["decode_tokens"] + _SPARE_TOKENS
            return draft.with_spec(section={"max_concurrency": most["concurrency"], "max_context": context})

        return complete

    def check(self, case: Case) -> Iterable[Finding]:
        return checks.check_serving(case)

    def explain_failure(self, case: Case) -> Iterable[Finding]:
        return checks.server_died(case)
