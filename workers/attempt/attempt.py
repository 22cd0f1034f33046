"""One attempt from start to end: lock, stage, set up, cool, measure, tear down and collect."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from farm.checks.findings import describe
from farm.model.artifact import Artifact, Inputs, file_role
from farm.model.device import DeviceFacts
from farm.model.errors import (
    DeviceBusyError,
    DeviceError,
    DeviceFaultError,
    FarmError,
    ServiceError,
    UserError,
)
from farm.model.evidence import Ending, Evidence, Step, StepResult, Uncollected
from farm.model.heat import Reading
from farm.model.operators import OperatorGoal
from farm.model.task import TaskSpec
from farm.sdk.engine import Workspace, find_engine
from farm.sdk.kind import find_kind
from farm.sdk.steps import job_steps, with_environment, with_paths
from workers.attempt.assignment import Assignment, Progress
from workers.attempt.collect import collect
from workers.attempt.cooling import Gate, is_capped_by_heat, pinned_caps
from workers.attempt.forecast import forecast_for
from workers.attempt.hold import HeadStart, Hold, KeptHold, KeptHolds, Release
from workers.attempt.host import Host
from workers.attempt.laps import Laps
from workers.attempt.readings import Readings
from workers.attempt.server import free_port
from workers.attempt.steps import StepRunner, StoppedError, parser_of
from workers.attempt.survey import plan_steps, survey_of
from workers.attempt.teardown import Teardown
from workers.devices.connection import Connection
from workers.energy import measure_energy
from workers.slot_lock import SlotLock, hold_slots, work_folder
from workers.staging.stager import Survey

_NO_FILES: Mapping[str, str] = {}

log = structlog.get_logger()


class Attempt:
    """Its public members, but for `complete`, are those of `RunningAttempt`."""

    _hold: Hold

    def __init__(
        self, assignment: Assignment, connection: Connection, host: Host, progress: Progress, holds: KeptHolds
    ) -> None:
        self._assignment = assignment
        self._connection = connection
        self._host = host
        self._progress = progress
        self._task = assignment.task
        self._slots = assignment.attempt.slots
        # Now, so that a worker that lacks a plug-in leaves the task to another.
        find_engine(self._task.engine_kind)
        self._kind = find_kind(self._task.kind)
        self._holds = holds
        self._is_handed_on = False
        self._extras: Mapping[str, str] | None = None
        self._readings = Readings(connection, self._slots, progress)
        self.is_on_host = assignment.device.transport == "local"
        self.evidence = Evidence(
            task=self._task, inputs=assignment.inputs, slots=self._slots, history=assignment.history
        )

    def complete(self) -> Evidence:
        """Whatever goes wrong, there is evidence of it."""
        try:
            self._complete()
        except (Exception, SystemExit) as error:
            if not isinstance(error, StoppedError | FarmError | OSError):
                log.error("attempt broke", exc_info=True)
            ending, reason = self._progress.stopped_as if self._progress.is_stopped() else _ending(error)
            self.record(ending=ending, reason=reason)
        self.record(trace=tuple(self._readings.trace))
        return self.evidence

    def _complete(self) -> None:
        facts = self._connection.facts()
        self.record(device=facts)
        kept = self._holds.take(self._assignment)
        with kept.hold.lock if kept else ExitStack() as lock:
            if kept is None:
                self._take_slots(facts, lock)
            elif kept.head_start:
                self._begin(facts, kept.hold.slots, kept.hold.release, lock, kept.head_start.finish())
            else:
                self._take_server(kept.hold)
            with self._torn_down():
                self._run_steps()
            if not self._is_handed_on:
                self._collect()
                self._hand_on_lock(facts)
        self._connection.worked_at = time.monotonic()

    def _take_slots(self, facts: DeviceFacts, stack: ExitStack) -> None:
        owner, token = self._assignment.owner, self._assignment.attempt.token
        release = Release(self._connection)
        lock = stack.enter_context(
            hold_slots(self._connection.transport, facts.folder, self._slots, owner, token, release)
        )
        self._begin(facts, lock, release, stack, None)

    def _begin(
        self,
        facts: DeviceFacts,
        lock: SlotLock,
        release: Release,
        stack: ExitStack,
        ahead: tuple[Survey, Reading] | None,
    ) -> None:
        runner = self._new_runner(facts, lock.guard)
        hold = self._hold = Hold(
            replace(lock, has_teardown=False),
            release,
            stack,
            runner,
            Teardown(runner, lock, self._task.timeout),
        )
        hold.teardown.run_earlier(lambda result: self.record(earlier_teardown=result))
        survey, reading = ahead or (None, None)
        # With nothing to copy, staging is one quick command, and the sensors can be read beside it.
        with ThreadPoolExecutor(1) as beside:
            early = beside.submit(lambda: reading or self._connection.platform.read(self._slots))
            self._stage(facts, survey)
        self._readings.accept(early.result())
        self._connection.prepare()
        engines = (each.engine_kind for each in (self._task, self._task.baseline) if each)
        if any(self._task.kind in find_engine(each).serves for each in engines):
            hold.port = free_port(runner)

    def _take_server(self, hold: Hold) -> None:
        """Its files are staged, its set-up has run, and its server is ready."""
        assert hold.runner.server is not None
        self._hold, self._readings.has_background = hold, True
        hold.runner.stop, hold.runner.server.record = self._progress.is_stopped, self._recorded
        hold.runner.now_holds(())
        self.record(preamble=hold.runner.preamble, inputs=self._inputs("build", "model"))

    def _run_steps(self) -> None:
        with self._hold.background:
            steps = self.plan(self._task) if self._runner.server else self._start()
            if steps is None:
                return
            self._cool()
            if not self._kind.runs_own_steps:
                self._measure([step for step in steps if step.role == "measured"])
            if self._assignment.has_successor:
                self._hand_on_server()
        self.record(trace=tuple(self._readings.trace))
        self._kind.after_steps(self)

    def _start(self) -> list[Step] | None:
        """Runs the job's set-up and the engine's. Gives the engine's steps, unless one of those failed."""
        workspace, teardown = self._workspace("build", "model"), self._hold.teardown
        # A pin cannot be seen under a lower cap that heat has left.
        if self._task.setup and is_capped_by_heat(
            self._readings.fresh(), self._connection.platform.rest_limits
        ):
            self._cool()
        teardown.add(job_steps(self._task, workspace, "teardown"))
        if not self._set_up(job_steps(self._task, workspace, "setup")):
            return None
        self._extras = self._kind.before_steps(self)
        steps = [] if self._kind.runs_own_steps else self.plan(self._task)
        teardown.add([step for step in steps if step.role == "teardown"])
        return (
            steps if self._set_up([step for step in steps if step.role in ("setup", "background")]) else None
        )

    def _hand_on_server(self) -> None:
        """Leaves the lock and the server to the next task, unless the server or its link may be unwell."""
        hold, server = self._hold, self._runner.server
        steps = self.evidence.steps
        went_well = all(
            each.traffic.answered == list(each.traffic.exchanges) for each in steps if each.traffic
        )
        if server and server.is_running and went_well and steps[-1].exit_status == 0:
            self._runner.record_server()
            self._collect()
            kept = replace(hold, lock=hold.lock.pop_all(), background=hold.background.pop_all())
            self._holds.keep(KeptHold(kept, self._assignment))
            self._is_handed_on = True

    def _hand_on_lock(self, facts: DeviceFacts) -> None:
        """Not where there are several slots, whose idle locks could fill one connection's channels."""
        hold, steps = self._hold, self.evidence.steps
        if self._assignment.is_one_of_many and len(facts.slots) == 1 and steps and steps[-1].exit_status == 0:
            head_start = HeadStart(self._connection, hold.slots, self._assignment, facts.folder)
            self._holds.keep(KeptHold(replace(hold, lock=hold.lock.pop_all()), self._assignment, head_start))

    @property
    def _runner(self) -> StepRunner:
        return self._hold.runner

    def report(self, phase: str, detail: str = "") -> None:
        if self._progress.is_stopped():
            raise StoppedError
        self._progress.report(phase, detail)

    def record(self, **fields: Any) -> None:
        self.evidence = self.evidence.model_copy(update=fields)

    def plan(
        self, task: TaskSpec, build: str = "build", model: str = "model", more: Mapping[str, str] = _NO_FILES
    ) -> list[Step]:
        workspace = self._workspace(build, model)
        workspace = replace(workspace, extras={**workspace.extras, **more})
        return plan_steps(task, self._inputs(build, model), workspace, self._runner, self._host.surveys)

    def run(self, task: TaskSpec, steps: Sequence[Step]) -> tuple[StepResult, ...]:
        return self._runner.run_all(task, steps)

    def run_operator_steps(self, goal: OperatorGoal, seconds: float) -> None:
        task, workspace, runner = self._task, self._workspace("build", "model"), self._runner
        survey = survey_of(task, self.evidence.inputs, workspace, runner, self._host.surveys)
        steps = find_engine(task.engine_kind).operator_steps(
            goal, with_paths(task, workspace), workspace, survey
        )
        field, phase = ("steps", "running") if goal == "test" else ("operator_steps", "triage")

        def keep(result: StepResult) -> None:
            self.record(**{field: (*getattr(self.evidence, field), result)})

        deadline = time.monotonic() + seconds
        with suppress(StopIteration):
            step = next(steps)
            while (left := deadline - time.monotonic()) > 0:
                self.report(phase, step.name)
                complete = with_environment(step, task, workspace)
                step = steps.send(runner.run(complete, min(step.timeout or left, left), keep, observe=None))

    def measure_energy(self) -> None:
        self.record(energy=measure_energy(self, self._connection, self._progress))

    def fetch_host_build(self, source: str) -> Artifact:
        return self._host.fetch_build(source, partial(self.report, "triage"))

    def run_on_host(self, task: TaskSpec, build: Artifact) -> tuple[StepResult, ...]:
        inputs = self.evidence.inputs
        # What an earlier step made is only on the device.
        extras = inputs.extras if self._extras is None else {}
        return self._host.run(
            task, inputs.model_copy(update={"build": build, "extras": extras}), self._runner.stop
        )

    def _new_runner(self, facts: DeviceFacts, guard: str) -> StepRunner:
        platform, folder = self._connection.platform, work_folder(facts.folder, self._slots[0])
        self.record(preamble=platform.preamble(self._slots))
        # On Android, some engines print their results only to logcat.
        logs = (platform.system_log, facts.system == "android")
        stop, preamble = self._progress.is_stopped, self.evidence.preamble
        runner = StepRunner(self._connection.transport, folder, stop, guard, preamble, *logs)
        runner.load_secrets(self._task)
        return runner

    def _stage(self, facts: DeviceFacts, seen: Survey | None) -> None:
        wanted, report = self._assignment.inputs.by_role, partial(self._progress.report, "staging")
        self._host.obtain(wanted.values(), report)
        stager = self._connection.stager(facts.folder)
        staged = stager.stage(
            list(wanted.values()), stop=self._progress.is_stopped, progress=report, seen=seen
        )
        self._hold.staged = dict(zip(wanted, staged, strict=True))
        self.record(inputs=self._inputs("build", "model"))

    def _inputs(self, build_role: str, model_role: str) -> Inputs:
        """What was already on the device has a hash only once it is staged."""
        build, model = self._hold.staged.get(build_role), self._hold.staged.get(model_role)
        hashed = {"build": build and build.artifact, "model": model and model.artifact}
        return self._assignment.inputs.model_copy(update=hashed)

    def _workspace(self, build_role: str, model_role: str) -> Workspace:
        assert self.evidence.device is not None
        inputs, build, model = (
            self._assignment.inputs,
            self._hold.staged.get(build_role),
            self._hold.staged.get(model_role),
        )
        staged = {role: self._hold.staged[role].path for role in inputs.extras}
        return Workspace(
            device=self.evidence.device,
            programs=(build and build.programs) or "",
            libraries=tuple(build.libraries) if build else (),
            model=model.path if model else "",
            model_is_file=model is None or model.artifact.is_file or model.artifact.entry is not None,
            model_facts=inputs.model_facts,
            extras=staged if self._extras is None else self._extras,
            files={name: self._hold.staged[file_role(name)].path for name in inputs.job_files},
            port=self._hold.port,
        )

    def _set_up(self, steps: Sequence[Step]) -> bool:
        """Whether every step succeeded."""
        if not steps:
            return True
        before = self._readings.fresh()
        self.report(
            "running", "starting the server" if any(step.listener for step in steps) else "setting up"
        )
        self._readings.has_background |= any(step.role == "background" for step in steps)
        succeeded = self._runner.run_in_order(
            steps, self._task.timeout, self._recorded, self._hold.background
        )
        self._hold.pinned |= pinned_caps(before, self._readings.read())
        return succeeded

    @contextmanager
    def _torn_down(self) -> Iterator[None]:
        is_in_reach = True
        try:
            yield
        except DeviceError as error:
            # A second wait for a silent device would only delay the retry. The next attempt there tears down.
            is_in_reach = isinstance(error, DeviceBusyError | DeviceFaultError)
            raise
        finally:
            steps = self.evidence.steps
            self._hold.release.is_clean = bool(steps) and steps[-1].exit_status is not None
            if not self._is_handed_on:
                self._progress.is_tearing_down = True
                self._hold.teardown.run(self._recorded, is_in_reach=is_in_reach)
                self._progress.is_tearing_down = False

    def _collect(self) -> None:
        if not self._task.collect:
            return
        found: list[Artifact | Uncollected] = []
        try:
            for each in collect(
                self._task.collect, self._runner, self._host, partial(self.report, "collecting")
            ):
                found.append(each)
        except DeviceError as error:  # The measurement is over, and stands.
            found.append(
                Uncollected(name=", ".join(self._task.collect), refusal=f"the device was lost: {error}")
            )
        self.record(
            collected=tuple(each for each in found if isinstance(each, Artifact)),
            uncollected=tuple(each for each in found if isinstance(each, Uncollected)),
        )

    def _cool(self) -> None:
        readings = [self._readings.fresh()]
        if not self._task.measured:
            return
        thermal = self._task.thermal
        policy = thermal.model_copy(update={"max_wait": min(thermal.max_wait, self._task.timeout)})
        told, limits = self._assignment, self._connection.platform.rest_limits
        gate = Gate(
            policy,
            limits,
            told.history,
            self._hold.pinned,
            forecast_for(self._task, told.inputs, told.warmings),
        )
        while (record := gate.decide(readings)) is None:
            self.report("cooling", self._readings.summary)
            self._progress.pause(gate.pause(readings))
            readings.append(self._readings.read())
        self.record(gate=record)

    def _measure(self, steps: Sequence[Step]) -> None:
        began, parser, laps, runner = time.monotonic(), parser_of(self._task), Laps(self._task), self._runner
        sustained = float(self._task.params.get("sustained", 0))
        self.report("running", self._readings.summary)
        with self._connection.platform.watch(self._slots, runner.pid_file, self._readings.sampled):
            for lap in itertools.count():
                for step in steps:
                    left = began + sustained + self._task.timeout - time.monotonic()
                    if runner.run(step, max(left, 0.1), self._recorded, lap, parser).exit_status != 0:
                        return
                if time.monotonic() - began >= sustained:
                    return
                kept = laps.thinned(self.evidence.steps)
                runner.now_holds(kept)
                self.record(steps=kept)

    def _recorded(self, result: StepResult) -> None:
        log.debug("step ended", step=result.step.name, status=result.exit_status, seconds=result.seconds)
        evidence = self.evidence
        match result.step.role:
            case "setup":
                self.record(setup_steps=(*evidence.setup_steps, result))
            case "background":  # It ends last, but began first.
                self.record(steps=(result, *evidence.steps))
            case "measured":
                self.record(steps=(*evidence.steps, result))
            case "teardown":
                self.record(teardown_steps=(*evidence.teardown_steps, result))


def _ending(error: BaseException) -> tuple[Ending, str]:
    if isinstance(error, DeviceBusyError):
        return "busy", str(error)
    # Such as the host's own disk being full, which may pass.
    if isinstance(error, ServiceError | OSError):
        return "unserved", str(error)
    if isinstance(error, FarmError | StoppedError):
        return ("refused" if isinstance(error, UserError) else "lost"), str(error)
    return "broken", f"Running the attempt failed: {describe(error)}"
