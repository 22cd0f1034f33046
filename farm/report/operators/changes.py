"""What has changed in an operator matrix since earlier results."""

from collections import Counter
from collections.abc import Mapping

from farm.report.operators.view import OperatorCell, OperatorChange, Place

# Bad news comes first.
_ORDER = (
    *("newly wrong", "newly crashed", "more failures", "newly unsupported", "newly inconclusive"),
    *("fewer cases", "fewer failures", "fixed", "newly supported", "newly passed", "new", "not tested"),
)


def changes_between(
    old: Mapping[Place, OperatorCell], new: Mapping[Place, OperatorCell]
) -> tuple[OperatorChange, ...]:
    changes = []
    for place in {**new, **old}:
        before, after = old.get(place, OperatorCell()), new.get(place, OperatorCell())
        if direction := _direction(Counter(before.counts), Counter(after.counts)):
            changes.append(OperatorChange(place, direction, before, after))
    return tuple(sorted(changes, key=lambda each: _ORDER.index(each.direction)))


def _direction(was: Counter[str], now: Counter[str]) -> str | None:
    """Builds add cases, and random inputs make other cases inconclusive each time. Neither is a change."""
    if not (was and now):
        return "not tested" if was else "new"
    for status in ("wrong", "crashed"):
        if now[status] and not was[status]:
            return f"newly {status}"
    failed, fails = (each["wrong"] + each["crashed"] for each in (was, now))
    if fails > failed:
        return "more failures"
    more_unsupported = now["unsupported"] - was["unsupported"]
    more_supported = now.total() - was.total() - more_unsupported
    if more_supported < 0 < more_unsupported:
        return "newly unsupported"
    if fails < failed:
        # A failure that is gone is fixed only if a pass has taken its place.
        if now["passed"] - was["passed"] >= failed - fails:
            return "fewer failures" if fails else "fixed"
        return "newly inconclusive" if now["inconclusive"] > was["inconclusive"] else "fewer cases"
    if more_unsupported < 0 < more_supported:
        return "newly supported"
    if was["passed"] and not now["passed"] and now["inconclusive"]:
        return "newly inconclusive"
    return "newly passed" if now["passed"] and not was["passed"] else None
