"""The power of the leased NPUs, and whether other work shares the sensor."""

from collections.abc import Collection, Sequence

from farm.model.energy import PowerSample
from workers.platforms.ascend.npu_smi import Chip, parse_power, parse_processes, parse_table
from workers.platforms.ascend.readings import Leased, common_commands
from workers.platforms.power import PowerSensor
from workers.platforms.probe import Sections

_TABLE = {"table": "npu-smi info"}


def npu_sensor(leased: Leased, every: Sequence[Chip], setup: str) -> PowerSensor:
    """The chips of one card may share a figure. The table is slow, so it is read only for such a card."""
    cards = sorted({chip.address[0] for chip in leased.values()})
    others = [chip for chip in every if chip.address[0] in cards and chip not in leased.values()]

    def sample(answers: Sections, at: float) -> PowerSample:
        watts = [_watts(card, answers.get(f"card {card}", ""), leased.values(), every) for card in cards]
        is_whole = None not in watts and (not others or parse_table(answers.get("table", "")))
        values = tuple(each for each in watts if each is not None and is_whole)
        return _sharing(others, answers, at).model_copy(update={"values": values})

    return PowerSensor("npu-smi", common_commands(leased) | (_TABLE if others else {}), sample, setup)


def neighbours_sensor(leased: Leased, every: Sequence[Chip], setup: str) -> PowerSensor | None:
    """A meter sees the whole server."""
    others = [chip for chip in every if chip not in leased.values()]
    sensor = PowerSensor("meter", _TABLE, lambda answers, at: _sharing(others, answers, at), setup)
    return sensor if others else None


def _watts(card: int, page: str, leased: Collection[Chip], every: Sequence[Chip]) -> float | None:
    chips, of_card = parse_power(page)
    if all(chip.address[1] in chips for chip in every if chip.address[0] == card):
        return sum(chips[chip.address[1]] for chip in leased if chip.address[0] == card)
    return of_card or sum(chips.values()) or None


def _sharing(others: Sequence[Chip], answers: Sections, at: float) -> PowerSample:
    busy = {process.address for process in parse_processes(answers.get("table", ""))}
    names = ", ".join(f"npu{chip.logical_id}" for chip in others if chip.address in busy)
    return PowerSample(at=at, obstacle="shared" if names else None, detail=names and f"on {names}")
