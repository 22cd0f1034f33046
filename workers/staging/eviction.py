"""Making room on a device, at the cost of the artifacts that were used longest ago."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from farm.model.errors import DeviceBusyError, DeviceError, UserError
from farm.model.values import format_size
from workers.slot_lock import EMPTY_IDLE_WORK
from workers.staging.shell import Shell

_SPARE_BYTES = 1 << 30
_SPARE_SHARE = 0.05

# An attempt stages while it holds its slot, so it uses only what was asked for since it took the lock.
_IN_USE = """
in_use() {
    for holder in locks/*/holder; do
        read -r _ _ id pid 2>/dev/null <"$holder" && [ -f "${holder%holder}$id.steps" ] || continue
        [ -d "/proc/$pid" ] || kill -0 "$pid" 2>/dev/null || continue
        [ "$holder" -nt "$1/used" ] || return 0
    done
    return 1
}
"""

# Copies that other hosts gave up an hour ago.
_SWEEP = """
for draft in incoming/*; do
    [ -d "$draft" ] && [ -z "$(find "$draft" -mmin -60)" ] && rm -rf "$draft"
done
"""

_OLDEST_FIRST = f"""{_IN_USE}
for home in artifacts/*; do
    [ -d "$home" ] && [ ! -f "$home/used" ] && touch -t 200001010000 "$home/used"
done
ls -1tr artifacts/*/used | while read -r used; do
    if in_use "${{used%/used}}"; then state=busy; else state=idle; fi
    echo $state $(du -sk "${{used%/used}}")
done
"""


@dataclass(frozen=True)
class _StagedArtifact:
    key: str
    size: int
    in_use: bool


def make_room(shell: Shell, needed: int, *, keep: Collection[str], names: str) -> None:
    """Evicts nothing unless that lets `needed` bytes fit. Leaves some space spare where it can."""
    _, disk = shell.run(_SWEEP, "df -Pk .")
    total, free = _read_df(disk)
    wanted = needed + int(min(_SPARE_BYTES, total * _SPARE_SHARE))
    if free < wanted:
        total, free = _read_df(shell.run(EMPTY_IDLE_WORK, "df -Pk .")[1])
    if free >= wanted:
        return
    tenants = [each for each in _read_tenants(shell.run(_OLDEST_FIRST)[0]) if each.key not in keep]
    idle = [each for each in tenants if not each.in_use]
    ours = sum(each.size for each in tenants)
    shortage = f"{names} needs {format_size(needed)} in {shell.folder}, where {format_size(free)} is free"
    if free + ours < needed:
        raise UserError(
            f"{shortage}, and farm's older files hold only {format_size(ours)}. "
            "Free some space on the device, or set 'folder' in the inventory."
        )
    if free + sum(each.size for each in idle) < needed:
        raise DeviceBusyError(f"{shortage}. Another slot is using the files that could make room")
    lines = [_IN_USE]
    for tenant in idle:
        if free < wanted:
            lines.append(f"in_use artifacts/{tenant.key} || rm -rf artifacts/{tenant.key}")
            free += tenant.size
    shell.run("\n".join(lines))


def _read_df(lines: Sequence[str]) -> tuple[int, int]:
    """Total and free bytes. They are found from the percentage, since names may hold blanks."""
    fields = lines[-1].split() if lines else []
    for index, field in enumerate(fields):
        if index >= 3 and field.endswith("%") and all(each.isdigit() for each in fields[index - 3 : index]):
            return int(fields[index - 3]) * 1024, int(fields[index - 1]) * 1024
    raise DeviceError(f"cannot tell the free space: df printed {' '.join(fields)!r}")


def _read_tenants(lines: Sequence[str]) -> list[_StagedArtifact]:
    tenants = []
    for line in lines:
        match line.replace("artifacts/", "", 1).split():
            case [state, kilobytes, key] if kilobytes.isdigit() and key.isalnum():
                tenants.append(_StagedArtifact(key, int(kilobytes) * 1024, state == "busy"))
    return tenants
