"""One attempt from start to end: stage, cool, run and sample."""

import itertools
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from farm.checks.findings import describe
from farm.checks.judge import judge_safely
from farm.kinds.correctness.checks import needs_control
from farm.model.artifact import Inputs
from farm.model.device import DeviceFacts
from farm.model.errors import DeviceBusyError, DeviceError, FarmError, ServiceError, UserError
from farm.model.evidence import Ending, Evidence, Step, StepResult
from farm.model.heat import Reading
from farm.model.task import BASELINE_BUILD, BASELINE_MODEL
from farm.sdk.engine import Workspace, find_engine
from workers.attempt.assignment import Assignment, Progress
from workers.attempt.baseline import run_baseline
from workers.attempt.control import run_control
from workers.attempt.cooling import Gate
from workers.attempt.host import Host
from workers.attempt.laps import Laps
from workers.attempt.steps import StepRunner, StoppedError, parser_of
from workers.attempt.survey import plan_steps
from workers.devices.connection import Connection
from workers.slot_lock import await_release, hold_slots, work_folder
from workers.staging import Staged

_MOST_READINGS = 4000
_FRESH_SECONDS = 0.2

log = structlog.get_logger()


class Attempt:
    def __init__(
        self, assignment: Assignment, connection: Connection, host: Host, progress: Progress
    ) -> None:
        self._assignment = assignment
        self._connection = connection
        self._host = host
        self._progress = progress
        self._task = assignment.task
        self._slots = assignment.attempt.slots
        self._engine = find_engine(self._task.engine_kind)
        self._evidence = Evidence(
            task=self._task, inputs=assignment.inputs, slots=self._slots, history=assignment.history
        )
        self._trace: list[Reading] = []

    def run(self) -> Evidence:
        """Whatever goes wrong, there is evidence of it."""
        try:
            self._run()
        except (Exception, SystemExit) as error:
            if not isinstance(error, StoppedError | FarmError | OSError):
                log.error("attempt broke", exc_info=True)
            ending, reason = self._progress.stopped_as if self._progress.is_stopped() else _ending(error)
            self._note(ending=ending, reason=reason)
        self._note(trace=tuple(self._trace))
        return self._evidence

    def _run(self) -> None:
        facts = self._connection.facts()
        self._note(device=facts)
        owner, token = self._assignment.owner, self._assignment.attempt.token
        with hold_slots(
            self._connection.transport, facts.folder, self._slots, owner, token, self._release
        ) as lock:
            runner = self._runner(facts, lock.guard)
            runner.load_secrets(self._task)
            # With nothing to copy, staging is one quick command, and the sensors can be read beside it.
            with ThreadPoolExecutor(1) as beside:
                early = beside.submit(self._connection.platform.read, self._slots)
                staged = self._stage(facts)
            workspace = self._workspace(facts, staged, "build", "model")
            if self._task.baseline:
                workspace = replace(workspace, extras=self._consult_baseline(facts, staged, runner))
            steps = plan_steps(
                self._engine, self._task, self._evidence.inputs, workspace, runner, self._host.surveys
            )
            self._connection.prepare()
            self._cool(early.result())
            self._run_watched(steps, runner)
            self._triage(workspace, runner)
        self._connection.worked_at = time.monotonic()

    def _release(self, release: threading.Thread) -> None:
        """After an engine that did not end by itself, the verdict waits until the slot is clean."""
        steps = self._evidence.steps
        if steps and steps[-1].exit_status is not None:
            self._connection.let_finish(release)
        else:
            await_release(release)

    def _runner(self, facts: DeviceFacts, guard: str) -> StepRunner:
        platform = self._connection.platform
        self._note(preamble=platform.preamble(self._slots))
        folder = work_folder(facts.folder, self._slots[0])
        stop = self._progress.is_stopped
        # On Android, some engines print their results only to logcat.
        is_android = facts.system == "android"
        transport, preamble = self._connection.transport, self._evidence.preamble
        return StepRunner(transport, folder, stop, guard, preamble, platform.system_log, is_android)

    def _stage(self, facts: DeviceFacts) -> dict[str, Staged]:
        inputs = self._assignment.inputs
        wanted = {
            role: each
            for role, each in {"build": inputs.build, "model": inputs.model, **inputs.extras}.items()
            if each
        }
        self._host.obtain(wanted.values(), lambda text: self._progress.report("staging", text))
        staged_in_order = self._connection.stager(facts.folder).stage(
            list(wanted.values()),
            stop=self._progress.is_stopped,
            progress=lambda text: self._progress.report("staging", text),
        )
        staged = dict(zip(wanted, staged_in_order, strict=True))
        # What was already on the device has a hash only now.
        self._note(inputs=_with_hashes(inputs, staged, "build", "model"))
        return staged

    def _workspace(
        self, facts: DeviceFacts, staged: Mapping[str, Staged], build_role: str, model_role: str
    ) -> Workspace:
        inputs, build, model = self._assignment.inputs, staged.get(build_role), staged.get(model_role)
        return Workspace(
            device=facts,
            programs=(build and build.programs) or "",
            libraries=tuple(build.libraries) if build else (),
            model=model.path if model else "",
            model_is_file=model is None or model.artifact.is_file or model.artifact.entry is not None,
            model_facts=inputs.model_facts,
            extras={role: staged[role].path for role in inputs.extras},
        )

    def _consult_baseline(
        self, facts: DeviceFacts, staged: Mapping[str, Staged], runner: StepRunner
    ) -> dict[str, str]:
        self._connection.prepare()
        self._read()
        self._progress.report("running", "asking the baseline")
        roles = (BASELINE_BUILD, BASELINE_MODEL if BASELINE_MODEL in staged else "model")
        inputs = _with_hashes(self._assignment.inputs, staged, *roles)
        steps, files = run_baseline(
            self._task, inputs, self._workspace(facts, staged, *roles), runner, self._host
        )
        self._note(baseline_steps=steps)
        return files

    def _cool(self, early: Reading) -> None:
        readings = [self._read(early if time.time() - early.at < _FRESH_SECONDS else None)]
        if self._task.kind == "correctness":
            return  # Heat changes no answer.
        thermal = self._task.thermal
        policy = thermal.model_copy(update={"max_wait": min(thermal.max_wait, self._task.timeout)})
        gate = Gate(policy, self._connection.platform.rest_limits, self._assignment.history)
        while (record := gate.decide(readings)) is None:
            self._progress.report("cooling", _describe(readings[-1]))
            self._progress.pause(0.2 if len(readings) < 25 else 1)
            readings.append(self._read())
        self._note(gate=record)

    def _read(self, ready: Reading | None = None) -> Reading:
        if self._progress.is_stopped():
            raise StoppedError
        reading = self._progress.reading = ready or self._connection.platform.read(self._slots)
        if reading.strangers:
            raise DeviceBusyError(f"{', '.join(self._slots)} is in use by {', '.join(reading.strangers)}")
        if reading.fault:
            raise DeviceError(reading.fault)
        return reading

    def _run_watched(self, steps: Sequence[Step], runner: StepRunner) -> None:
        began, parser, laps = time.monotonic(), parser_of(self._task), Laps(self._task)
        sustained = float(self._task.params.get("sustained", 0))
        self._progress.report("running", _describe(self._progress.reading))
        with self._connection.platform.watch(self._slots, runner.pid_file, self._sampled):
            for lap in itertools.count():
                for step in steps:
                    left = began + sustained + self._task.timeout - time.monotonic()
                    if runner.run(step, max(left, 0.1), self._recorded, lap, parser).exit_status != 0:
                        return
                if time.monotonic() - began >= sustained:
                    return
                kept = laps.thinned(self._evidence.steps)
                runner.now_holds(kept)
                self._note(steps=kept)

    def _triage(self, workspace: Workspace, runner: StepRunner) -> None:
        if self._task.kind == "correctness" and needs_control(judge_safely(self._evidence)):
            self._progress.report("triage", "trying the same model on a trusted CPU")
            device, report = self._assignment.device, partial(self._progress.report, "triage")
            self._note(control=run_control(self._evidence, device, workspace, runner, self._host, report))

    def _sampled(self, reading: Reading) -> None:
        if len(self._trace) >= _MOST_READINGS:
            del self._trace[::2]
        self._trace.append(reading)
        # Samples leave the battery out, to be cheap.
        before = self._progress.reading
        charge = before.model_dump(include={"battery_percent", "plugged"}) if before else {}
        self._progress.reading = reading.model_copy(update=charge)
        self._progress.report("running", _describe(reading))

    def _recorded(self, result: StepResult) -> None:
        log.debug("step ended", step=result.step.name, status=result.exit_status, seconds=result.seconds)
        self._note(steps=(*self._evidence.steps, result))

    def _note(self, **found: Any) -> None:
        self._evidence = self._evidence.model_copy(update=found)


def _with_hashes(inputs: Inputs, staged: Mapping[str, Staged], build_role: str, model_role: str) -> Inputs:
    build, model = staged.get(build_role), staged.get(model_role)
    return inputs.model_copy(update={"build": build and build.artifact, "model": model and model.artifact})


def _ending(error: BaseException) -> tuple[Ending, str]:
    if isinstance(error, DeviceBusyError):
        return "busy", str(error)
    # Such as the host's own disk being full, which may pass.
    if isinstance(error, ServiceError | OSError):
        return "unserved", str(error)
    if isinstance(error, FarmError | StoppedError):
        return ("refused" if isinstance(error, UserError) else "lost"), str(error)
    return "broken", f"Running the attempt failed: {describe(error)}"


def _describe(reading: Reading | None) -> str:
    temperatures = reading.temperatures.items() if reading else ()
    return ", ".join(f"{name} {value:.1f} °C" for name, value in temperatures)
