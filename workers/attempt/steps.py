"""Runs steps on a device, and records what each did."""

import math
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from farm.checks.failure_rules import engine_lines, find_hits
from farm.config.secret_values import masked, value_of
from farm.model.errors import DeviceError
from farm.model.evidence import Step, StepResult
from farm.model.serving import Traffic
from farm.model.task import TaskSpec
from farm.sdk.case import Lap
from farm.sdk.engine import find_engine
from farm.sdk.steps import launch_script, shell_variable
from workers.attempt.long_output import Observe, shortened, with_cut_marked
from workers.attempt.server import LOG, Server
from workers.slot_lock import SUPERSEDED_MARK, SUPERSEDED_STATUS
from workers.transports.protocol import Completed, ConnectionLostError, Transport

_NO_FOLDER_STATUS = 125
_NO_FOLDER_MARK = "farm: cannot enter the attempt's folder"
# Bytes that are read of each stream, and bytes that are kept. Later steps get less: laps and prompts add up.
_READ_BYTES, _LATER_READ_BYTES, _READ_ALL_UNTIL = 8 << 20, 64 << 10, 64 << 20
_KEPT_BYTES, _LATER_KEPT_BYTES, _GENEROUS_UNTIL = 1 << 20, 64 << 10, 8 << 20


class StoppedError(Exception):
    """The attempt was told to stop."""


@dataclass
class StepRunner:
    transport: Transport
    folder: str
    stop: Callable[[], bool]
    guard: str = ""
    preamble: str = ""
    system_log: Callable[[float], bytes] = lambda since: b""
    logs_success: bool = False
    """Whether the system log is worth a command even when nothing went wrong."""
    server: Server | None = field(default=None, init=False)
    _secrets: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _kept: int = field(default=0, init=False)

    @property
    def pid_file(self) -> str:
        return f"{self.folder}/.pid"

    def load_secrets(self, task: TaskSpec) -> None:
        """Raises UserError for one that this worker lacks."""
        self._secrets |= {secret.name: value_of(secret) for secret in task.secrets}

    def run(
        self,
        step: Step,
        timeout: float,
        record: Callable[[StepResult], None],
        lap: int = 0,
        observe: Observe | None = lambda _: None,
        stop: Callable[[], bool] | None = None,
    ) -> StepResult:
        """Records the result even when it raises, since part of an output is evidence too.

        Long output is shortened where `observe` reads the same from less. With None, all of it is kept.
        """
        if step.requests and self.server:
            record(result := self._to_keep(self.server.ask(step, timeout), None))
            return result
        started = time.time()
        limit = _READ_BYTES if self._kept < _READ_ALL_UNTIL else _LATER_READ_BYTES
        try:
            done = self.transport.run(
                self._script(step),
                timeout=timeout,
                stdin=step.stdin.encode(),
                stop=stop or self.stop,
                limit=limit,
            )
        except ConnectionLostError as error:
            record(self._to_keep(_result(step, error.partial, started, lap, limit), lambda _: None))
            raise
        result = _result(step, done, started, lap, limit)
        try:
            _raise_unless_the_engine_ended_it(replace(done, stderr=self._masked(done.stderr)))
            logged = (
                self.system_log(started)
                if (self.logs_success and step.role == "measured") or done.exit_status != 0
                else b""
            )
            after = {"collected": self._collect(step.collect), "system_log": logged}
            result = result.model_copy(update=after)
        finally:
            record(result := self._to_keep(result, observe))
        return result

    def run_all(self, task: TaskSpec, steps: Sequence[Step]) -> tuple[StepResult, ...]:
        """Up to the first that fails, within the task's timeout."""
        results: list[StepResult] = []
        with ExitStack() as background:
            self.run_in_order(steps, task.timeout, results.append, background, parser_of(task))
        return tuple(results)

    def run_in_order(
        self,
        steps: Sequence[Step],
        timeout: float,
        record: Callable[[StepResult], None],
        background: ExitStack,
        observe: Observe = lambda _: None,
    ) -> bool:
        """Whether none failed. A background step is only started, and goes on until `background` closes."""
        deadline = time.monotonic() + timeout
        for step in steps:
            if step.listener:
                server = background.enter_context(self._serving(step, step.listener.port, record))
                if not server.await_ready(deadline - time.monotonic()):
                    return False
            elif step.role == "background":
                background.enter_context(self._in_background(step, record))
            elif (
                self.run(step, max(deadline - time.monotonic(), 0.1), record, observe=observe).exit_status
                != 0
            ):
                return False
        return True

    def raise_if_stopped(self) -> None:
        if self.stop():
            raise StoppedError

    def record_server(self) -> None:
        """Once for each attempt that uses it."""
        if self.server:
            record, self.server.record = self.server.record, None
            if record:
                record(self._to_keep(self.server.state(), None))

    def shell(self, script: str) -> Completed:
        """One of farm's own commands, under the attempt's lock. A cancel does not cut it short."""
        done = self.transport.run(f"{self.guard}\n{self._enter()}\n{script}", limit=_READ_BYTES)
        _raise_unless_the_engine_ended_it(done)
        return done

    def standalone(self, step: Step) -> str:
        """Shell text that runs the step as `run` would, with no lock and no secret's value."""
        return f"(\n{self._enter()}\n{self.preamble}\n{launch_script(step, self._secrets)}\n) </dev/null"

    @property
    def secrets(self) -> Mapping[str, str]:
        return self._secrets

    @contextmanager
    def _serving(self, step: Step, port: int, record: Callable[[StepResult], None]) -> Iterator[Server]:
        with self.transport.forward(port) as local_port, self._in_background(step, lambda _: None) as running:
            self.server = Server(self, step, running, local_port, record)
            try:
                yield self.server
                self.record_server()
            except StoppedError:
                with suppress(DeviceError):
                    self.record_server()
                raise
            finally:
                self.server = None

    @contextmanager
    def _in_background(
        self, step: Step, record: Callable[[StepResult], None]
    ) -> Iterator[Future[StepResult]]:
        over = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            ended: list[StepResult] = []
            running = thread.submit(self.run, step, math.inf, ended.append, stop=over.is_set)
            try:
                yield running
            finally:
                over.set()
                error = running.exception()
                for result in ended:
                    record(result)
        if error and not isinstance(error, StoppedError):
            raise error

    def now_holds(self, results: Sequence[StepResult]) -> None:
        """Tells it that the attempt has let go of all results but these."""
        self._kept = sum(len(each.stdout) + len(each.stderr) for each in results)

    def _masked(self, output: bytes) -> bytes:
        return masked(output, self._secrets.values())

    def _masked_errors(self, traffic: Traffic | None) -> Traffic | None:
        exchanges = (
            each.model_copy(update={"error": each.error and self._masked(each.error.encode()).decode()})
            for each in (traffic.exchanges if traffic else ())
        )
        return traffic and traffic.model_copy(update={"exchanges": tuple(exchanges)})

    def _to_keep(self, result: StepResult, observe: Observe | None) -> StepResult:
        if self._secrets:
            streams = {key: self._masked(getattr(result, key)) for key in ("stdout", "stderr", "system_log")}
            collected = {name: self._masked(content) for name, content in result.collected.items()}
            result = result.model_copy(
                update={**streams, "collected": collected, "traffic": self._masked_errors(result.traffic)}
            )
        limit = _KEPT_BYTES if self._kept < _GENEROUS_UNTIL else _LATER_KEPT_BYTES
        kept = shortened(result, limit, observe) if observe else result
        self._kept += len(kept.stdout) + len(kept.stderr)
        return kept

    def _script(self, step: Step) -> str:
        # The script travels on stdin, so no process list shows these.
        values = [f"{shell_variable(name)}={shlex.quote(value)}" for name, value in self._secrets.items()]
        watched = "echo $$ >.pid" if step.role == "measured" else ""
        watched = f"echo $$ >.pid; exec >{LOG} 2>&1" if step.listener else watched
        return "\n".join(
            [self.guard, self._enter(), watched, self.preamble, *values, launch_script(step, self._secrets)]
        )

    def _enter(self) -> str:
        folder, complaint = shlex.quote(self.folder), shlex.quote(_NO_FOLDER_MARK)
        refuse = f"echo {complaint} >&2; exit {_NO_FOLDER_STATUS}"
        return f"[ -d {folder} ] || mkdir -p {folder}; cd {folder} || {{ {refuse}; }}"

    def _collect(self, names: Sequence[str]) -> Mapping[str, bytes]:
        read = {name: self.transport.run(f"cat {shlex.quote(f'{self.folder}/{name}')}") for name in names}
        return {name: done.stdout for name, done in read.items() if done.exit_status == 0}


