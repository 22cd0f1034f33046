"""Runs test-backend-ops so that a crash or a hang costs one case. Each step depends on those before it."""

import re
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeVar

from farm.engines.llama_cpp.build import OPERATORS, Build, environment
from farm.engines.llama_cpp.commands import graph_step
from farm.engines.llama_cpp.devices import devices_meant, is_host
from farm.engines.llama_cpp.operators import choice, output, shapes
from farm.engines.llama_cpp.operators.graph import ModelGraph, read_graph
from farm.plugin import OperatorCase, OperatorGoal, Step, StepResult, TaskSpec, Workspace, decode

HELP, DEVICES, GRAPH, LIST, CHOSEN, STOPPED = "help", "devices", "graph", "list", "chosen", "stopped"
WHOLE, CASES = "operator", "cases"
"""These are followed by a range of the chosen cases. `WHOLE` also runs those that the list leaves out."""
TEST_FILE = "cases.txt"

_PAUSES = (0.3, 1, 2, 4, 8)
"""For a driver to recover from a crash."""
_MOST_AT_ONCE = 128
_CRASHES_THAT_SUFFICE = 4
_LEAST_CASE_SECONDS, _LEAST_START_SECONDS = 5, 60
_BATCH = 512

_Value = TypeVar("_Value")
_Steps = Generator[Step, StepResult, _Value]


class _StoppedError(Exception):
    """Says why the tests cannot begin or go on."""


def operator_steps(goal: OperatorGoal, task: TaskSpec, workspace: Workspace, build: Build) -> _Steps[None]:
    tester = _Tester(task, workspace, build, is_triage=goal == "triage")
    try:
        yield from tester.graph() if goal == "fallbacks" else tester.test()
    except _StoppedError as reason:
        yield _record(STOPPED, str(reason))


def first_step(task: TaskSpec, workspace: Workspace) -> Step:
    """For a dry run, which cannot know the others."""
    only = ["-o", str(task.params["operator"])] if "operator" in task.params else []
    return _program(WHOLE, workspace, "test", "-b", task.backend or "DEVICE", *only)


def printed(result: StepResult) -> str:
    return decode(result.stdout)


def has_program(result: StepResult) -> bool:
    return b"usage" in (result.stdout + result.stderr).lower()


