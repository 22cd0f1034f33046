"""Triage runs a wrong task again on a CPU, as a control. `checks/stages.py` judges the two runs."""

import structlog

from farm.checks.judge import judge_safely
from farm.kinds.correctness.checks import needs_control
from farm.model.errors import ServiceError, UserError
from farm.model.evidence import Control, Evidence
from farm.sdk.engine import find_engine
from farm.sdk.kind import RunningAttempt

_HARMLESS_PARAMETERS = ("context", "temperature", "seed")


def run_triage(attempt: RunningAttempt) -> None:
    """If the output is wrong, runs the same model and prompts on a CPU that can be trusted."""
    if not needs_control(judge_safely(attempt.evidence)):
        return
    attempt.report("triage", "trying the same model on a trusted CPU")
    try:
        _run_on_a_cpu(attempt)
    # What the device showed stands, even if the host cannot add to it.
    except (UserError, ServiceError) as error:
        structlog.get_logger().warning("no triage on the host", reason=str(error))


def _run_on_a_cpu(attempt: RunningAttempt) -> None:
    from farm.artifacts.host_build import host_threads

    task, inputs = attempt.evidence.task, attempt.evidence.inputs
    has_model = inputs.model is not None and not inputs.model.device_path
    build = inputs.trusted_build if has_model else None
    if build is None:
        _run_on_the_devices_cpu(attempt)
        # Only a file that is wrong there too is worth the download of another build.
        if not (task.trusted_source and has_model and needs_control(judge_safely(attempt.evidence))):
            return
        build = attempt.fetch_host_build(task.trusted_source)
    if attempt.is_on_host and _was_trusted(attempt.evidence, build.digest):
        steps = attempt.evidence.steps
    else:
        kept = {name: value for name, value in task.params.items() if name in _HARMLESS_PARAMETERS}
        plain = {"params": kept | {"backend": "cpu", "threads": host_threads()}, "args": (), "env": {}}
        steps = attempt.run_on_host(task.model_copy(update=plain), build)
    attempt.record(control=Control(where="the host's CPU", steps=steps))


def _run_on_the_devices_cpu(attempt: RunningAttempt) -> None:
    params = {name: value for name, value in attempt.evidence.task.params.items() if name != "gpu_layers"}
    task = attempt.evidence.task.model_copy(update={"params": params | {"backend": "cpu"}})
    steps = attempt.plan(task)
    # A command that takes no {backend} would run where it ran before.
    if steps != [result.step for result in attempt.evidence.steps]:
        attempt.record(control=Control(where="the device's CPU", steps=attempt.run(task, steps)))


def _was_trusted(evidence: Evidence, trusted_digest: str) -> bool:
    task, build = evidence.task, evidence.inputs.build
    settings = set(task.params) - {"threads", "repeats", "backend", *_HARMLESS_PARAMETERS}
    # A build may take an accelerator unasked.
    used = find_engine(task.engine_kind).observe(task, evidence.steps).placement.accelerators
    is_plain = not (task.wants_accelerator or used or settings or task.args or task.env)
    return is_plain and build is not None and build.digest == trusted_digest
