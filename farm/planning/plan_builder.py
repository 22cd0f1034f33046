"""A plan while it grows: tasks, and the pools that they share."""

from collections.abc import Sequence

from farm.config.matrix import check_size, picks
from farm.config.selector import KnownDevice
from farm.model.artifact import Inputs
from farm.model.plan import PlannedTask, Pool
from farm.model.secrets import Secret
from farm.model.task import TaskSpec
from farm.model.values import Param
from farm.planning.devices import DeviceClass
from farm.planning.job_file import JobFile
from farm.planning.secrets import with_secrets
from farm.sdk.arguments import ArgumentError
from farm.sdk.kind import TaskDraft
from farm.sdk.steps import preview_steps


def pattern_fields(task: TaskSpec, device: KnownDevice) -> dict[str, Param | None]:
    """What `exclude` and `expect` can pick a task by."""
    names = {"kind": task.kind, "engine": task.engine, "model": task.model, "quantization": task.quantization}
    traits = {"device": device.name, "platform": device.trait("platform"), "soc": device.trait("soc")}
    return {**task.point, **names, **traits}


class PlanBuilder:
    def __init__(self, file: JobFile, secrets: Sequence[Secret], *, dry_run: bool) -> None:
        self.tasks: list[PlannedTask] = []
        self.pools: list[Pool] = []
        self._file = file
        self._secrets = secrets
        self._dry_run = dry_run
        self._pool_indexes: dict[object, int] = {}
        self._expressible: set[object] = set()

    def add(self, draft: TaskDraft, devices: DeviceClass, waits_for: Sequence[int], group: int | None) -> int:
        """Returns the task's index."""
        able = [device for device in devices.devices if device.name in draft.inputs]
        with self._file.document.blame((draft.spec.kind,)):
            check_size(len(self.tasks) + 1)
            distinct: list[Inputs] = []
            members = {}
            for name, inputs in draft.inputs.items():
                if inputs not in distinct:
                    distinct.append(inputs)
                members[name] = distinct.index(inputs)
            expected = tuple(
                each.failure
                for each in self._file.job.expect
                if any(picks(each.cells, pattern_fields(draft.spec, device)) for device in able)
            )
            spec = draft.with_spec(inputs=tuple(distinct), expected_failures=expected).spec
            spec = with_secrets(spec, self._secrets)
            self._check_expressible(spec, able[0])
        self.tasks.append(PlannedTask(spec, self._pool(devices, members), tuple(waits_for), group))
        return len(self.tasks) - 1

    def _check_expressible(self, spec: TaskSpec, device: KnownDevice) -> None:
        """Now, and not on a device an hour from now."""
        assert device.facts is not None
        key = (spec.engine, spec.kind, *spec.params.items())
        if key not in self._expressible:
            try:
                preview_steps(spec, device.facts)
            except ArgumentError as error:
                job = self._file.job
                is_engines = any(word.startswith(error.flag) for word in job.named_engines[spec.engine].args)
                place = job.engine_place(spec.engine) if is_engines else (spec.kind,)
                raise self._file.document.error((*place, "args"), str(error)) from None
            self._expressible.add(key)

    def _pool(self, devices: DeviceClass, members: dict[str, int]) -> int:
        key = (devices.label, *members.items())
        if key not in self._pool_indexes:
            self._pool_indexes[key] = len(self.pools)
            # Files chosen for a guess at a device must not be run on it.
            usable = {} if devices.why_unreached and not self._dry_run else members
            self.pools.append(Pool(devices.label, usable, devices.why_unreached, devices.ids))
        return self._pool_indexes[key]
