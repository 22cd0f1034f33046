"""Expands a job's matrix over its devices: models into variants, variants into drafts, drafts into tasks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Literal

from farm.artifacts.resolver import Resolver
from farm.config.matrix import picks, points
from farm.config.selector import KnownDevice
from farm.model.plan import Plan
from farm.model.task import AFFECTS_OUTPUT, Kind, TaskSpec
from farm.model.values import Param
from farm.planning.devices import DeviceClass, DeviceLookup, choose_devices
from farm.planning.inputs import DryRunResolver, InputResolver
from farm.planning.job_file import JobFile, env_axes
from farm.planning.mistakes import likely_mistakes
from farm.planning.plan_builder import PlanBuilder, pattern_fields
from farm.planning.provenance import provenance_of, public_job_text
from farm.planning.secrets import plan_secrets
from farm.planning.variants import ModelVariant, VariantFinder
from farm.sdk.kind import Planning, TaskDraft, find_kind
from farm.strategies import paired

Purpose = Literal["submit", "schedule", "fetch", "dry-run"]


@dataclass(frozen=True)
class Request:
    """What the command line adds to a job."""

    devices: Collection[str] = ()
    purpose: Purpose = "submit"
    workers_variables: Collection[str] | None = None
    """The secrets that every worker of the fleet has. None in embedded mode."""
    over_http: bool = False
    """Then the job must bring its own secrets."""


def plan_job(
    file: JobFile, request: Request, lookup: DeviceLookup, resolver: Resolver, warn: Callable[[str], None]
) -> Plan:
    job = file.job
    planner = _Planner(file, lookup, resolver, warn, request)
    # In a fleet or on a schedule, a device that is down now may be back when its turn comes.
    needs_answer = (
        request.purpose == "submit" and request.workers_variables is None and job.wait_for_device is None
    )
    classes = choose_devices(file, lookup, request.devices, warn, needs_answer=needs_answer)
    file.check_size(len(classes))
    for entry_name in (*job.models, None):
        for devices in classes:
            planner.add_model(entry_name, devices)
    built = planner.finish()
    return Plan(
        name=file.name,
        job=str(file.document.path.absolute()),
        pools=built.pools,
        tasks=built.tasks,
        priority=job.priority,
        deadline=job.deadline,
        wait_for_device=job.wait_for_device,
        baseline=job.baseline,
        pairing=job.paired if job.baseline else None,
        provenance=provenance_of(file),
        job_text=public_job_text(file.document),
    )


class _Planner:
    def __init__(
        self,
        file: JobFile,
        lookup: DeviceLookup,
        resolver: Resolver,
        warn: Callable[[str], None],
        request: Request,
    ) -> None:
        dry_run, fetches_all = request.purpose == "dry-run", request.purpose == "fetch"
        self._file = file
        self._warn = warn = cache(warn)
        self._inputs = (DryRunResolver if dry_run else InputResolver)(file, resolver, lookup.host())
        self._variants = VariantFinder(file, self._inputs, lookup)
        secrets = plan_secrets(
            file,
            request.workers_variables,
            warn,
            runs=not (dry_run or fetches_all),
            over_http=request.over_http,
        )
        self._builder = PlanBuilder(file, secrets, dry_run=dry_run)
        real = None if dry_run else resolver
        self._complete = {
            kind: find_kind(kind).planner(
                Planning(file.document, file.job, section, real, self._inputs, warn, fetches_all)
            )
            for kind, section in file.job.sections.items()
        }
        self._env_axes = {kind: env_axes(file.document, file.job, kind) for kind in file.kinds}
        self._excludes_used: set[int] = set()
        self._models_used: set[str] = set()

    def add_model(self, entry_name: str | None, devices: DeviceClass) -> None:
        """None stands for the tasks that use no model."""
        kinds = [
            kind for kind in self._file.kinds if self._file.uses_models(kind) == (entry_name is not None)
        ]
        if not kinds:
            return
        by_engine = [self._variants.of(engine, entry_name, devices) for engine in self._file.engines]
        for variants in _comparable(by_engine):
            self._models_used.add(entry_name or "")
            added: dict[tuple[Kind, str], dict[int, TaskSpec]] = defaultdict(dict)
            for kind in kinds:
                for drafts in self._drafts(kind, variants, devices):
                    self._add(drafts, devices, added)

    def finish(self) -> PlanBuilder:
        if not self._builder.tasks:
            reasons = "".join(f"\n  {reason}" for reason in self._variants.passed_over)
            fix = reasons or " Check the job's `when`, `glob`, `quantization` and `exclude`."
            raise self._file.document.error(("models",), f"no task is left to run.{fix}")
        for reason in (
            *self._variants.passed_over,
            *likely_mistakes(self._file, self._excludes_used, self._models_used),
        ):
            self._warn(reason)
        for path in self._inputs.missing if isinstance(self._inputs, DryRunResolver) else ():
            self._warn(f"{path} does not exist. Paths are relative to the job file.")
        return self._builder

    def _drafts(
        self, kind: Kind, variants: Sequence[ModelVariant], devices: DeviceClass
    ) -> list[list[TaskDraft]]:
        """Those that are measured come a point at a time, on every engine, and the others one by one."""
        baseline = next((each for each in variants if each.engine.name == self._file.job.baseline), None)
        together: dict[object, list[TaskDraft]] = defaultdict(list)
        for variant in variants:
            for point in points({**variant.engine.axes[kind], **self._env_axes[kind]}):
                draft = self._draft(kind, variant, point)
                if not (able := [each.name for each in devices.devices if self._suits(draft, each)]):
                    continue
                other = self._draft(kind, baseline, point) if baseline and baseline is not variant else None
                with self._file.document.blame((kind,)):
                    draft = self._complete[kind](replace(_only_on(draft, able), baseline=other))
                slots = sum(
                    len(each.facts.slots) for each in devices.devices if each.facts and each.name in able
                )
                for part in find_kind(kind).split(draft, slots):
                    label = (
                        *sorted(point.items()),
                        *sorted(part.spec.params.items() - draft.spec.params.items()),
                    )
                    together[label if part.spec.measured else len(together)].append(part)
        return list(together.values())

    def _draft(self, kind: Kind, variant: ModelVariant, point: Mapping[str, Param]) -> TaskDraft:
        job, engine, section = self._file.job, variant.engine, self._file.job.sections[kind]
        varied = {name: str(point[name]) for name in self._env_axes[kind]}
        spec = TaskSpec(
            kind=kind,
            measured=find_kind(kind).measured,
            engine=engine.name,
            engine_kind=engine.entry.kind,
            settings=engine.settings,
            model=variant.model,
            quantization=variant.quantization,
            params={name: point[name] for name in engine.axes[kind] if name in point}
            | engine.own_params[kind],
            args=engine.entry.args + section.args,
            env=engine.entry.env | {name: values[0] for name, values in section.env.items()} | varied,
            env_axes=tuple(varied),
            setup=job.setup,
            teardown=job.teardown,
            collect=job.collect,
            thermal=job.thermal,
            scatter=job.scatter,
            timeout=job.timeout,
            failure_rules=job.failure_rules,
        )
        return TaskDraft(spec, variant.inputs, variant.entry_name)

    def _suits(self, draft: TaskDraft, device: KnownDevice) -> bool:
        assert device.facts is not None
        if device.name not in draft.inputs:
            return False
        exclude = enumerate(self._file.job.exclude)
        if excluding := {at for at, each in exclude if picks(each, pattern_fields(draft.spec, device))}:
            self._excludes_used |= excluding
            return False
        needed, present = draft.spec.count("npus") or 1, len(device.facts.slots)
        if needed > present:
            where = self._file.document.where((draft.spec.kind, "npus"))
            self._variants.passed_over[f"{where}: {device.name} has fewer than {needed} NPUs"] = None
        return needed <= present

    def _add(
        self,
        drafts: Sequence[TaskDraft],
        devices: DeviceClass,
        added: dict[tuple[Kind, str], dict[int, TaskSpec]],
    ) -> None:
        """`added` has this model's tasks so far, by kind and engine."""
        first_round = _first_round(drafts, self._file.job.baseline)
        group = len(self._builder.tasks) if first_round else None
        before: list[int] = []
        for draft in first_round or drafts:
            spec = draft.spec
            checks = [
                at
                for kind in find_kind(spec.kind).waits_for
                for at in _checks_of(spec, added[kind, spec.engine])
            ]
            if varying := () if self._file.job.baseline else find_kind(spec.kind).vary_in_one_start:
                before, group = self._on_the_same_start(draft, varying, added[spec.kind, spec.engine])
                draft = draft.with_spec(shared_start=group)
                spec = draft.spec
            index = self._builder.add(draft, devices, [*checks, *before], group)
            added[spec.kind, spec.engine][index] = spec
            before = [index] if first_round else []

    def _on_the_same_start(
        self, draft: TaskDraft, varying: Sequence[str], earlier: Mapping[int, TaskSpec]
    ) -> tuple[list[int], int]:
        """The task that it follows, if any, and their group, which keeps them on one slot."""

        def settings(task: TaskSpec) -> object:
            return task.section, {name: value for name, value in task.point.items() if name not in varying}

        for index in reversed(list(earlier)):
            pool, task = self._builder.pools[self._builder.tasks[index].pool], earlier[index]
            if settings(task) == settings(draft.spec) and pool.members.keys() == draft.inputs.keys():
                return [index], task.shared_start or 0
        return [], len(self._builder.tasks)


