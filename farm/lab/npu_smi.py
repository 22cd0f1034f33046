"""The pages that npu-smi prints for a server of 910B3, 950PR or 310P3 cards."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from farm.lab.power import Supply
from farm.lab.thermal import Physics, Thermal

DRIVER = "24.1.rc2"
RATED_MHZ = 1800
IDLE_MHZ = 800
HBM_MB = 65536
IDLE_HBM_MB = 3380
PROCESS_MB = 1024
IDLE_WATTS, LOAD_WATTS = 92.4, 156.6
WIDTHS = (27, 15, 52)
_POWER = "NPU Real-time Power(W)"
NPU_PHYSICS = Physics(ambient=38, chip_rise=18, deepest_cap=0.6)


@dataclass(frozen=True)
class User:
    name: str
    megabytes: int = PROCESS_MB


@dataclass
class Npu:
    logical_id: int
    thermal: Thermal = field(default_factory=lambda: Thermal(NPU_PHYSICS))
    supply: Supply = field(default_factory=lambda: Supply(IDLE_WATTS))
    working: dict[int, User] = field(default_factory=dict)  # by pid
    strangers: dict[int, User] = field(default_factory=dict)
    health: str = "OK"
    name: str = "910B3"

    @property
    def is_950(self) -> bool:
        return self.name.startswith("950")

    @property
    def is_duo(self) -> bool:
        """Two chips share a card, and only the card's power is known."""
        return self.name.startswith("310P")

    @property
    def chip(self) -> int:
        return self.logical_id % 2 if self.is_duo else 0

    @property
    def card(self) -> int:
        return self.logical_id if self.is_950 else 3 + 2 * (self.logical_id - self.chip)

    @property
    def bus(self) -> str:
        return f"0000:{0x81 + self.logical_id:02X}:00.0"

    @property
    def processes(self) -> dict[int, User]:
        return self.strangers | self.working

    @property
    def usage(self) -> int:
        return 87 if self.processes else 0

    @property
    def megahertz(self) -> int:
        return round(RATED_MHZ * self.thermal.cap) if self.processes else IDLE_MHZ

    @property
    def watts(self) -> float:
        return round(self.supply.sensed_watts, 1)

    @property
    def hbm_mb(self) -> int:
        return IDLE_HBM_MB + sum(user.megabytes for user in self.processes.values())


def pages(npus: list[Npu]) -> dict[str, str]:
    """By the file names that scripts/npu-smi looks for."""
    on_card = {npu.card: [each for each in npus if each.card == npu.card] for npu in npus}
    cards = {card: {"NPU ID": card, "Chip Count": len(chips)} for card, chips in on_card.items()}
    table, ids = (_table_950, _map_950) if any(npu.is_950 for npu in npus) else (_table, _map)
    listed = _blocks({"Total Count": len(cards)}, *cards.values())
    found = {"table": table(npus), "list": listed, "map": ids(npus)}
    for npu in npus:
        card, chips = cards[npu.card], on_card[npu.card]
        mcu: dict[str, object] = {"Chip Name": "mcu", "Temperature(C)": 33}
        mcu |= {_POWER: round(sum(each.watts for each in chips), 1)} if npu.is_duo else {}
        health = {"Health Status": npu.health, "Error Code": "NA", "Error Information": "NA"}
        identity = {"NPU ID": npu.card, "Chip ID": npu.chip, "Chip Type": "Ascend", "Chip Name": npu.name}
        found |= {
            f"common-{npu.card}": _blocks(card, *map(_common, chips), mcu),
            f"common-{npu.card}-{npu.chip}": _blocks(_common(npu)),
            f"health-{npu.card}": _blocks(card, *({"Health": c.health, "Chip ID": c.chip} for c in chips)),
            f"health-{npu.card}-{npu.chip}": _blocks(health),
            f"board-{npu.card}": _blocks(_board(npu)),
            f"board-{npu.card}-{npu.chip}": _blocks(identity | {"Chip Version": "V1"}),
        }
    return found


def _common(npu: Npu) -> Mapping[str, object]:
    return {
        "Chip ID": npu.chip,
        "Memory Usage Rate(%)": 0,
        "HBM Usage Rate(%)": 100 * npu.hbm_mb // HBM_MB,
        "Aicore Usage Rate(%)": npu.usage,
        "Aicore Freq(MHZ)": RATED_MHZ,
        "Aicore curFreq(MHZ)": npu.megahertz,
        "Aicore Count": 20,
        "Temperature(C)": round(npu.thermal.chip),
        **({} if npu.is_duo else {_POWER: npu.watts}),
    }


