"""A plan that came over HTTP. It may use the devices, and nothing of the server's or a worker's own."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from farm.artifacts.files import stays_inside
from farm.artifacts.hashing import is_sha256
from farm.config.matrix import check_size
from farm.model.artifact import Artifact
from farm.model.errors import UserError
from farm.model.plan import Plan, PlannedTask
from farm.model.secrets import Secret

_LONGEST_WAIT = 10 * 365 * 86400


def without_host_work(plan: Plan) -> Plan:
    """Triage would run the client's build, or read its model, on a worker's own computer."""

    def cleared(task: PlannedTask) -> PlannedTask:
        inputs = tuple(each.model_copy(update={"trusted_build": None}) for each in task.spec.inputs)
        return replace(task, spec=task.spec.model_copy(update={"inputs": inputs, "trusted_source": None}))

    return replace(plan, tasks=[cleared(task) for task in plan.tasks])


def with_stored_secrets(plan: Plan, protect: Callable[[Secret], Secret]) -> Plan:
    def protected(task: PlannedTask) -> PlannedTask:
        secrets = tuple(map(protect, task.spec.secrets))
        return replace(task, spec=task.spec.model_copy(update={"secrets": secrets}))

    return replace(plan, tasks=[protected(task) if task.spec.secrets else task for task in plan.tasks])


def check_submission(plan: Plan, device_ids: Collection[str]) -> None:
    """farm's own client sends nothing that fails here, unless a device was removed meanwhile."""
    check_size(len(plan.tasks))
    for problem in _problems(plan, device_ids):
        raise UserError(f"the plan cannot be run: {problem}.")


def _problems(plan: Plan, device_ids: Collection[str]) -> Iterator[str]:
    if not (plan.tasks and plan.name.strip()):
        yield "it needs a name and a task"
    if abs(plan.priority or 0) > 1000:
        yield "its priority must be from -1000 to 1000"
    if not all(
        math.isfinite(each) and 0 <= each <= _LONGEST_WAIT
        for each in (plan.deadline or 0, plan.wait_for_device or 0)
    ):
        yield "its deadline and its wait for a device must be from 0 s to 10 years"
    for pool in plan.pools:
        for name in pool.members:
            if pool.ids.get(name, name) not in device_ids:
                yield f"there is no device '{name}'. Submit the job again"
    for index, task in enumerate(plan.tasks):
        yield from (f"task {index + 1} {problem}" for problem in _problems_of(task, index, plan))


def _problems_of(task: PlannedTask, index: int, plan: Plan) -> Iterator[str]:
    spec = task.spec
    if task.pool not in range(len(plan.pools)):
        yield "names no pool"
    if not all(each in range(len(spec.inputs)) for each in plan.pools[task.pool].members.values()):
        yield "lacks the inputs for a device of its pool"
    if len(set(task.waits_for)) < len(task.waits_for) or not all(
        each in range(index) for each in task.waits_for
    ):
        yield "may wait only for earlier tasks, and for each once"
    if (spec.count("npus") or 1) not in range(1, 65):
        yield "must use from 1 to 64 NPUs"
    if spec.round is not None and (
        spec.round != 1 or task.group is None or not (plan.pairing and plan.baseline)
    ):
        yield "has a round, and is not at the start of a paired comparison"
    for secret in spec.secrets:
        if secret.value is None or secret.key_file is not None:
            yield f"must bring the value of the secret {secret.name}: the farm's own are not lent to clients"
    for inputs in spec.inputs:
        # Not `by_role`, in which an extra can hide the file whose role it takes.
        every = (inputs.build, inputs.model, *inputs.extras.values(), *inputs.job_files.values())
        yield from (f"has a bad file, {each.name}" for each in every if each and not is_well_named(each))


def is_well_named(artifact: Artifact) -> bool:
    """Its digest, its name and its entry become paths."""
    if artifact.device_path:
        return not artifact.digest or is_sha256(artifact.digest)
    paths = [artifact.name] * artifact.is_file + ([artifact.entry] if artifact.entry else [])
    return is_sha256(artifact.digest) and all(map(stays_inside, paths))