def _only_on(draft: TaskDraft, devices: Collection[str]) -> TaskDraft:
    return replace(draft, inputs={name: each for name, each in draft.inputs.items() if name in devices})


def _comparable(by_engine: Sequence[Sequence[ModelVariant]]) -> list[list[ModelVariant]]:
    """The engines' variants of the same model. Where each has only one, their formats may differ."""
    alone = all(len(variants) <= 1 for variants in by_engine)
    matched: dict[object, list[ModelVariant]] = defaultdict(list)
    for variant in chain.from_iterable(by_engine):
        matched[None if alone else (variant.model, variant.quantization)].append(variant)
    return list(matched.values())


def _first_round(drafts: Sequence[TaskDraft], baseline: str | None) -> list[TaskDraft]:
    """The drafts in their order, on the devices that can run them all. Empty where nothing can be paired."""
    by_engine = {draft.spec.engine: draft for draft in drafts}
    common = set.intersection(*(set(draft.inputs) for draft in drafts))
    if baseline not in by_engine or len(drafts) < 2 or not common:
        return []
    specs = paired.in_round([draft.spec for draft in drafts], by_engine[baseline].spec, 1)
    return [replace(_only_on(by_engine[spec.engine], common), spec=spec) for spec in specs]


def _checks_of(task: TaskSpec, checks: Mapping[int, TaskSpec]) -> list[int]:
    """The checks that ran as this task will; failing those, the ones on the CPU."""

    def ran_alike(check: TaskSpec) -> bool:
        shared = check.point.keys() & task.point.keys() & {*AFFECTS_OUTPUT, *task.env_axes}
        return all(check.point[name] == task.point[name] for name in shared)

    alike = [index for index, check in checks.items() if ran_alike(check)]
    return alike or [index for index, check in checks.items() if check.backend in (None, "cpu")]
