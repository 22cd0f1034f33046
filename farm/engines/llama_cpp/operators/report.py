"""How each case ended, from the steps of `steps` or from a hand-made log."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from farm.engines.llama_cpp.build import OPERATORS
from farm.engines.llama_cpp.operators import output, shapes, steps
from farm.engines.llama_cpp.operators.cases import case_named
from farm.engines.llama_cpp.operators.graph import read_graph
from farm.plugin import IMPORTED, CaseStatus, OperatorCase, OperatorReport, StepResult, decode

_GRAVEST_FIRST = get_args(CaseStatus)


def read_report(results: Sequence[StepResult]) -> OperatorReport:
    if results and results[0].step.name == IMPORTED:
        return _imported(decode(results[0].stdout))
    by_name = {result.step.name: result for result in results}
    recorded = {
        name: "".join(by_name[name].step.files.values())
        for name in (steps.CHOSEN, steps.STOPPED)
        if name in by_name
    }
    words = recorded.get(steps.CHOSEN, "").splitlines()
    chosen = [case_named(name) for name in words if "(" in name]
    runs = [each for each in results if each.step.name.startswith((f"{steps.WHOLE} ", f"{steps.CASES} "))]
    device = runs[0].step.argv[3] if runs else None
    asked = by_name.get(steps.HELP)
    help_ = decode(asked.stdout + asked.stderr) if asked else ""
    cases = _gravest(_with_command(case, result, help_) for result, case in _of_runs(runs, chosen))
    crashed = {(case.operator, case.type) for case in cases if case.status == "crashed"}
    hung = {case.operator for case in cases if "hung" in case.reason}
    ended = {case.name for case in cases}
    left = [case for case in chosen if case.name not in ended]
    was_cut = bool(results) and results[-1].timed_out and not _is_a_hang(results[-1])
    is_over = steps.STOPPED in recorded or not (
        was_cut or any((c.operator, c.type) not in crashed for c in left)
    )
    return OperatorReport(
        device=device,
        cases=tuple(cases),
        not_run=len(left),
        out_of_time=not is_over or (was_cut and bool(left)),
        without_cases=tuple(name for name in words if "(" not in name),
        trouble=recorded.get(steps.STOPPED)
        or _unlisted_trouble(runs)
        or ("the time ran out" * (was_cut and not runs)),
        crash_at_exit=next(
            (_how_it_died(each) for each in runs if steps.has_ended(each) and each.exit_status not in (0, 1)),
            "",
        ),
        stalled=tuple(sorted({each.step.name.split()[1] for each in runs if _is_a_hang(each)} - hung)),
        has_program=asked is None or steps.has_program(asked),
        fallbacks=read_graph(decode(by_name[steps.GRAPH].stderr)).fallbacks if steps.GRAPH in by_name else {},
    )


def _of_runs(
    runs: Sequence[StepResult], chosen: Sequence[OperatorCase]
) -> Iterator[tuple[StepResult, OperatorCase]]:
    crashes = Counter[str]()
    unexplained: dict[str, tuple[StepResult, OperatorCase]] = {}
    for result in runs:
        kind, operator, span = result.step.name.split()
        asked = chosen[slice(*map(int, span.split("-")))]
        text = steps.printed(result)
        ended = list(output.read_cases(text))
        yield from ((result, case) for case in ended)
        is_over = steps.has_ended(result)
        done = len(asked) if is_over else steps.ended_before_the_end(result, asked)
        names = {case.name for case in ended}
        silent = output.NOT_ALLOCATED if "failed to allocate" in text else "it gave no result"
        yield from ((result, replace(case, reason=silent)) for case in asked[:done] if case.name not in names)
        if is_over or (result.timed_out and not _is_a_hang(result)):
            continue
        is_alone = kind == steps.CASES and len(asked) == 1
        name = asked[0].name if is_alone else None if asked else output.unended_case(text)
        case = replace(case_named(name or f"{operator}()"), status="crashed", reason=_how_it_died(result))
        if name:
            crashes[operator] += 1
            yield result, case
        elif not result.timed_out:  # Many slow cases take as long as one that hangs.
            unexplained[operator] = result, case
    # The cases after such a crash were run again. It counts by itself only if none of them repeated it.
    yield from (found for operator, found in unexplained.items() if not crashes[operator])


def _is_a_hang(result: StepResult) -> bool:
    """Otherwise it was the task's time that ran out."""
    return (
        result.timed_out
        and result.step.timeout is not None
        and (result.seconds or 0) >= result.step.timeout * 0.99
    )


