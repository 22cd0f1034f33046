"""Tear-down steps always run: at the end of their attempt, or else before the next attempt on their slot.

For that, they are written to the device as a script before any set-up step starts.
"""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress

from farm.model.errors import DeviceError
from farm.model.evidence import Step, StepResult
from farm.model.secrets import reference
from farm.sdk.steps import shell_variable
from workers.attempt.steps import StepRunner
from workers.slot_lock import SlotLock
from workers.transports.protocol import never

_LEAST_SECONDS, _MOST_SECONDS = 10, 60

# A tear-down that itself drops the link, as `reboot` would, must not cost every later attempt too.
_SCRIPT = """tries={tries}
if [ "$(cat "$tries" 2>/dev/null)" = xx ]; then
    echo "farm: it was cut off twice more, and is given up" >&2; rm -f {files} "$tries"; exit 1
fi
printf x >>"$tries"
farm_status=0
{steps}
rm -f {files} "$tries"
exit $farm_status
"""
_RUN_EACH = 'status=0; for file; do [ ! -f "$file" ] || sh "$file" || status=$?; done; exit $status'


class Teardown:
    def __init__(self, runner: StepRunner, lock: SlotLock, timeout: float) -> None:
        self._runner = runner
        self._lock = lock
        self._seconds = min(max(timeout, _LEAST_SECONDS), _MOST_SECONDS)
        self._files = shlex.join(lock.teardown_files)
        self._tries = shlex.quote(f"{lock.teardown_files[0]}-tries")
        self._steps: list[Step] = []

    def run_earlier(self, record: Callable[[StepResult], None]) -> None:
        """Runs what an earlier attempt left undone. Of its secrets, it gets those that this task has too."""
        if not self._lock.has_teardown:
            return
        step = Step(
            name="teardown of an earlier attempt",
            role="teardown",
            argv=("sh", "-c", _RUN_EACH, "sh", *self._lock.teardown_files),
            env={shell_variable(name): reference(name) for name in self._runner.secrets},
        )
        self._runner.run(step, _MOST_SECONDS, record, stop=never)
        self._runner.shell(f"rm -f {self._files} {self._tries}\n{self._lock.empty_folders}")

    def add(self, steps: Sequence[Step]) -> None:
        """What is added later is torn down sooner."""
        if not steps:
            return
        every = [*steps, *self._steps]
        lines = "\n".join(f"{self._runner.standalone(step)} || farm_status=$?" for step in every)
        script = _SCRIPT.format(tries=self._tries, files=self._files, steps=lines)
        done = self._runner.shell(
            f"rm -f {self._tries}; for file in {self._files}; do\n"
            f'printf %s {shlex.quote(script)} >"$file.new" && mv -f "$file.new" "$file" || exit\ndone'
        )
        if done.exit_status != 0:
            raise DeviceError(
                f"cannot write the tear-down to the device: {done.stderr.decode(errors='replace')[-300:]}"
            )
        self._steps = every

    def run(self, record: Callable[[StepResult], None], *, is_in_reach: bool) -> None:
        """Every step, whatever the others do. If the device is lost meanwhile, the script stays on it."""
        ended: list[StepResult] = []
        if self._steps and is_in_reach:
            with suppress(DeviceError):
                for step in self._steps:
                    self._runner.run(step, self._seconds, ended.append, stop=never)
                self._runner.shell(f"rm -f {self._files}")
        for result in (*ended, *(StepResult(step=step) for step in self._steps[len(ended) :])):
            record(result)
        self._steps = []