@dataclass
class _Tester:
    task: TaskSpec
    workspace: Workspace
    build: Build
    is_triage: bool
    help: str = ""
    device: str = ""
    lines: dict[str, str] = field(default_factory=dict)
    """Those of the cases that need a test file, by the case's name."""
    may_be_recovering: bool = False
    is_ready: bool = False
    """The last step on the device came to its end."""

    def test(self) -> _Steps[None]:
        self.may_be_recovering = self.is_triage
        asked = yield _program(HELP, self.workspace, "--help")
        if not has_program(asked):
            raise _StoppedError(f"{OPERATORS} is not in the build, or cannot be started")
        self.help = printed(asked) + decode(asked.stderr)
        yield from self._find_device()
        if self.task.model:
            cases, whole, lacking = yield from self._choose_for_the_model()
        else:
            cases, whole, lacking = yield from self._choose_by_name()
        if not (cases or whole):
            raise _StoppedError(f"{OPERATORS} has no case of these operators and types")
        yield _record(CHOSEN, "\n".join([*(case.name for case in cases), *lacking]))
        start = 0
        for (operator, _), own in groupby(cases, key=lambda case: (case.operator, case.name in self.lines)):
            end = start + len(list(own))
            yield from self._run(operator, cases, start, end, is_whole=operator in whole)
            start = end
        for operator in sorted(set(whole) - {case.operator for case in cases}):
            result = yield from self._run_whole(operator, start, start)
            if "operator" in self.task.params and has_ended(result) and not _has_cases(result):
                raise _StoppedError(f"{OPERATORS} has no case of {operator}. Check its spelling")

    def graph(self) -> _Steps[ModelGraph]:
        step = graph_step(GRAPH, self.task, self.workspace, self.build)
        seconds = max(self._case_seconds, self.task.timeout / 4)
        result = yield step.model_copy(update={"role": "setup", "timeout": seconds})
        self.may_be_recovering |= result.exit_status != 0
        return read_graph(decode(result.stderr))

    @property
    def _case_seconds(self) -> float:
        given = self.task.section.get("case_timeout")
        return given if isinstance(given, int | float) else max(self.task.timeout / 10, _LEAST_CASE_SECONDS)

    @property
    def _types(self) -> list[str]:
        given = self.task.section.get("types")
        return list(map(str, given)) if isinstance(given, list) else []

    @property
    def _can_list(self) -> bool:
        return bool(re.search(r"\bsupport\b", self.help))

    def _find_device(self) -> _Steps[None]:
        backend, names = self.task.backend, list[str]()
        for pause in (0, *_PAUSES * self.may_be_recovering):
            yield from _wait(pause)
            result = yield self._test_program(DEVICES, "test", "-b", "none")
            if not output.devices_listed(printed(result)):  # It may refuse a device that it does not know.
                result = yield self._test_program(DEVICES, "test", "-o", "NONE")
            names = output.devices_listed(printed(result))
            others = [name for name in names if not is_host(name)]
            exact = [name for name in names if name.lower() == (backend or "").lower()]
            meant = (exact or devices_meant(backend, others)) if backend else others or names * self.is_triage
            if meant or result.timed_out or (names and not self.may_be_recovering):
                break
        if meant:
            self.device = meant[0]
        elif not names:
            raise _StoppedError(f"{OPERATORS} lists no device")
        else:
            wanted = (
                f"is '{backend}'" if backend else "is an accelerator. To test the CPU, set 'backend: cpu'"
            )
            raise _StoppedError(f"this build has the devices {', '.join(names)}, and none of them {wanted}")

    def _choose_by_name(self) -> _Steps[tuple[list[OperatorCase], list[str], list[str]]]:
        """The cases, the operators to run whole, and the operators that have no case."""
        only = [str(self.task.params["operator"])] if "operator" in self.task.params else []
        types, cases = self._types, (yield from self._list(only))
        if not (self._can_list or only):
            raise _StoppedError(f"this {OPERATORS} cannot list its cases. Name the operators under 'only'")
        cases, lacking = self._of_the_types(cases)
        sizes = Counter(case.operator for case in cases)
        if not types:
            sizes.update(dict.fromkeys(only or choice.FUSIONS, 1))
        own = choice.part_of(sizes, str(self.task.params.get("part", "1/1")))
        return _by_operator([case for case in cases if case.operator in own]), [] if types else own, lacking

    def _choose_for_the_model(self) -> _Steps[tuple[list[OperatorCase], list[str], list[str]]]:
        graph = yield from self.graph()
        if not graph.passes:
            raise _StoppedError(
                "the model's operators are not known, as it did not load or its graph was not shown"
            )
        listed = yield from self._list([])
        known = {case.operator for case in listed}
        every = graph.operators(known)
        operators = graph.operators(known, self.device) if self.is_triage else every
        if not listed:  # A build from before there was a list.
            sizes = dict.fromkeys(operators, 1)
            return [], choice.part_of(sizes, str(self.task.params.get("part", "1/1"))), []
        most_rows = self.task.count("ubatch") or _BATCH
        names = choice.like_the_models(listed, graph, every, most_rows)
        cases = yield from self._compose(operators, graph, most_rows)
        cases += [case for case in listed if case.name in names and case.operator in operators]
        cases, lacking = self._of_the_types(cases)
        sizes = Counter(case.operator for case in cases)
        own = choice.part_of(sizes, str(self.task.params.get("part", "1/1")))
        lacking += [] if self._types else [name for name in operators if name not in sizes]
        return _by_operator([case for case in cases if case.operator in own]), [], lacking

    def _of_the_types(self, cases: list[OperatorCase]) -> tuple[list[OperatorCase], list[str]]:
        """Also the types that no case has."""
        present = {case.type for case in cases}
        kept = [case for case in cases if case.type in self._types or not self._types]
        return kept, [each for each in self._types if each not in present]

    def _list(self, only: Sequence[str]) -> _Steps[list[OperatorCase]]:
        """In the order in which the program runs them, which is the same on every device."""
        if not self._can_list:
            if self._types:
                raise _StoppedError(f"this {OPERATORS} cannot list its cases. Remove 'types'")
            return []
        result = yield _program(
            LIST, self.workspace, "support", "-b", "CPU", *(("-o", *only) if only else ())
        )
        if not has_ended(result):
            raise _StoppedError(f"{OPERATORS} did not finish listing its cases")
        return list({case.name: case for case in output.read_cases(printed(result))}.values())

    def _compose(
        self, operators: Sequence[str], graph: ModelGraph, most_rows: int
    ) -> _Steps[list[OperatorCase]]:
        def names_of(lines: Sequence[str]) -> _Steps[list[OperatorCase]]:
            step = self._test_program("shapes", "support", "-b", "CPU", "--test-file", TEST_FILE)
            result = yield step.model_copy(update={"files": {TEST_FILE: "\n".join(lines) + "\n"}})
            return list(output.read_cases(printed(result)))

        if "--test-file" not in self.help:
            return []
        listing = yield self._test_program("operators", "--list-ops")
        numbers = shapes.numbers_of((yield from names_of(shapes.probe(printed(listing)))))
        lines = {
            shapes.name_of(each): each
            for each in shapes.in_the_models_sizes(operators, graph, numbers, most_rows)
        }
        cases = [case for case in (yield from names_of(list(lines.values()))) if shapes.is_as_meant(case)]
        self.lines = {case.name: lines[case.params["name"]] for case in cases}
        return cases

    def _run(
        self, operator: str, cases: Sequence[OperatorCase], start: int, end: int, *, is_whole: bool
    ) -> _Steps[None]:
        """Output may be lost in a crash, so a case is blamed only if it crashes alone."""
        at_once, crashes = _MOST_AT_ONCE, Counter[str]()
        if is_whole:
            result = yield from self._run_whole(operator, start, end)
            if has_ended(result):
                return
            start, at_once = start + ended_before_the_end(result, cases[start:end]), 1
        while start < end:
            if self.is_triage and crashes[cases[start].type] >= _CRASHES_THAT_SUFFICE:
                start += 1
                continue
            batch = cases[start : min(start + at_once, end)]
            result = yield from self._when_ready(self._cases_step(operator, batch, start))
            if has_ended(result):
                start, at_once = start + len(batch), min(at_once * 2, _MOST_AT_ONCE)
            elif len(batch) == 1:
                crashes[batch[0].type] += 1
                start, at_once = start + 1, 1
            else:
                start, at_once = start + ended_before_the_end(result, batch), 1

    def _run_whole(self, operator: str, start: int, end: int) -> _Steps[StepResult]:
        step = self._test_program(
            f"{WHOLE} {operator} {start}-{end}", "test", "-b", self.device, "-o", operator
        )
        # Without a list there is no going on, so it may take all the time that there is.
        return (
            yield from self._when_ready(step if end > start else step.model_copy(update={"timeout": None}))
        )

    def _cases_step(self, operator: str, batch: Sequence[OperatorCase], start: int) -> Step:
        name, files = f"{CASES} {operator} {start}-{start + len(batch)}", {}
        if batch[0].name in self.lines:
            flags = ["--test-file", TEST_FILE]
            files = {TEST_FILE: "".join(f"{self.lines[case.name]}\n" for case in batch)}
        else:
            flags = case_flags([case.name for case in batch], self.help)
        return self._test_program(name, "test", "-b", self.device, *flags).model_copy(update={"files": files})

    def _when_ready(self, step: Step) -> _Steps[StepResult]:
        """A program that dies without a word is then known to have died of its cases."""
        for pause in () if self.is_ready else (0, *_PAUSES * self.may_be_recovering):
            yield from _wait(pause)
            self.is_ready = has_ended(
                (yield self._test_program("ready", "test", "-b", self.device, "-o", "NONE"))
            )
            if self.is_ready:
                break
        if not self.is_ready:
            after = " any more, after a case had crashed or hung" if self.may_be_recovering else ""
            raise _StoppedError(f"{self.device} could not be started{after}")
        result = yield step
        self.is_ready = has_ended(result)
        self.may_be_recovering |= not self.is_ready
        return result

    def _test_program(self, name: str, *flags: str) -> Step:
        step = _program(name, self.workspace, *flags)
        seconds = (
            self._case_seconds if step.role == "measured" else max(self._case_seconds, _LEAST_START_SECONDS)
        )
        return step.model_copy(update={"timeout": seconds})


