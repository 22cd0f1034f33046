"""The one long-lived reader that samples a device while an engine runs."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from contextvars import copy_context
from typing import TypeVar

import structlog

from workers.platforms import memory
from workers.platforms.probe import HEADING, QUIET, Sections, script_of, section, split_sections
from workers.transports.protocol import Transport

PERIOD = 0.5
SLOW_EVERY = 6
"""Commands that cost a fork run in one sample of this many."""

_END = f"{HEADING}end".encode()
_Sample = TypeVar("_Sample")

log = structlog.get_logger()


def sampler_script(
    pid_file: str, fast: Mapping[str, str], slow: Mapping[str, str], setup: str = "", extra: str = ""
) -> str:
    """A loop that starts only `sleep` and the given commands. `extra` may use the engine's process tree."""
    sample = script_of({**fast, "memory": memory.sample_command(pid_file)})
    return f"""{QUIET}
{setup}
{memory.FUNCTIONS}
turn=0
while :; do
if [ $turn = 0 ]; then :
{script_of(slow)}fi
{sample}{extra}
{section("end", f"sleep {PERIOD} || sleep 1 || exit")}turn=$(((turn + 1) % {SLOW_EVERY}))
done
"""


def loop_script(commands: Mapping[str, str], period: float, setup: str = "") -> str:
    """A loop of nothing but these commands."""
    pause = section("end", f"sleep {period:.2f} || sleep 1 || exit")
    return f"{QUIET}\n{setup}\nwhile :; do\n{script_of(commands)}{pause}done\n"


@contextmanager
def sampling(
    transport: Transport,
    script: str,
    interpret: Callable[[Sections, float], _Sample],
    record: Callable[[_Sample], None],
) -> Iterator[None]:
    """Records a reading for each sample. A section stands until a later sample replaces it."""
    ended = threading.Event()
    recording = threading.Lock()

    def follow() -> None:
        sections: dict[str, str] = {}
        sample: list[bytes] = []
        try:
            with closing(transport.lines(script, stop=ended.is_set)) as lines:
                for line in lines:
                    sample.append(line)
                    if line.rstrip() != _END:
                        continue
                    sections |= split_sections(sample)
                    sample.clear()
                    reading = interpret(sections, time.time())
                    with recording:
                        if ended.is_set():
                            return
                        record(reading)
        except Exception as error:  # The engine's own connection decides whether the attempt is lost.
            if not ended.is_set():
                log.warning("the sampler died", error=str(error))

    threading.Thread(target=copy_context().run, args=(follow,), name="sampler", daemon=True).start()
    try:
        yield
    finally:
        # The thread is not joined: it ends the script by itself while the attempt goes on.
        with recording:
            ended.set()
