"""Gives each free slot to the best task that can use it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from farm.model.errors import DamagedRecordError
from farm.scheduler import rulings
from farm.store import devices, leases
from farm.store.database import Transaction
from farm.store.leases import Candidate, Lease, Opening
from farm.store.tasks import end_waiting

# Looking a little past the head of the queue finds a task whose model is already on the device.
_LOOK_AHEAD = 4


@dataclass(frozen=True)
class Match:
    task: Candidate
    opening: Opening
    slots: tuple[str, ...]


def dispatch(tx: Transaction) -> list[Lease]:
    by_pool: dict[int, list[Opening]] = defaultdict(list)
    for opening in _without_twins(tx, leases.openings(tx)):
        by_pool[opening.pool_id].append(opening)
    tasks = [task for openings in by_pool.values() for task in _candidates(tx, openings)]
    wide = {each.device for task in tasks if task.slots_needed > 1 for each in by_pool[task.pool_id]}
    matches = match(tasks, by_pool, leases.slot_counts(tx, wide) if wide else {})
    return [leases.grant(tx, each.task, each.opening, each.slots) for each in matches]


def _candidates(tx: Transaction, openings: Sequence[Opening]) -> list[Candidate]:
    pool_id, run_id = openings[0].pool_id, openings[0].run_id
    try:
        return leases.candidates(tx, pool_id, {each.device for each in openings}, len(openings) + _LOOK_AHEAD)
    except DamagedRecordError as error:
        end_waiting(tx, run_id, rulings.broke("Scheduling this run", error))
        return []


def _without_twins(tx: Transaction, openings: Sequence[Opening]) -> Sequence[Opening]:
    """Hardware that two inventories describe differently still runs one task at a time."""
    twins = [(one.id, other.id) for one, other in devices.twins(tx)] if openings else []
    if not twins:
        return openings
    taken = {(slot.device, slot.name) for slot in devices.slots_of(tx, dict(twins)) if slot.attempt_id}
    kept = []
    for opening in sorted(openings, key=lambda each: (-each.priority, each.run_id)):
        if not any((twin, opening.slot) in taken for own, twin in twins if own == opening.device):
            taken.add((opening.device, opening.slot))
            kept.append(opening)
    return kept


def match(
    tasks: Sequence[Candidate], by_pool: Mapping[int, Sequence[Opening]], slot_counts: Mapping[str, int]
) -> Iterator[Match]:
    """By priority, then age. A pinned task goes first, so that a paired comparison is not broken up."""

    def rank(task: Candidate) -> tuple[int, bool, int, int]:
        run = by_pool[task.pool_id][0]
        return -run.priority, task.pinned_device is None, run.run_id, task.id

    taken: set[tuple[str, str]] = set()
    for task in sorted(tasks, key=rank):
        free: dict[str, list[Opening]] = defaultdict(list)
        for opening in by_pool[task.pool_id]:
            if (opening.device, opening.slot) not in taken and _allowed(task, opening):
                free[opening.device].append(opening)
        fitting = [slots for slots in free.values() if len(slots) >= task.slots_needed]
        if fitting:
            ordered = (sorted(slots, key=lambda each: _preference(task, each)) for slots in fitting)
            chosen = min(ordered, key=lambda slots: _preference(task, slots[0]))[: task.slots_needed]
            yield Match(task, chosen[0], tuple(sorted(each.slot for each in chosen)))
        else:
            # It holds back the slots of the server nearest to having enough, or lesser tasks would starve it.
            possible = [
                slots for name, slots in free.items() if slot_counts.get(name, 1) >= task.slots_needed
            ]
            chosen = max(possible, key=len, default=[])
        taken.update((each.device, each.slot) for each in chosen)


def _allowed(task: Candidate, opening: Opening) -> bool:
    if task.pinned_device is None:
        return True
    slots = task.pinned_slots or ()  # too few, where an engine of a pair takes more NPUs than the last
    return opening.device == task.pinned_device and (opening.slot in slots or len(slots) < task.slots_needed)


def _preference(task: Candidate, opening: Opening) -> tuple[bool, bool, float]:
    """Not where it has just gone wrong; then where its model is; then what has had longest to cool."""
    lacks_model = opening.model_hash != task.model_hashes[opening.inputs_index]
    return opening.device == task.avoid_device, lacks_model, opening.free_at