def _board(npu: Npu) -> Mapping[str, object]:
    return {
        "NPU ID": npu.card,
        "Product Name": "Lab Atlas",
        "Manufacturer": "Huawei",
        "Serial Number": f"LAB{npu.card:09}",
        "Software Version": DRIVER,
        "Firmware Version": "7.3.0.1.231",
        "Compatibility": "NOT SUPPORT",
        "PCIe Bus Info": npu.bus,
        "Chip Count": 1,
    }


def _blocks(*blocks: Mapping[str, object]) -> str:
    return "\n\n".join("\n".join(f"\t{key:30} : {value}" for key, value in block.items()) for block in blocks)


def _map(npus: list[Npu]) -> str:
    rows: list[tuple[object, ...]] = [("NPU ID", "Chip ID", "Chip Logic ID", "Chip Name")]
    for npu in npus:
        rows.append((npu.card, npu.chip, npu.logical_id, f"Ascend {npu.name}"))
        if npu.chip or not npu.is_duo:
            rows.append((npu.card, npu.chip + 1, "-", "Mcu"))
    return _columns(rows)


def _map_950(npus: list[Npu]) -> str:
    """It has no logical ids, and neither the slot nor the physical id stands in for one."""
    rows = [(npu.card, 7 - npu.card, 0, 4 + npu.card, f"Ascend{npu.name}") for npu in npus]
    return _columns([("NPU ID", "Slot ID", "Chip ID", "Chip Phy-ID", "Chip Name"), *rows])


def _columns(rows: list[tuple[object, ...]]) -> str:
    return "\n".join("\t" + "".join(f"{cell!s:31}" for cell in row).rstrip() for row in rows)


def _table(npus: list[Npu]) -> str:
    chips = [
        [
            _row(f"{npu.card:<6}{npu.name}", npu.health, _upper_figures(npu)),
            _row(npu.chip, npu.bus, _lower_figures(npu)),
        ]
        for npu in npus
    ]
    header = [
        _row("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)"),
        _row("Chip", "Bus-Id", "AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)"),
    ]
    return _page([header, *chips], "NPU     Chip", {f"{npu.card:<8}{npu.chip}": npu for npu in npus})


def _table_950(npus: list[Npu]) -> str:
    chips = [
        [
            _row(f"{npu.card:<7}| Ascend{npu.name}", npu.health, _upper_figures(npu)),
            _row(f"{'':7}|", npu.bus, _lower_figures(npu)),
        ]
        for npu in npus
    ]
    header = [
        _row("NPU ID | Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)"),
        _row(f"{'':7}|", "Bus-Id", "NPU Util(%) Memory-Usage(MB)  HBM-Usage(MB)"),
    ]
    return _page([header, *chips], "NPU ID", {str(npu.card): npu for npu in npus})


def _upper_figures(npu: Npu) -> str:
    return f"{'NA' if npu.is_duo else npu.watts:<12}{round(npu.thermal.chip):<18}0    / 0"


def _lower_figures(npu: Npu) -> str:
    return f"{npu.usage:<12}0    / 0          {npu.hbm_mb:<5}/ {HBM_MB}"


def _page(entries: list[list[str]], heading: str, npus: dict[str, Npu]) -> str:
    """`heading` and the keys of `npus` make the first column of the process table."""
    lines = ["+" + "-" * 96 + "+", _banner(f"npu-smi {DRIVER:25}Version: {DRIVER}"), _rule("-")]
    for entry in entries:
        lines += [*entry, _rule("=")]
    lines += [_rule("-"), _row(heading, "Process id", f"{'Process name':25}| Process memory(MB)"), _rule("=")]
    for place, npu in npus.items():
        rows = [_row(place, pid, f"{user.name:25}| {user.megabytes}") for pid, user in npu.processes.items()]
        lines += [*(rows or [_banner(f"No running processes found in NPU {npu.card}")]), _rule("=")]
    return "\n".join(lines)


def _row(*cells: object) -> str:
    return "|" + "|".join(f" {cell}".ljust(width) for cell, width in zip(cells, WIDTHS, strict=True)) + "|"


def _rule(mark: str) -> str:
    return "+" + "+".join(mark * width for width in WIDTHS) + "+"


def _banner(text: str) -> str:
    return f"| {text:95}|"
