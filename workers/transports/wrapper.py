"""The shell text that runs around every script on the device.

    watchdog | runner ─▶ sh (the script) ─▶ a relay for each output stream

The wrapper, the script and its input all travel on stdin, which has no size limit, passes any login
shell untouched and does not show in `ps`. The watchdog then keeps reading stdin. An empty line is a
heartbeat, `ping` is one that wants an answer, and any other says that the host has the result. End of
file or a long silence means that the host is gone, or wants the script dead.

The wrapper speaks through marked words in both output streams: `start` ends the login shell's noise, and
a number is the exit status and ends the script's output. The watchdog has a mark of its own, as its words
may land inside the others: `alive` answers a ping, and `killed` is its receipt.
"""

import secrets
import shlex
from dataclasses import dataclass, field

from farm.model.errors import UserError
from workers.transports.process_tree import (
    ID_VARIABLE,
    KILL_FUNCTIONS,
    STOPPING_VARIABLE,
    marking_script,
    new_id,
)
from workers.transports.protocol import DISPOSABLE

HEARTBEAT = b"\n"
PING = b"ping\n"
FINISHED = b"finished\n"
STARTED = "start"
KILLED = "killed"

# Runs one line written by `_as_line`. It has no quote, backslash or `!` for csh or fish to misread.
_RUN_LINE = (
    'IFS= read -r farm_s || exit; farm_n=${IFS#??}; eval "farm_s=$farm_s"; eval "unset farm_s farm_n;$farm_s"'
)

_PASS_SCRIPT = """IFS= read -r line
if [ -n "$KSH_VERSION" ]; then print -r -- "$line"; else printf '%s\\n' "$line"; fi"""

_LISTEN = "farm_listen() { read -r word; }"

# dash's `read` has no time limit.
_LISTEN_FOR = """if [ -n "$KSH_VERSION$BASH_VERSION" ]; then farm_listen() {{ read -r -t {seconds} word; }}
elif command -v timeout >/dev/null; then
farm_listen() {{ word=$(exec timeout -s KILL {seconds} sh -c 'read -r word && echo "$word"'); }}
else {listen}; fi"""

# A shell of its own, because a subshell of mksh would keep the script's stdin from ending.
# Once the host has the result, it ends what the script left in the background, with no search.
_WATCHDOG = """{listen}
while farm_listen; do
case $word in "") ;; ping) echo {split_mark}alive;; *) kill -s KILL 0;; esac
done
exec sh -c "$3" sh {stopping}=${id_variable} $2
"""

_STOP = """{kill_functions}
farm_kill ${id_variable} "$$|$2"
echo {split_mark}{killed}
"""

# The search through /proc takes some twenty processes, just when the next attempt wants to start.
# It needs no receipt, since the channel ends with the wrapper.
_STOP_AT_ONCE = "kill -s KILL 0"

# The wrapper's own stderr goes nowhere, so that its "Killed" is not taken for the script's.
# `tee` reads on when the link is gone. Without it, SIGPIPE would kill a script before its trap has run.
_WRAPPER = """export "$1"
trap '' HUP INT TERM PIPE
echo {mark}{started}; echo {mark}{started} >&2
exec 3>&1 4>&2 2>/dev/null
{{
{feed}
exec sh -c {watchdog} sh "$1" $$ {stop} >&3
}} | {buffer} {{
{{
trap : HUP INT TERM PIPE
({marking}; exec sh -c '{run_line}' sh 2>&1 >&5 3>&- 4>&- 5>&-)
set -- $?
echo {mark}$1; echo {mark}$1 >&5
}} | tee /dev/null >&4 5>&-
}} 5>&1 | tee /dev/null
kill -s KILL -- -$$
"""


def _new_mark() -> str:
    return f"@{secrets.token_hex(12)}:"


@dataclass(frozen=True)
class Wrapper:
    silence_limit: int | None
    """Seconds without a heartbeat after which the script is killed. None where no link can fall silent."""
    id: str = field(default_factory=new_id)
    mark: str = field(default_factory=_new_mark)
    watchdog_mark: str = field(default_factory=_new_mark)

    @property
    def command(self) -> str:
        """What the login shell is asked to run. It must lead a process group of its own."""
        return f"exec sh -c '{_RUN_LINE}' sh {ID_VARIABLE}={self.id}"

    def input(self, script: str, stdin: bytes) -> list[bytes]:
        """What to send to the command, in order."""
        if "\0" in script:
            raise UserError("a command holds a NUL character, which no shell can take: remove it")
        line, stop = _as_line(script), _STOP_AT_ONCE if script.startswith(DISPOSABLE) else _STOP
        if not stdin:
            return [self._line(_PASS_SCRIPT, "", stop) + line]
        # `tail` holds the input, so that the watchdog can listen even if the script never reads.
        # Only whole input loses the newline in front: input that was cut short runs an empty script.
        size = len(line) + len(stdin)
        return [self._line(f"head -c {size + 1}", f"tail -c {size} |", stop) + b"\n" + line, stdin]

    def _line(self, feed: str, buffer: str, stop: str) -> bytes:
        seconds = self.silence_limit
        listen = _LISTEN_FOR.format(seconds=seconds, listen=_LISTEN) if seconds else _LISTEN
        # A script that prints `ps` must not print the mark.
        names = {"id_variable": ID_VARIABLE, "split_mark": f'@""{self.watchdog_mark[1:]}'}
        watchdog = _WATCHDOG.format(listen=listen, stopping=STOPPING_VARIABLE, **names)
        stop = stop.format(kill_functions=KILL_FUNCTIONS, killed=KILLED, **names)
        text = _WRAPPER.format(
            mark=self.mark,
            started=STARTED,
            feed=feed,
            buffer=buffer,
            watchdog=shlex.quote(watchdog),
            stop=shlex.quote(stop),
            marking=marking_script(self.id),
            run_line=_RUN_LINE,
        )
        return _as_line(text)


def _as_line(script: str) -> bytes:
    quoted = script.replace("'", "'\\''").replace("\n", "'$farm_n'")
    return f"'{quoted}'\n".encode(errors="surrogateescape")
