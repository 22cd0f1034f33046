"""A plan while it grows: tasks, and the pools that they share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from farm.config.matrix import check_size, picks
from farm.model.artifact import Inputs
from farm.model.plan import PlannedTask, Pool
from farm.model.secrets import Secret
from farm.model.task import Kind, TaskSpec
from farm.model.values import Param
from farm.planning.devices import DeviceClass
from farm.planning.job_file import JobEngine, JobFile
from farm.planning.secrets import with_secrets
from farm.planning.variants import Kit, Offer
from farm.sdk.arguments import ArgumentError
from farm.sdk.steps import preview_steps


@dataclass(frozen=True)
class Cell:
    """A task to be, with the kits of the devices that may run it."""

    kind: Kind
    offer: Offer
    params: Mapping[str, Param]
    kits: Sequence[Kit]

    def fields(self, kit: Kit) -> dict[str, Param | None]:
        """What `exclude` and `expect` can pick it by."""
        offer, device = self.offer, kit.device
        names = {"kind": self.kind, "engine": offer.engine.name, "model": offer.model}
        traits = {"device": device.name, "platform": device.trait("platform"), "soc": device.trait("soc")}
        return {**self.params, **names, "quantization": offer.quantization, **traits}


class Draft:
    def __init__(self, file: JobFile, secrets: Sequence[Secret], *, dry_run: bool) -> None:
        self.tasks: list[PlannedTask] = []
        self.pools: list[Pool] = []
        self._file = file
        self._secrets = secrets
        self._dry_run = dry_run
        self._pool_indexes: dict[object, int] = {}
        self._expressible: set[object] = set()

    def add(
        self,
        cell: Cell,
        devices: DeviceClass,
        inputs_of: Callable[[Kit], Inputs],
        *,
        more: Mapping[str, object] | None = None,
        waits_for: Sequence[int] = (),
        group: int | None = None,
    ) -> int:
        """Returns the task's index. `more` holds the fields of its spec that only its kind has."""
        with self._file.document.blame((cell.kind,)):
            check_size(len(self.tasks) + 1)
            variants: list[Inputs] = []
            members = {}
            for kit in cell.kits:
                if (inputs := inputs_of(kit)) not in variants:
                    variants.append(inputs)
                members[kit.device.name] = variants.index(inputs)
            spec = self._spec(cell, tuple(variants), group).model_copy(update=more)
            spec = with_secrets(spec, self._secrets)
            self._check_expressible(spec, cell.offer.engine, cell.kits[0])
        self.tasks.append(PlannedTask(spec, self._pool(devices, members), tuple(waits_for), group))
        return len(self.tasks) - 1

    def _spec(self, cell: Cell, inputs: tuple[Inputs, ...], group: int | None) -> TaskSpec:
        job, engine, section = self._file.job, cell.offer.engine, self._file.section(cell.kind)
        expected = (each for each in job.expect if any(picks(each.cells, cell.fields(k)) for k in cell.kits))
        return TaskSpec(
            kind=cell.kind,
            engine=engine.name,
            engine_kind=engine.entry.kind,
            settings=engine.settings,
            model=cell.offer.model,
            quantization=cell.offer.quantization,
            params=dict(cell.params),
            args=engine.entry.args + section.args,
            env=engine.entry.env | section.env,
            thermal=job.thermal,
            scatter=job.scatter,
            timeout=job.timeout,
            failure_rules=job.failure_rules,
            expected_failures=tuple(each.failure for each in expected),
            round=None if group is None else 1,
            inputs=inputs,
        )

    def _check_expressible(self, spec: TaskSpec, engine: JobEngine, kit: Kit) -> None:
        """Now, and not on a device an hour from now."""
        assert kit.device.facts is not None
        key = (spec.engine, spec.kind, *spec.params.items())
        if key not in self._expressible:
            try:
                preview_steps(spec, kit.device.facts)
            except ArgumentError as error:
                is_engines = any(word.startswith(error.flag) for word in engine.entry.args)
                place = engine.place if is_engines else (spec.kind,)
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
