"""Progress on stderr: a line for each device on a terminal, and plain lines when piped."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from farm.cli.output import COLOURS, tell
from farm.model.errors import ServiceError
from farm.report import wording
from farm.report.activity import Event
from farm.report.table import printable
from farm.service import Service

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

_PERIOD = 0.3
_QUEUE_PERIOD = 2


@contextlib.contextmanager
def showing_progress(service: Service, run: str) -> Iterator[Callable[[], None]]:
    """Gives the function to call whenever there may be news."""
    with _live_display() if sys.stderr.isatty() else contextlib.nullcontext() as live:
        progress = _Progress(service, run, live)
        yield progress.update
        progress.update(now=True)


def _live_display() -> "Live":
    from rich.console import Console
    from rich.live import Live

    return Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)


class _Progress:
    def __init__(self, service: Service, run: str, live: "Live | None") -> None:
        self._service = service
        self._run = run
        self._live = live
        self._activity = service.runs.activity(run)
        self._updated_at = 0.0
        self._queue_read_at = time.monotonic()
        self._obstacles: Sequence[str] = ()

    def update(self, *, now: bool = False) -> None:
        if now or time.monotonic() - self._updated_at >= _PERIOD:
            self._updated_at = time.monotonic()
            # The run goes on without a store for a while, and so does its display.
            with contextlib.suppress(ServiceError):
                self._show()

    def _show(self) -> None:
        events, under_way = self._activity.news()
        for event in events:
            if self._live is None:
                tell(_line(event))
            elif event.is_end:
                self._live.console.print(_coloured(event), soft_wrap=True)
        if not under_way:
            self._show_obstacles()
        if self._live:
            from rich.console import Group
            from rich.text import Text

            summary = Text(f"{self._run}: {wording.tally(self._service.runs.get(self._run))}", style="bold")
            lines = sorted(under_way, key=lambda event: event.place)
            self._live.update(
                Group(*(_coloured(event, one_line=True) for event in lines), summary), refresh=True
            )

    def _show_obstacles(self) -> None:
        if time.monotonic() - self._queue_read_at < _QUEUE_PERIOD:
            return
        self._queue_read_at = time.monotonic()
        waiting = self._service.reports.queue(run_id=self._run)
        obstacles = list(dict.fromkeys(each.reason for each in waiting if each.stuck))
        for reason in obstacles:
            if reason not in self._obstacles:
                tell(f"waiting: {reason}")
        self._obstacles = obstacles


def _line(event: Event) -> str:
    again = f" (attempt {event.attempt})" if event.attempt > 1 else ""
    detail = f": {event.detail}" if event.detail else ""
    return f"{event.place}  {event.task} {event.subject}{again}  {event.phase}{detail}"


def _coloured(event: Event, *, one_line: bool = False) -> "Text":
    from rich.text import Text

    text = Text(printable(_line(event)), no_wrap=one_line, overflow="ellipsis" if one_line else None)
    text.highlight_words([f"  {event.phase}"], COLOURS.get(event.phase, "none"))
    return text
