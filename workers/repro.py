"""An attempt as a shell script that needs no farm: it copies the files, and runs the same steps."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from farm.artifacts.cache import Cache
from farm.artifacts.files import safe_name
from farm.model.artifact import Artifact
from farm.model.device import Device
from farm.model.errors import UserError
from farm.model.evidence import Evidence, Step
from farm.model.result import Result
from farm.report import wording
from farm.report.table import printable
from farm.report.task import AttemptDetail
from farm.sdk.kind import find_kind
from farm.sdk.steps import launch_script, shell_variable
from workers.staging.device_paths import DevicePath
from workers.transports.protocol import connect

_FOLDER = "repro"
"""Inside farm's own folder on the device. The staged copies stay untouched."""
_ON_SIGNALS = "trap 'exit 130' INT TERM HUP"  # dash runs no EXIT trap after a signal


@dataclass(frozen=True)
class _Copy:
    role: str
    artifact: Artifact
    folder: str

    @property
    def variable(self) -> str:
        return re.sub(r"\W", "_", self.role, flags=re.ASCII).upper()

    @property
    def target(self) -> str:
        home = f"{self.folder}/{_FOLDER}/{self.role}"
        return home if self.artifact.entry else f"{home}/{safe_name(self.artifact.name)}"

    def moved(self, text: str) -> str:
        """With the paths of the staged copy leading to this one."""
        # Two files with one content are staged once, each under its own name.
        own = "" if self.artifact.entry else rf"(?={re.escape(safe_name(self.artifact.name))}(?![\w.-]))"
        staged = rf"/artifacts/{self.artifact.digest[:20]}/(?:as|tree)/{own}"
        return re.sub(staged, f"/{_FOLDER}/{self.role}/", text)


def repro_script(result: Result, attempt: AttemptDetail, device: Device, cache: Cache) -> str:
    evidence = attempt.evidence
    if evidence is None or evidence.device is None:
        raise UserError(f"{attempt.id} never reached its device, so it has no commands to repeat.")
    folder, given = evidence.device.folder, evidence.inputs.by_role
    copies = [_Copy(role, each, folder) for role, each in given.items() if not each.device_path]
    links = [DevicePath(e, e.device_path).linking_script() for e in given.values() if e.device_path]
    login = connect(device).login_argv()
    shell = "sh" if device.transport == "local" else shlex.join([*login, "sh"])
    steps = "\n".join(_steps(evidence, f"{folder}/{_FOLDER}/work"))
    for copy in copies:
        steps = copy.moved(steps)
    # In brackets, `set -e` cannot close the terminal that this is pasted into.
    lines = ["#!/bin/sh", *map(_comment, _heading(result, attempt, evidence)), "(", "set -e"]
    lines += [line for copy in copies for line in _source(copy, cache)]
    secrets = [secret.name for secret in evidence.task.secrets]
    lines += [f': "${{{name}:?is a secret of this job. Export it}}"' for name in secrets]
    lines += ["", _fed(shell, "\n".join([*_preparing(folder, copies), *filter(None, links)]))]
    lines += [_copying(copy, device, login, cache) for copy in copies]
    return "\n".join(map(_without_controls, [*lines, "", _fed(shell, steps, secrets), ")", ""]))


def _heading(result: Result, attempt: AttemptDetail, evidence: Evidence) -> Iterator[str]:
    record, facts = attempt.record, evidence.device
    yield f"{result.task}, attempt {record.number}: {result.engine} {wording.subject(result)}"
    known = (facts.model, facts.soc, facts.os, facts.driver, "simulated" * facts.simulated) if facts else ()
    yield f"On {wording.place(record.device, record.slots)}: {', '.join(dict.fromkeys(filter(None, known)))}"
    for finding in record.judgement.findings if record.judgement else ():
        if finding.verdict:
            yield f"{finding.verdict} {finding.code}: {finding.message}"
    for role, artifact in (("build", evidence.inputs.build), ("model", evidence.inputs.model)):
        if artifact and artifact.device_path:
            yield f"The {role} is on the device: {artifact.device_path} (hash {artifact.digest[:12]})"
    yield "This takes no lock, does not wait for the device to cool, and has no timeout."


def _source(copy: _Copy, cache: Cache) -> Iterator[str]:
    artifact = copy.artifact
    yield _comment(f"{artifact.origin or artifact.name} (hash {artifact.digest[:12]})")
    if not cache.has(artifact):
        yield f': "${{{copy.variable}:?is not in the cache of this host. Set it to the path of a copy}}"'
    else:
        whole = cache.path(artifact.model_copy(update={"entry": None}))
        yield f"{copy.variable}={shlex.quote(str(whole))}"