def _unlisted_trouble(runs: Sequence[StepResult]) -> str:
    for result in runs:
        kind, operator, span = result.step.name.split()
        if kind == steps.WHOLE and len(set(span.split("-"))) == 1 and not steps.has_ended(result):
            where = output.unended_case(steps.printed(result)) or operator
            return f"{OPERATORS} stopped at {where}, and has no list from which farm could go on"
    return ""


def _how_it_died(result: StepResult) -> str:
    if result.timed_out:
        return f"hung for {result.seconds or 0:.0f} s"
    said = output.crash_line(decode(result.stderr))
    if (status := result.exit_status) is None:
        return "the link to the device was lost"
    return (
        said.rpartition("/")[2][:160]
        if said
        else f"signal {status - 128}"
        if status > 128
        else f"exit status {status}"
    )


def _with_command(case: OperatorCase, result: StepResult, help_: str) -> OperatorCase:
    if case.status not in ("wrong", "crashed"):
        return case
    program = ["./" + OPERATORS, *result.step.argv[1:4]]
    lines = result.step.files.get(steps.TEST_FILE, "").splitlines()
    if line := next((each for each in lines if f"(name={shapes.name_of(each)}," in case.name), None):
        command = f"echo {shlex.quote(line)} >case.txt && {shlex.join([*program, '--test-file', 'case.txt'])}"
    else:
        flags = ["-o", case.operator] if case.is_unknown else steps.case_flags([case.name], help_)
        command = shlex.join([*program, *flags])
    return replace(case, command=command)


def _gravest(cases: Iterable[OperatorCase]) -> list[OperatorCase]:
    """The program has some cases twice, and farm may have run one again."""
    kept: dict[str, OperatorCase] = {}
    for case in cases:
        kept[case.name] = min(
            kept.get(case.name, case), case, key=lambda each: _GRAVEST_FIRST.index(each.status)
        )
    return list(kept.values())


def _imported(text: str) -> OperatorReport:
    cases = list(output.read_cases(text))
    ended = {case.name for case in cases}
    unseen = [name for name in output.named_as_failing(text) if name not in ended]
    cases += [replace(case_named(name), reason="the log does not show why it failed") for name in unseen]
    trouble = f"the log names {len(unseen):,} as failing, but lacks their errors" if unseen else ""
    if damaged := output.damaged_rows(text):
        trouble = f"{damaged:,} of the log's rows could not be read"
    if not (output.has_summary(text) or output.GOES_ON in text):
        said, name = output.crash_line(text), output.unended_case(text)
        reason = (said or "").rpartition("/")[2][:160]
        if said and name:
            cases.append(
                replace(case_named(name), status="crashed", reason=f"{reason}, in this case or the next")
            )
        elif said and cases:
            # The name comes only after a case, so the culprit may be of another operator.
            trouble = f"the program died after {cases[-1].name}: {reason}"
        elif output.devices_listed(text):
            trouble = "the log ends before the program did" + (f", at {name}" if name else "")
    device = output.device_of(text)
    program = ["./" + OPERATORS, "test", *(["-b", device] if device else []), "-o"]
    cases = [
        replace(case, command=shlex.join([*program, case.name]))
        if case.status in ("wrong", "crashed") and "sources" not in case.params
        else case
        for case in _gravest(cases)
    ]
    return OperatorReport(device, tuple(cases), trouble=trouble)
