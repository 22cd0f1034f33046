"""A server that runs on the device: waiting until it is ready, asking it, and reading its log."""

import random
import re
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING

from farm.model.evidence import Step, StepResult

if TYPE_CHECKING:
    from workers.attempt.steps import StepRunner

LOG = "server.log"
"""In the attempt's folder. A step's own output comes only at its end, and a server outlasts attempts."""

_PORTS = range(20_000, 32_000)  # Below those that kernels give to clients.
_POLL_SECONDS, _ANSWER_SECONDS, _DYING_SECONDS = 0.05, 5, 3
_MOST_BYTES = 512 << 10


def free_port(runner: "StepRunner") -> int:
    """From the device's own list, so that no request goes to someone else's server."""
    listing = runner.shell("cat /proc/net/tcp /proc/net/tcp6 2>/dev/null || netstat -an").stdout
    used = {int(each, 16) for each in re.findall(rb":([0-9A-F]{4}) ", listing)}
    used |= {int(each) for each in re.findall(rb"[.:]([0-9]{5}) ", listing)}
    return random.choice([port for port in _PORTS if port not in used])


class Server:
    def __init__(
        self,
        runner: "StepRunner",
        step: Step,
        running: Future[StepResult],
        local_port: int,
        record: Callable[[StepResult], None],
    ) -> None:
        self.step = step
        self.record: Callable[[StepResult], None] | None = record
        """The attempt that has yet to get its state and its log."""
        self._runner, self._running = runner, running
        self._url = f"http://127.0.0.1:{local_port}"
        self._started, self._ready_after = time.time(), 0.0
        self._ready_path = (step.listener and step.listener.ready) or "/health"
        self._is_late = False
        self._loaded_at = self._told_up_to = 0

    @property
    def is_running(self) -> bool:
        return not self._running.done()

    def await_ready(self, timeout: float) -> bool:
        import httpx

        began = time.monotonic()
        with httpx.Client(base_url=self._url, timeout=_ANSWER_SECONDS, trust_env=False, verify=False) as http:
            while self.is_running and not self._is_late:
                self._runner.raise_if_stopped()
                with suppress(httpx.HTTPError):
                    status = http.get(self._ready_path).status_code
                    if status == httpx.codes.OK:
                        self._ready_after = time.monotonic() - began
                        self._loaded_at = self._told_up_to = self._log_size()
                        return True
                    if status == httpx.codes.NOT_FOUND and not (
                        self.step.listener and self.step.listener.ready
                    ):
                        self._ready_path = "/v1/models"
                waited = time.monotonic() - began
                self._is_late = waited > timeout
                # Within 1% of a long load.
                wait([self._running], max(_POLL_SECONDS, min(waited / 100, 1)))
        return False

    def ask(self, step: Step, timeout: float) -> StepResult:
        from workers.attempt.client import send

        assert step.requests is not None
        started = time.time()
        done = send(step.requests, self._url, self._ready_path, timeout, self._is_in_vain)
        timed_out = not done.is_whole and self.is_running
        self._runner.raise_if_stopped()
        errors = [each.error for each in done.traffic.exchanges if each.error]
        if errors:  # If it has died, its step is about to say of what.
            wait([self._running], _DYING_SECONDS)
        # Under load, failed requests are a figure. A question without its answer is a failure.
        is_question = not step.requests.prompt_words
        return StepResult(
            step=step,
            exit_status=int(is_question and bool(errors)) if not timed_out else None,
            stdout=done.text.encode(errors="replace") * is_question,
            stderr="\n".join(errors).encode(errors="replace") * is_question,
            started=started,
            seconds=time.time() - started,
            timed_out=timed_out,
            traffic=done.traffic,
        )

    def state(self) -> StepResult:
        """With its log of loading, and what it has logged since it was last asked."""
        ended = None if self.is_running else self._running.result()
        size = self._log_size()
        loading = min(self._loaded_at or size, _MOST_BYTES)
        since = max(self._told_up_to, loading, size - _MOST_BYTES)
        log = self._runner.shell(
            f"head -c {loading} {LOG}; tail -c +{since + 1} {LOG} | head -c {_MOST_BYTES}"
        )
        self._told_up_to = size
        return StepResult(
            step=self.step,
            exit_status=ended.exit_status if ended else None,
            stderr=log.stdout,
            system_log=ended.system_log if ended else b"",
            started=self._started,
            seconds=time.time() - self._started,
            timed_out=self._is_late,
            ready_after=self._ready_after or None,
        )

    def _is_in_vain(self) -> bool:
        """Its step also ends when the link goes silent, which a request would never notice."""
        return self._runner.stop() or not self.is_running

    def _log_size(self) -> int:
        return int(self._runner.shell(f"wc -c <{LOG}").stdout.strip() or 0)
