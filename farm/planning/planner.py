"""Expands a job's matrix over its devices."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial

from farm.analysis.paired import round_order
from farm.artifacts.host_build import HOST_LLAMA
from farm.artifacts.resolver import Resolver
from farm.checks.failure_rules import rules_for
from farm.config.job import Source
from farm.config.matrix import picks, points
from farm.config.yaml_tree import Place
from farm.kinds.correctness.planning import Checked, CorrectnessPlanner
from farm.kinds.correctness.planning.baseline import BaselineReference
from farm.model.artifact import Artifact, Inputs
from farm.model.errors import UserError
from farm.model.plan import Plan
from farm.model.task import Kind
from farm.model.values import Param
from farm.model.verdict import Verdict
from farm.planning.devices import DeviceClass, DeviceLookup, choose_devices
from farm.planning.draft import Cell, Draft
from farm.planning.inputs import NamesOnly, Supplies, shadowed
from farm.planning.job_file import AFFECTS_OUTPUT, JobFile
from farm.planning.secrets import plan_secrets
from farm.planning.variants import Kit, Offer, Offers
from farm.scheduler.pairing import order_seed


@dataclass(frozen=True)
class Request:
    """What the command line adds to a job."""

    devices: Collection[str] = ()
    dry_run: bool = False
    needs_answer: bool = False
    """Refuse the job unless one of its devices can be reached now."""
    fetches_all: bool = False
    """Also what only a failed check would need."""
    workers_variables: Collection[str] | None = None
    """The secrets that every worker of the fleet has. None in embedded mode."""


def plan_job(
    file: JobFile, request: Request, lookup: DeviceLookup, resolver: Resolver, warn: Callable[[str], None]
) -> Plan:
    job = file.job
    planner = _Planner(file, lookup, resolver, warn, request)
    needs_answer = request.needs_answer and job.wait_for_device is None
    classes = choose_devices(file, lookup, request.devices, warn, needs_answer=needs_answer)
    file.check_size(len(classes))
    for entry_name in job.models:
        for devices in classes:
            planner.add_model(entry_name, devices)
    draft = planner.finish()
    return Plan(
        name=file.name,
        job=str(file.document.path.absolute()),
        pools=draft.pools,
        tasks=draft.tasks,
        priority=job.priority,
        deadline=job.deadline,
        wait_for_device=job.wait_for_device,
        baseline=job.baseline,
        pairing=job.paired if job.baseline else None,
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
        dry_run, self._fetches_all = request.dry_run, request.fetches_all
        self._cache = None if dry_run else resolver.cache
        self._file = file
        self._warn = warn
        self._supplies = (NamesOnly if dry_run else Supplies)(file, resolver, lookup.host())
        self._offers = Offers(file, self._supplies, lookup)
        runs = not (dry_run or request.fetches_all)
        secrets = plan_secrets(file, request.workers_variables, warn, runs=runs)
        self._draft = Draft(file, secrets, dry_run=dry_run)
        section, real = file.job.correctness, None if dry_run else resolver
        self._correctness: CorrectnessPlanner | None = None
        if section:
            paired = file.job.baseline is not None
            self._correctness = CorrectnessPlanner(file.document, section, real, warn, has_baseline=paired)
        self._excludes_used: set[int] = set()
        self._models_used: set[str] = set()
        self._checked: dict[object, Checked] = {}

    def add_model(self, entry_name: str, devices: DeviceClass) -> None:
        by_engine = [self._offers.of(engine, entry_name, devices) for engine in self._file.engines]
        for rivals in _rivals(by_engine):
            self._models_used.add(entry_name)
            checks = {offer.engine.name: self._add_checks(offer, rivals, devices) for offer in rivals}
            by_point: dict[object, list[Cell]] = defaultdict(list)
            for offer in rivals:
                for point, cell in self._cells("benchmark", offer):
                    by_point[frozenset(point.items())].append(cell)
            for cells in by_point.values():
                self._add_benchmarks(cells, devices, checks)

    def finish(self) -> Draft:
        if not self._draft.tasks:
            reasons = "".join(f"\n  {reason}" for reason in self._offers.passed_over)
            fix = reasons or " Check the job's `when`, `glob`, `quantization` and `exclude`."
            raise self._file.document.error(("models",), f"no task is left to run.{fix}")
        for reason in (*self._offers.passed_over, *self._likely_slips()):
            self._warn(reason)
        for path in self._supplies.missing if isinstance(self._supplies, NamesOnly) else ():
            self._warn(f"{path} does not exist. Paths are relative to the job file.")
        return self._draft

    def _likely_slips(self) -> Iterator[str]:
        """No errors, since another inventory or other variables may give them a use."""
        job, where = self._file.job, self._file.document.where
        for index in sorted(set(range(len(job.exclude))) - self._excludes_used):
            yield f"{where(('exclude', index))}: this excludes no task. Check its spelling."
        for name in sorted(job.models.keys() - self._models_used):
            yield f"{where(('models', name))}: no device gets {name}. Check its `when` and `quantization`."
        for place, sources in self._source_lists():
            section = "models" if place[0] == "models" else "engines"
            for index, earlier in shadowed(sources):
                yield (
                    f"{where((*place, 'from', index))}: source {index + 1} is never used: 'from' takes the "
                    f"first that suits a device, and source {earlier + 1} always comes first. "
                    f"Give each a `when`, or list them apart under '{section}' to run them all."
                )
        codes = [*Verdict, *(rule.code for rule in rules_for(job.failure_rules))]
        for index, expected in enumerate(job.expect):
            if expected.failure not in codes and (near := get_close_matches(expected.failure, codes, 1, 0.8)):
                yield f"{where(('expect', index))}: '{expected.failure}' looks like a slip for '{near[0]}'."

    def _source_lists(self) -> Iterator[tuple[Place, Sequence[Source]]]:
        yield from ((engine.place, engine.entry.sources) for engine in self._file.engines)
        yield from ((("models", name), entry.sources) for name, entry in self._file.job.models.items())

    def _cells(self, kind: Kind, offer: Offer) -> Iterator[tuple[Mapping[str, Param], Cell]]:
        for point in points(offer.engine.axes[kind]) if kind in offer.engine.axes else ():
            cell = Cell(kind, offer, {**point, **offer.engine.own_params[kind]}, offer.kits)
            if kits := [kit for kit in offer.kits if self._suits(cell, kit)]:
                yield point, replace(cell, kits=kits)

    def _suits(self, cell: Cell, kit: Kit) -> bool:
        assert kit.device.facts is not None
        excluding = {i for i, each in enumerate(self._file.job.exclude) if picks(each, cell.fields(kit))}
        self._excludes_used |= excluding
        if excluding:
            return False
        needed, present = int(cell.params.get("npus", 1)), len(kit.device.facts.slots)
        if needed > present:
            where = self._file.document.where((cell.kind, "npus"))
            self._offers.passed_over[f"{where}: {kit.device.name} has fewer than {needed} NPUs"] = None
        return needed <= present

    def _add_checks(self, offer: Offer, rivals: Sequence[Offer], devices: DeviceClass) -> dict[int, Cell]:
        if self._correctness is None:
            return {}
        reference = self._correctness.baseline_reference(self._file.job.models[offer.entry_name])
        baseline = next((each for each in rivals if each.engine.name == self._file.job.baseline), None)
        against = None
        if reference and baseline and baseline is not offer:
            against = BaselineReference(self._file, offer, baseline, self._cache)
        added = {}
        for point, cell in self._cells("correctness", offer):
            plan = self._check(offer, cell.kits[0]).plan
            more: dict[str, object] = {"trusted_source": HOST_LLAMA} if _reads_gguf(offer) else {}
            covered = [kit for kit in cell.kits if against and against.covers(kit)]
            if reference and against and covered:
                cell = replace(cell, kits=covered)
                plan = plan.model_copy(update={"limits": against.limits(covered[0], reference)})
                more["baseline"] = against.task(point)
            elif reference and baseline is offer:
                plan = plan.model_copy(update={"is_reference": True})
            inputs_of = partial(self._checked_inputs, offer, against if covered else None)
            added[self._draft.add(cell, devices, inputs_of, more={**more, "correctness": plan})] = cell
        return added

    def _checked_inputs(self, offer: Offer, against: BaselineReference | None, kit: Kit) -> Inputs:
        extras = self._check(offer, kit).extras | (against.files(kit) if against else {})
        return _inputs(kit).model_copy(
            update={"extras": extras, "trusted_build": self._trusted_build(offer, kit)}
        )

    def _trusted_build(self, offer: Offer, kit: Kit) -> Artifact | None:
        """Most runs need no triage, so one that is not at hand is left for the worker to fetch."""
        if self._cache is None or not _reads_gguf(offer) or kit.model.device_path:
            return None
        if not self._fetches_all:
            return self._supplies.host_build_at_hand(offer.engine)
        try:
            return self._supplies.host_build(offer.engine)
        except UserError as error:
            self._offers.passed_over[f"triage can use only the device's own CPU: {error}"] = None
            return None

    def _check(self, offer: Offer, kit: Kit) -> Checked:
        assert self._correctness is not None
        key = (offer.engine.name, offer.entry_name, offer.quantization, kit.model)
        if key not in self._checked:
            self._checked[key] = self._correctness.plan(
                engine=offer.engine.engine,
                entry=self._file.job.models[offer.entry_name],
                model=kit.model,
                facts=kit.facts,
                host_build=lambda: self._supplies.host_build(offer.engine),
            )
        return self._checked[key]

    def _add_benchmarks(
        self, cells: Sequence[Cell], devices: DeviceClass, checks: Mapping[str, Mapping[int, Cell]]
    ) -> None:
        """One point of the matrix, on every engine."""
        paired = _first_round(cells, self._file.job.baseline)
        group = len(self._draft.tasks) if paired else None
        before: list[int] = []
        for cell in paired or cells:
            waits_for = [*_vouchers(cell, checks[cell.offer.engine.name]), *before]
            index = self._draft.add(cell, devices, _inputs, waits_for=waits_for, group=group)
            before = [index] if paired else []


def _reads_gguf(offer: Offer) -> bool:
    return offer.engine.engine.model_format == "gguf"


def _inputs(kit: Kit) -> Inputs:
    return Inputs(build=kit.build, model=kit.model, model_facts=kit.facts)


def _rivals(by_engine: Sequence[Sequence[Offer]]) -> list[list[Offer]]:
    """The engines' offers of the same thing. Where each has only one, their formats may differ."""
    alone = all(len(offers) <= 1 for offers in by_engine)
    matched: dict[object, list[Offer]] = defaultdict(list)
    for offers in by_engine:
        for offer in offers:
            matched[None if alone else (offer.model, offer.quantization)].append(offer)
    return list(matched.values())


def _first_round(cells: Sequence[Cell], baseline: str | None) -> list[Cell]:
    """The cells in their order, on the devices that can run them all. Empty where nothing can be paired."""
    by_engine = {cell.offer.engine.name: cell for cell in cells}
    common = set.intersection(*({kit.device.name for kit in cell.kits} for cell in cells))
    if baseline not in by_engine or len(cells) < 2 or not common:
        return []
    first = by_engine[baseline]
    ordered = (
        by_engine[name]
        for name in round_order(list(by_engine), 1, order_seed(first.offer.model, first.params))
    )
    return [replace(cell, kits=[kit for kit in cell.kits if kit.device.name in common]) for cell in ordered]


def _vouchers(benchmark: Cell, checks: Mapping[int, Cell]) -> list[int]:
    """The correctness tasks that ran as this benchmark will; failing those, the ones on the CPU."""

    def ran_alike(check: Cell) -> bool:
        shared = check.params.keys() & benchmark.params.keys() & set(AFFECTS_OUTPUT)
        return all(check.params[name] == benchmark.params[name] for name in shared)

    alike = [index for index, check in checks.items() if ran_alike(check)]
    return alike or [index for index, check in checks.items() if check.params.get("backend", "cpu") == "cpu"]
