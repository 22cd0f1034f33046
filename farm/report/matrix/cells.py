"""From the tasks in a cell to its state."""

from collections.abc import Hashable, Sequence

from farm.model.ids import read_id
from farm.model.result import Result
from farm.model.verdict import Finding, Verdict
from farm.report.matrix.view import MatrixCell, State
from farm.report.results import verdict_cell

_STATES: dict[Verdict | None, State] = {
    Verdict.FAILED: State.FAILED,
    Verdict.WRONG: State.WRONG,
    Verdict.IMPLAUSIBLE: State.IMPLAUSIBLE,
    Verdict.DEGRADED: State.FALLBACK,
    Verdict.OK: State.WORKING,
}
_RANKS = {state: rank for rank, state in enumerate(State)}
# A benchmark that was skipped for another task's finding has no cause of its own.
_ECHO = "model-wrong"
_CULPRIT = "operator-wrong"


def state_of(result: Result) -> State:
    """Heat spoils a speed, but the model did run. A lost or cancelled task shows nothing."""
    if result.verdict is Verdict.THROTTLED:
        fell_back = any(finding.verdict is Verdict.DEGRADED for finding in result.findings)
        return State.FALLBACK if fell_back else State.WORKING
    return _STATES.get(result.verdict, State.UNTESTED)


def causes_of(result: Result) -> dict[str, Finding]:
    """The findings behind its state, by signature. The stage of a wrong output tells whose work it is."""
    state, codes = state_of(result), [finding.code for finding in result.findings]
    stages = [code.removeprefix("stage-") for code in codes if code.startswith("stage-")]
    operators = [(each.signature or "").removeprefix(f"{_CULPRIT}: ") for each in culprits_of(result)]
    known = {"stage": stages if state is State.WRONG else [], "operator": operators}
    details = "; ".join(f"{label}: {', '.join(names)}" for label, names in known.items() if names)
    return {
        (finding.signature or finding.code) + (details and f" ({details})"): finding
        for finding in result.findings
        if _STATES.get(finding.verdict) is state and finding.code != _ECHO
    }


def culprits_of(result: Result) -> list[Finding]:
    """The operators that triage blames for a wrong or failed task."""
    return [each for each in result.findings if each.code == _CULPRIT and state_of(result).blocks]


def current(results: Sequence[Result]) -> list[Result]:
    """Without those that a later run has tried again to an end. The worst come first."""
    newest: dict[Hashable, str] = {}
    for result in sorted(results, key=_recency):
        newest[_question(result), _device_class(result)] = newest[_question(result), None] = result.run
    kept = [each for each in results if each.run == newest[_question(each), _device_class(each)]]
    return sorted(kept, key=lambda result: (_RANKS[state_of(result)], not causes_of(result)))


def cell_of(row: str, column: str, results: Sequence[Result]) -> MatrixCell:
    """`results` are the current ones."""
    if not results:
        return MatrixCell(row, column, State.UNTESTED)
    causes = dict.fromkeys(signature for result in results for signature in causes_of(result))
    tasks = tuple(result.task for result in results)
    return MatrixCell(row, column, state_of(results[0]), tasks, tuple(causes), _remark(results))


def _remark(results: Sequence[Result]) -> str:
    state = state_of(results[0])
    if state is State.UNTESTED:
        return verdict_cell(results[0]).tone
    alike = [result for result in results if state_of(result) is state]
    remarks = [f"{len(alike)} of {len(results)}"] if len(alike) < len(results) else []
    unplaced = (any(finding.code == "placement-unknown" for finding in each.findings) for each in alike)
    if state is State.WORKING and all(unplaced):
        remarks.append("placement unknown")
    return ", ".join(remarks)


def _recency(result: Result) -> tuple[bool, int]:
    return state_of(result) is not State.UNTESTED, read_id("run", result.run)


def _question(result: Result) -> Hashable:
    return result.model, result.quantization, result.engine, result.kind, frozenset(result.params.items())


def _device_class(result: Result) -> Hashable:
    """None for a task that shows nothing of a device, which a later one on any device replaces."""
    if not result.attempts or state_of(result) is State.UNTESTED:
        return None
    facts = result.facts
    return (facts.model, facts.soc) if facts and (facts.model or facts.soc) else (result.device,)
