"""Gives each free slot to the best task that can use it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from farm.checks import rulings
from farm.model.errors import DamagedRecordError
from farm.store import devices, leases
from farm.store.database import Transaction
from farm.store.leases import Allocation, Candidate, FreeSlot, Lease
from farm.store.tasks import end_waiting

# Looking a little past the head of the queue finds a task whose model is already on the device.
_LOOK_AHEAD = 4


def dispatch(tx: Transaction) -> list[Lease]:
    by_pool: dict[int, list[FreeSlot]] = defaultdict(list)
    for free_slot in _without_twins(tx, leases.free_slots(tx)):
        by_pool[free_slot.pool_id].append(free_slot)
    if not by_pool:
        return []
    awaited = leases.with_pinned_tasks(
        tx, {each.device for free_slots in by_pool.values() for each in free_slots}
    )
    tasks = [task for free_slots in by_pool.values() for task in _candidates(tx, free_slots, awaited)]
    wide = {each.device for task in tasks if task.slots_needed > 1 for each in by_pool[task.pool_id]}
    matches = match(tasks, by_pool, leases.slot_counts(tx, wide) if wide else {})
    return leases.grant(tx, list(matches))


def _candidates(tx: Transaction, free_slots: Sequence[FreeSlot], awaited: set[str]) -> list[Candidate]:
    pool_id, run_id = free_slots[0].pool_id, free_slots[0].run_id
    try:
        return leases.candidates(
            tx, pool_id, awaited & {each.device for each in free_slots}, len(free_slots) + _LOOK_AHEAD
        )
    except DamagedRecordError as error:
        end_waiting(tx, run_id, rulings.broke("Scheduling this run", error))
        return []


def _without_twins(tx: Transaction, free_slots: Sequence[FreeSlot]) -> Sequence[FreeSlot]:
    """Hardware that two inventories describe differently still runs one task at a time."""
    twins = [(one.id, other.id) for one, other in devices.twins(tx)] if free_slots else []
    if not twins:
        return free_slots
    taken = {(slot.device, slot.name) for slot in devices.slots_of(tx, dict(twins)) if slot.attempt_id}
    kept = []
    for free_slot in sorted(free_slots, key=lambda each: (-each.priority, each.run_id)):
        if not any((twin, free_slot.slot) in taken for own, twin in twins if own == free_slot.device):
            taken.add((free_slot.device, free_slot.slot))
            kept.append(free_slot)
    return kept


def match(
    tasks: Sequence[Candidate], by_pool: Mapping[int, Sequence[FreeSlot]], slot_counts: Mapping[str, int]
) -> Iterator[Allocation]:
    """By priority, then age. A pinned task goes first, so that a paired comparison is not broken up."""

    def rank(task: Candidate) -> tuple[int, bool, int, int]:
        run = by_pool[task.pool_id][0]
        return -run.priority, task.pinned_device is None, run.run_id, task.id

    taken: set[tuple[str, str]] = set()
    for task in sorted(tasks, key=rank):
        free: dict[str, list[FreeSlot]] = defaultdict(list)
        for free_slot in by_pool[task.pool_id]:
            if (free_slot.device, free_slot.slot) not in taken and _allowed(task, free_slot):
                free[free_slot.device].append(free_slot)
        fitting = [slots for slots in free.values() if len(slots) >= task.slots_needed]
        if fitting:
            ordered = (sorted(slots, key=lambda each: _preference(task, each)) for slots in fitting)
            chosen = min(ordered, key=lambda slots: _preference(task, slots[0]))[: task.slots_needed]
            yield Allocation(task, chosen[0], tuple(sorted(each.slot for each in chosen)))
        else:
            # It holds back the slots of the server nearest to having enough, or lesser tasks would starve it.
            possible = [
                slots for name, slots in free.items() if slot_counts.get(name, 1) >= task.slots_needed
            ]
            chosen = max(possible, key=len, default=[])
        taken.update((each.device, each.slot) for each in chosen)


def _allowed(task: Candidate, free_slot: FreeSlot) -> bool:
    if task.pinned_device is None:
        return True
    slots = task.pinned_slots or ()  # too few, where an engine of a pair takes more NPUs than the last
    return free_slot.device == task.pinned_device and (
        free_slot.slot in slots or len(slots) < task.slots_needed
    )


def _preference(task: Candidate, free_slot: FreeSlot) -> tuple[bool, bool, float]:
    """Not where it has just gone wrong; then where its model is; then what has had longest to cool."""
    lacks_model = free_slot.model_hash != task.model_hashes[free_slot.inputs_index]
    return free_slot.device == task.avoid_device, lacks_model, free_slot.free_at
