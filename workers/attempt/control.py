"""Triage's second run: the same model and prompts on a CPU that can be trusted."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import structlog

from farm.artifacts.host_build import host_build, host_threads
from farm.artifacts.integrity import reading
from farm.artifacts.resolver import Resolver
from farm.checks.judge import judge_safely
from farm.kinds.correctness.checks import needs_control
from farm.model.artifact import Artifact
from farm.model.device import Device
from farm.model.errors import ServiceError, UserError
from farm.model.evidence import Control, Evidence
from farm.sdk.engine import LOGITS, Workspace, find_engine
from workers.attempt.host import Host
from workers.attempt.steps import StepRunner, StoppedError
from workers.attempt.survey import plan_steps
from workers.devices.connection import Connection

_HARMLESS_PARAMETERS = ("context", "temperature", "seed")
_HOST = "the host's CPU"

log = structlog.get_logger()


def run_control(
    evidence: Evidence,
    device: Device,
    workspace: Workspace,
    runner: StepRunner,
    host: Host,
    progress: Callable[[str], None],
) -> Control | None:
    """None where no second run is possible, or where it would be the first again."""
    inputs, source, control = evidence.inputs, evidence.task.trusted_source, None
    is_on_host = inputs.model is not None and not inputs.model.device_path
    try:
        if not (inputs.trusted_build and is_on_host):
            control = _on_device(evidence, workspace, runner, host)
            # Only a file that is wrong there too is worth the download of another build.
            if not (source and is_on_host) or _blames_the_backend(evidence, control):
                return control
            inputs = inputs.model_copy(update={"trusted_build": _fetch(source, host, runner, progress)})
            evidence = evidence.model_copy(update={"inputs": inputs})
        if device.transport == "local" and _was_trusted(evidence):
            return Control(where=_HOST, steps=evidence.steps)
        return _on_host(evidence, workspace, runner, host)
    # What the device showed stands, even if the host cannot add to it.
    except (UserError, ServiceError) as error:
        log.warning("no triage on the host", reason=str(error))
        return control


def _blames_the_backend(evidence: Evidence, control: Control | None) -> bool:
    tried = evidence.model_copy(update={"control": control})
    return not needs_control(judge_safely(tried))


def _fetch(source: str, host: Host, runner: StepRunner, progress: Callable[[str], None]) -> Artifact:
    def report(text: str) -> None:
        if runner.stop():
            raise StoppedError
        progress(text)

    with closing(Connection(Device(transport="local"), host.cache)) as connection:
        return host_build(Resolver(host.cache, report), source, connection.facts())


def _was_trusted(evidence: Evidence) -> bool:
    task, inputs = evidence.task, evidence.inputs
    same_build = inputs.build and inputs.trusted_build and inputs.build.digest == inputs.trusted_build.digest
    settings = set(task.params) - {"threads", "repeats", "backend", *_HARMLESS_PARAMETERS}
    # A build may take an accelerator unasked.
    used = find_engine(task.engine_kind).observe(task, evidence.steps).placement.accelerators
    return bool(same_build) and not (task.wants_accelerator or used or settings or task.args or task.env)


def _on_device(evidence: Evidence, workspace: Workspace, runner: StepRunner, host: Host) -> Control | None:
    params = {name: value for name, value in evidence.task.params.items() if name != "gpu_layers"}
    task = evidence.task.model_copy(update={"params": params | {"backend": "cpu"}})
    steps = plan_steps(find_engine(task.engine_kind), task, evidence.inputs, workspace, runner, host.surveys)
    # A command that takes no {backend} runs where it ran before.
    if steps == [result.step for result in evidence.steps]:
        return None
    return Control(where="the device's CPU", steps=runner.run_all(task, steps))


def _on_host(evidence: Evidence, staged: Workspace, runner: StepRunner, host: Host) -> Control:
    inputs = evidence.inputs.model_copy(update={"build": evidence.inputs.trusted_build})
    assert inputs.build is not None
    assert inputs.model is not None
    host.obtain([inputs.build], lambda _: None)
    build = host.cache.path(inputs.build)
    programs = build / "bin" if (build / "bin").is_dir() else build
    kept = {name: value for name, value in evidence.task.params.items() if name in _HARMLESS_PARAMETERS}
    plain = {"params": kept | {"backend": "cpu", "threads": host_threads()}, "args": (), "env": {}}
    task, connection = (
        evidence.task.model_copy(update=plain),
        Connection(Device(transport="local"), host.cache),
    )
    with closing(connection), tempfile.TemporaryDirectory(prefix="farm-triage-") as folder:
        workspace = replace(
            staged,
            device=connection.facts(),
            programs=str(programs),
            libraries=(str(build / "lib"), str(programs)),
            model=str(host.cache.path(inputs.model)),
            extras={LOGITS: str(host.cache.path(inputs.extras[LOGITS]))} if LOGITS in inputs.extras else {},
        )
        here = StepRunner(connection.transport, f"{folder}/work", runner.stop)
        steps = plan_steps(find_engine(task.engine_kind), task, inputs, workspace, here, host.surveys)
        with reading(host.cache, host.cache.hashes(inputs.model.digest)):
            return Control(where=_HOST, steps=here.run_all(task, steps))
