"""Running a program on the host, so that nothing of it outlasts its time limit or farm."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from farm.artifacts.deadline import Deadline
from farm.model.errors import UserError
from farm.model.secrets import is_secret, url_credentials

_LONGEST_HOURS = 24
_WATCHDOG = Path(__file__).with_name("watchdog_child.py")


def run_program(
    argv: Sequence[str | Path],
    what: str,
    deadline: Deadline,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> subprocess.CompletedProcess[bytes]:
    """`what` names it in messages."""
    deadline.check(what)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-I", "-S", _WATCHDOG], stdin=pipe, bufsize=0, start_new_session=True
    ) as watchdog:
        assert watchdog.stdin
        to_watchdog = watchdog.stdin.fileno()
        with subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
            # The child names itself, since farm may be killed before it learns the pid. This takes no lock.
            preexec_fn=lambda: os.write(to_watchdog, b"%d\n" % os.getpid()),
        ) as child:
            try:
                stdout, stderr = _output(child, stdin, what, deadline)
            finally:
                watchdog.stdin.close()
                watchdog.wait()
                child.kill()
    return subprocess.CompletedProcess(argv, child.returncode, stdout, stderr)


def _output(
    child: subprocess.Popen[bytes], stdin: bytes, what: str, deadline: Deadline
) -> tuple[bytes, bytes]:
    for second in range(_LONGEST_HOURS * 3600):
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(None if second else stdin, min(deadline.seconds_left, 1))
        deadline.check(what)
    raise UserError(
        f"farm stopped {what} after {_LONGEST_HOURS} hours. "
        "If it needs longer, run it yourself and name its result in 'from'."
    )


def require_success(
    done: subprocess.CompletedProcess[bytes], failure: str, secrets: Sequence[str] = ()
) -> None:
    if done.returncode:
        lines = masked_output(done, secrets).decode(errors="replace").strip().splitlines()
        said = "".join(f"\n  {line[:300]}" for line in lines[-6:])
        raise UserError(f"{failure} (exit status {done.returncode}){':' if said else '.'}{said}")


def masked_output(done: subprocess.CompletedProcess[bytes], secrets: Sequence[str] = ()) -> bytes:
    """Its stderr, or else its stdout."""
    from farm.config.secret_values import masked

    # The command has this process's variables, and may quote its own text.
    hidden = [*secrets, *(value for name, value in os.environ.items() if is_secret(name, value))]
    hidden += [each for word in done.args for each in url_credentials(str(word))]
    return masked(done.stderr or done.stdout, hidden)
