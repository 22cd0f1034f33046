"""Parsers of what `npu-smi info` prints. Each family of chips has its own columns, so headings name them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workers.platforms.probe import decimal, first_match, integer, within

Address = tuple[int, int]
"""A card's id, and a chip's id on that card. npu-smi knows a chip by these, CANN by its logical id."""

_ID = r"([0-9]{1,9})"
# One blank may part two headings, or the words of one: `NPU Util(%) Memory-Usage(MB)`, `NPU ID`.
_BETWEEN_HEADINGS = re.compile(r"\s{2,}|\t|(?<=\))\s|(?<=^NPU) (?=Name|Chip)")
_CARD = ("npu", "npuid")
_CHIP = ("chip", "chipid")
_LOAD = ("aicore", "npuutil", "aicoreusagerate", "npuutilization", "utilization")
_TEMPERATURE = ("temp", "temperature", "nputemperature")
_POWER = ("npurealtimepower", "powerdissipation")
# For rows that come under no header that can be read.
_USUAL_HEADER = [[["npu", "name"], ["health"], ["power", "temp"]], [["chip"], ["busid"], ["aicore"]]]

_Record = dict[str, str]


@dataclass(frozen=True)
class Chip:
    logical_id: int
    address: Address
    name: str


@dataclass(frozen=True)
class Row:
    health: str
    celsius: float | None
    load: float | None


@dataclass(frozen=True)
class Process:
    address: Address
    pid: int
    name: str
    megabytes: int | None = None
    container_pid: int | None = None
    """Its pid inside a container, where `pid` is the host's."""


@dataclass(frozen=True)
class Common:
    celsius: float | None = None
    load: float | None = None
    rated_mhz: float | None = None
    current_mhz: float | None = None


def parse_map(text: str) -> tuple[Chip, ...]:
    """From `npu-smi info -m`, in the order of the logical ids."""
    chips = []
    headings: list[str] = []
    for line in text.split("\n"):
        if "NPU ID" in line:
            headings = _headings(line)
            continue
        words = re.sub(r"(?<=Ascend) +", "", line).split()
        record = dict(zip(headings, words, strict=False))
        # A 950 has no logical ids apart from its cards'. A management chip has `-` for one.
        address, logical_id = _address(record), _number(_first(record, ("chiplogicid", *_CARD)))
        name = record.get("chipname") or "".join(words[-1:])
        if address and logical_id is not None and name and name.lower() != "mcu":
            chips.append(Chip(logical_id, address, "Ascend" + name.removeprefix("Ascend")))
    return tuple(sorted(chips, key=lambda chip: chip.logical_id))


def parse_table(text: str) -> dict[Address, Row]:
    """From `npu-smi info`."""
    return {
        address: Row(record["health"], _celsius(_first(record, _TEMPERATURE)), _load(_first(record, _LOAD)))
        for record in _records(text)
        if (address := _address(record)) and record.get("health", "").isalpha()
    }


def parse_processes(text: str) -> tuple[Process, ...]:
    return tuple(
        Process(
            address,
            pid,
            record.get("processname", ""),
            _number(record.get("processmemory")),
            _number(record.get("processidincontainer")),
        )
        for record in _records(text)
        if (address := _address(record)) and (pid := _number(record.get("processid"))) is not None
    )


def parse_version(text: str) -> str | None:
    return first_match(r"^\|.*Version: *([^\s|]+)", text)


def parse_common(text: str) -> dict[int, Common]:
    """From `npu-smi info -t common -i CARD`, by chip id."""
    found = {
        chip: Common(
            celsius=_celsius(_first(values, _TEMPERATURE)),
            load=_load(_first(values, _LOAD)),
            rated_mhz=within(decimal(values.get("aicorefreq")), 1, 10_000),
            current_mhz=within(decimal(values.get("aicorecurfreq")), 1, 10_000),
        )
        for chip, values in _blocks(text)[0].items()
    }
    return {chip: common for chip, common in found.items() if common != Common()}


def parse_power(text: str) -> tuple[dict[int, float], float | None]:
    """From the same page: the watts of each chip that has a figure of its own, and those of the card."""

    def watts(block: _Record) -> float | None:
        return within(decimal(_first(block, _POWER)), 0.1, 10_000)

    chips, mcu = _blocks(text)
    return {chip: own for chip, block in chips.items() if (own := watts(block))}, watts(mcu)


def _blocks(text: str) -> tuple[dict[int, _Record], _Record]:
    """Those of the chips, and that of the management chip, which has no id and some of the same keys."""
    blocks: dict[int, _Record] = {}
    unnumbered: _Record = {}
    mcu: _Record = {}
    block = unnumbered
    for line in text.split("\n"):
        heading, _, value = (part.strip() for part in line.partition(":"))
        key = _key(heading)
        if key == "chipid" and re.fullmatch(_ID, value):
            block = blocks.setdefault(int(value), {})
        elif key == "chipname" and value.lower() == "mcu":
            block = mcu
        else:
            block.setdefault(key, value)
    # A card with one chip need not number it.
    return blocks or {0: unnumbered}, mcu


def _records(text: str) -> Iterator[_Record]:
    """The entries of each table, by heading. An entry has as many lines as its table's header."""
    header = _USUAL_HEADER
    entry: list[list[str]] = []
    in_header = False
    for line in map(str.strip, text.split("\n")):
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if not line.startswith("|") or len(cells) < 2:
            if line.startswith("+"):
                in_header, entry = False, []
        elif _headings(cells[0])[:1] in ([name] for name in _CARD):
            header, entry, in_header = [list(map(_headings, cells))], [], True
        elif in_header and not cells[0][:1].isdigit():
            header.append(list(map(_headings, cells)))
        else:
            in_header, entry = False, [*entry, cells]
            if len(entry) == len(header):
                yield {
                    heading: value
                    for headings, values in zip(header, entry, strict=True)
                    for names, cell in zip(headings, values, strict=False)
                    for heading, value in zip(names, _values(cell, names), strict=False)
                }
                entry = []


def _headings(cell: str) -> list[str]:
    return [_key(heading) for heading in _BETWEEN_HEADINGS.split(cell.strip()) if heading]


def _key(heading: str) -> str:
    """`npuutil` for `NPU Util(%)`."""
    return re.sub(r"\(.*|[^a-z(]", "", heading.lower())


def _values(cell: str, headings: Sequence[str]) -> list[str]:
    """`40210 / 65536` is one value. A process's name, which has a cell to itself, may hold blanks."""
    return [cell] if "processname" in headings else re.sub(r"\s*/\s*", "/", cell).split()


def _first(record: _Record, headings: Sequence[str]) -> str | None:
    return next((record[heading] for heading in headings if heading in record), None)


def _address(record: _Record) -> Address | None:
    card, chip = _number(_first(record, _CARD)), _number(_first(record, _CHIP) or "0")
    return None if card is None or chip is None else (card, chip)


def _number(text: str | None) -> int | None:
    return integer(text) if text and re.fullmatch(_ID, text) else None


def _celsius(text: str | None) -> float | None:
    return within(decimal(text), 1, 150)


def _load(percent: str | None) -> float | None:
    value = within(decimal(percent), 0, 100)
    return None if value is None else value / 100
