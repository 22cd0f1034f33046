"""Makes the leased NPUs' readings from npu-smi's answers."""

from collections.abc import Collection, Mapping

from farm.model.heat import Clock, Reading
from workers.platforms.ascend.npu_smi import Chip, Common, parse_common, parse_processes, parse_table
from workers.platforms.memory import engine_pids, peak_bytes
from workers.platforms.probe import Sections, section
from workers.platforms.sampler import SLOW_EVERY

Leased = Mapping[str, Chip]
"""By slot."""

# Boards that work well often sit at `Warning` or `Alarm`.
_UNFIT = {"critical", "unknown"}

# The table is slow, so it is read in each of a step's first samples and then seldom.
SAMPLE_TABLE = f"""if [ -n "$tree" ] && {{ [ $age -le {SLOW_EVERY} ] || [ $turn = 0 ]; }}; then
{section("sampled table", "npu-smi info")}fi"""


def common_commands(leased: Leased) -> dict[str, str]:
    cards = sorted({chip.address[0] for chip in leased.values()})
    return {f"card {card}": f"npu-smi info -t common -i {card}" for card in cards}


def make_reading(leased: Leased, answers: Sections, at: float) -> Reading:
    """Only the table from before a run tells of strangers and faults."""
    table, sampled = answers.get("table", ""), answers.get("sampled table", "")
    rows, processes = parse_table(table), parse_processes(table)
    clocks, temperatures, faults = [], {}, []
    for slot, chip in leased.items():
        card, chip_id = chip.address
        row = rows.get(chip.address)
        common = parse_common(answers.get(f"card {card}", "")).get(chip_id)
        if common is None:
            shown = row or parse_table(sampled).get(chip.address)
            common = Common(shown.celsius, shown.load) if shown else Common()
        clocks.append(
            Clock(
                name=slot,
                processor="npu",
                top_mhz=common.rated_mhz,
                current_mhz=common.current_mhz,
                load=common.load,
            )
        )
        if common.celsius:
            temperatures[slot] = common.celsius
        if row and row.health.lower() in _UNFIT:
            faults.append(f"{slot} reports its health as {row.health}")
        elif rows and not row:
            faults.append(f"{slot} is missing from npu-smi's table")
    return Reading(
        at=at,
        chip_c=max(temperatures.values(), default=None),
        npus={slot: (value, at) for slot, value in temperatures.items()},
        clocks=tuple(clocks),
        engine_peak_bytes=peak_bytes(answers),
        covers_tree=True,
        engine_device_bytes=_held_bytes(leased, sampled, engine_pids(answers)),
        strangers=tuple(
            f"{process.name or 'a process'} (pid {process.pid}) on {slot}"
            for slot, chip in leased.items()
            for process in processes
            if process.address == chip.address
        ),
        fault="; ".join(faults) or None,
    )


def _held_bytes(leased: Leased, table: str, pids: Collection[int]) -> int | None:
    addresses = {chip.address for chip in leased.values()}
    own = (
        process.megabytes or 0
        for process in parse_processes(table)
        if process.address in addresses and not {process.pid, process.container_pid}.isdisjoint(pids)
    )
    return sum(own) * 2**20 or None