def _preparing(folder: str, copies: Sequence[_Copy]) -> Iterator[str]:
    homes = [posixpath.dirname(copy.target) if copy.artifact.is_file else copy.target for copy in copies]
    made = [f"{_FOLDER}/work", *(posixpath.relpath(home, folder) for home in homes)]
    yield f"set -e\nmkdir -p {shlex.quote(folder)}\ncd {shlex.quote(folder)}"
    yield f"rm -rf {_FOLDER}\nmkdir -p {shlex.join(made)}"


def _copying(copy: _Copy, device: Device, login: Sequence[str], cache: Cache) -> str:
    artifact, target = copy.artifact, shlex.quote(copy.target)
    source = f'"${copy.variable}{"" if artifact.is_file else "/."}"'
    if device.transport == "local":
        return f"cp -RL {source} {target}"
    # Inside a folder, adb would push a link instead of its file. The cache links to large models.
    has_links = cache.has(artifact) and any(path.is_symlink() for path in cache.files(artifact).values())
    if device.transport == "adb" and (artifact.is_file or not has_links):
        return f"{shlex.join(login[:-1])} push {source} {target} >&2"
    if artifact.is_file:
        return f"{shlex.join([*login, f'cat >{target}'])} <{source}"
    return f"tar -chf - -C {source} . | {shlex.join([*login, f'tar -xf - -C {target}'])}"


def _steps(evidence: Evidence, folder: str) -> Iterator[str]:
    yield f"cd {shlex.quote(folder)} || exit"
    yield from filter(None, [evidence.preamble.strip()])
    secrets = [secret.name for secret in evidence.task.secrets]
    if evidence.teardown_steps:
        lines = (_step(result.step, secrets) for result in evidence.teardown_steps)
        yield "\n".join(["farm_teardown() {", *lines, "}", "trap farm_teardown EXIT", _ON_SIGNALS])
    if find_kind(evidence.task.kind).runs_own_steps:
        # Its other steps only found out what to run. A test that fails does not stop the next.
        tests = [result for result in evidence.steps if result.step.role == "measured"]
        yield from (_step(result.step, secrets) for result in evidence.setup_steps)
        yield from (_step(result.step, secrets, " || farm_status=$?") for result in tests or evidence.steps)
        yield 'exit "${farm_status:-0}"'
        return
    for result in sorted((*evidence.setup_steps, *evidence.steps), key=lambda each: each.started or 0):
        if result.lap == 0:
            yield _step(result.step, secrets)
    if laps := max((result.lap for result in evidence.steps), default=0):
        yield _comment(f"farm ran these steps {laps + 1} times in a row.")
    if any(result.step.role == "background" for result in evidence.steps):
        yield "kill $farm_background"


def _step(step: Step, secrets: Sequence[str], on_failure: str = " || exit") -> str:
    """The shell reads the script from stdin, which the engine must not get."""
    launch = f"(\n{launch_script(step, secrets)}\n)"
    fed = f"printf %s {shlex.quote(step.stdin)} | {launch}" if step.stdin else f"{launch} </dev/null"
    shown = [f"[ ! -f {shlex.quote(name)} ] || cat <{shlex.quote(name)}" for name in step.collect]
    then = {"background": ' & farm_background="$farm_background $!"', "teardown": ""}.get(
        step.role, on_failure
    )
    return "\n".join([_comment(step.name), fed + then, *shown])


def _fed(shell: str, script: str, secrets: Sequence[str] = ()) -> str:
    """A quoted here-document, so that the script needs no second layer of quotes."""
    end = "END"
    while end in script.split("\n"):
        end += "_"
    document = f"<<'{end}'\n{script}\n{end}"
    if not secrets:
        return f"{shell} {document}"
    return "\n".join(["{", *map(_assignment, secrets), f"cat {document}", f"}} | {shell}"])


def _assignment(secret: str) -> str:
    """Prints the line that gives the device's shell this computer's value, quoted."""
    quoting = rf"s/'/'\\\\''/g; 1s/^/{shell_variable(secret)}='/; \$s/\$/'/"
    return f'printf \'%s\\n\' "${secret}" | LC_ALL=C sed "{quoting}"'


def _without_controls(command: str) -> str:
    """A terminal would obey a control character, and the engine must still get it: printf puts it back."""
    if printable(command) == command:
        return command
    escaped = "".join(
        each if printable(each) == each else "".join(f"\\0{byte:03o}" for byte in os.fsencode(each))
        for each in command.replace("\\", "\\\\")
    )
    return f'eval "$(printf %b {shlex.quote(escaped)})"'


def _comment(text: str) -> str:
    return "\n".join(f"# {line}" for line in printable(text).split("\n"))