def has_ended(result: StepResult) -> bool:
    """On the device, whatever its exit status."""
    return output.has_summary(printed(result))


def ended_before_the_end(result: StepResult, asked: Sequence[OperatorCase]) -> int:
    """How many of these cases lie before the one at which it stopped."""
    places: Mapping[str, int] = {case.name: place for place, case in enumerate(asked)}
    return max((places.get(case.name, -1) + 1 for case in output.read_cases(printed(result))), default=0)


def case_flags(names: Sequence[str], help_: str) -> list[str]:
    """For cases of one operator."""
    if "full test case" in help_:
        return ["-o", ",".join(names)]
    params = (re.sub(r"[^\w,= -]", r"\\\g<0>", name.partition("(")[2][:-1]) for name in names)
    return ["-o", names[0].partition("(")[0], "-p", f"^(?:{'|'.join(params)})$"]


def _has_cases(result: StepResult) -> bool:
    return next(output.read_cases(printed(result)), None) is not None


def _by_operator(cases: Sequence[OperatorCase]) -> list[OperatorCase]:
    """Those with few cases first, so that running out of time costs the fewest operators."""
    sizes = Counter(case.operator for case in cases)
    return sorted(cases, key=lambda case: (sizes[case.operator], case.operator))


def _program(name: str, workspace: Workspace, *flags: str) -> Step:
    # At each crash, ggml would start a debugger.
    env = environment(workspace) | {"GGML_NO_BACKTRACE": "1"}
    is_test, argv = name.split()[0] in (WHOLE, CASES), (f"{workspace.programs}/{OPERATORS}", *flags)
    return Step(name=name, role="measured" if is_test else "setup", argv=argv, env=env)


def _record(name: str, text: str) -> Step:
    """Puts a decision into the evidence, so that a later farm reads these steps as they were meant."""
    return Step(name=name, role="setup", argv=("true",), files={f"{name}.txt": text})


def _wait(seconds: float) -> _Steps[None]:
    if seconds:
        yield Step(name="wait", role="setup", argv=("sleep", str(seconds)))
