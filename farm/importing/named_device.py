"""The facts of the device that an imported log is said to come from."""

from collections.abc import Callable
from pathlib import Path

from farm.config.inventory import load_inventory
from farm.kinds.benchmark.bandwidth import is_npu, known_bandwidth
from farm.model.device import DeviceFacts
from farm.store import devices
from farm.store.database import Database


def facts_of(
    database: Database, inventory: Path, *, device: str | None, soc: str | None, warn: Callable[[str], None]
) -> DeviceFacts | None:
    facts = _known(database, inventory, device) if device else None
    if soc:
        facts = (facts or _by_soc(soc)).model_copy(update={"soc": soc})
    if facts and (facts.memory_bandwidth or known_bandwidth(facts.soc or "")):
        return facts
    if soc:
        warn(
            f"the memory speed of '{soc}' is not known, so decode speeds meet no ceiling. "
            "Name a --device whose inventory entry has `memory_bandwidth`."
        )
    elif device:
        warn(f"the memory speed of '{device}' is not known, so decode speeds meet no ceiling. Add --soc.")
    return facts


def _by_soc(soc: str) -> DeviceFacts:
    if is_npu(soc):
        return DeviceFacts(platform="ascend")
    if known_bandwidth(soc):
        return DeviceFacts(platform="android", system="android")
    return DeviceFacts(platform="unknown")


def _known(database: Database, inventory: Path, name: str) -> DeviceFacts | None:
    with database.read() as tx:
        record = devices.listed(tx, str(inventory.resolve())).get(name) or devices.listed(tx).get(name)
    listed = load_inventory(inventory) if inventory.exists() else {}
    entry = listed.get(name) or (record.entry if record else None)
    if entry is None:
        return None
    probed = (record and record.facts) or DeviceFacts(platform=entry.platform_name)
    simulated = probed.simulated or entry.simulated
    return probed.model_copy(update={"memory_bandwidth": entry.memory_bandwidth, "simulated": simulated})
