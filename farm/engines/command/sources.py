"""The texts that one run of a program leaves: its output, its files and its lines in logcat."""

import re
import shlex

from farm.engines.command.settings import CommandSettings, Figure
from farm.plugin import Step, StepResult, Workspace, decode

_MARK_TAG, _MARK = "farm", "run-begins"
_LOGCAT_LINE = re.compile(r"^[\d-]+ [\d:.]+ +\d+ +\d+ [VDIWEF] ([^\n]*?) *:(?: (.*))?$", re.MULTILINE)


def with_fresh_sources(step: Step, settings: CommandSettings, workspace: Workspace) -> Step:
    """So that nothing which an earlier run left is read as this one's."""
    files = tuple(dict.fromkeys(figure.file for figure in settings.figures if figure.file))
    first = [shlex.join(["rm", "-f", "--", *files])] if files else []
    # The worker fetches logcat from up to a second before the start, where the last run's figures stand.
    if workspace.device.system == "android" and any(figure.logcat for figure in settings.figures):
        first.append(f"log -t {_MARK_TAG} {_MARK}")
    if not first:
        return step
    script = " && ".join([*first, 'exec "$@"'])
    return step.model_copy(update={"argv": ("sh", "-c", script, "sh", *step.argv), "collect": files})


def output(result: StepResult) -> str:
    return decode(result.stdout + b"\n" + result.stderr)


def logcat(result: StepResult, tag: str | bool) -> str:
    """The bare messages since the run began. True stands for every tag."""
    messages: list[str] = []
    for writer, message in _LOGCAT_LINE.findall(decode(result.system_log)):
        if (writer, message.strip()) == (_MARK_TAG, _MARK):
            messages.clear()
        elif tag in (True, writer):
            messages.append(message)
    return "\n".join(messages)


def texts(figure: Figure, result: StepResult) -> list[str]:
    """Where to look, in order. An engine that logs to logcat on Android prints the same lines elsewhere."""
    if figure.file:
        return [decode(result.collected.get(figure.file, b""))]
    return [logcat(result, figure.logcat), output(result)] if figure.logcat else [output(result)]