def parser_of(task: TaskSpec) -> Observe:
    """What the checks would make of one step's output: its figures and its errors."""

    def read(result: StepResult) -> object:
        seen = find_engine(task.engine_kind).observe(task, [result])
        hits = find_hits(engine_lines(result, Lap([result], seen)), task.failure_rules)
        return seen, list(dict.fromkeys((hit.rule.code, hit.rule.proves) for hit in hits))

    return read


def _raise_unless_the_engine_ended_it(done: Completed) -> None:
    if done.exit_status is None and not done.timed_out:
        raise StoppedError
    for status, mark in ((SUPERSEDED_STATUS, SUPERSEDED_MARK), (_NO_FOLDER_STATUS, _NO_FOLDER_MARK)):
        if done.exit_status == status and mark.encode() in done.stderr:
            raise DeviceError(done.stderr.decode(errors="replace").strip()[-300:])


def _result(step: Step, done: Completed, started: float, lap: int, limit: int) -> StepResult:
    stdout, stderr = (
        with_cut_marked(stream, limit // 2) if done.dropped_bytes and len(stream) == limit else stream
        for stream in (done.stdout, done.stderr)
    )
    return StepResult(
        step=step,
        exit_status=done.exit_status,
        stdout=stdout,
        stderr=stderr,
        started=started,
        seconds=done.seconds,
        timed_out=done.timed_out,
        dropped_bytes=done.dropped_bytes,
        lap=lap,
    )
