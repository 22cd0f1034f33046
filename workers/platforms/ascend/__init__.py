"""A Huawei Ascend server, each of whose NPUs is a slot."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from farm.model.device import Device, DeviceFacts
from farm.model.errors import DeviceBusyError, DeviceError, FarmError, UserError
from farm.model.heat import Reading, RestLimits
from workers.platforms.ascend import cann, power
from workers.platforms.ascend.npu_smi import Chip, parse_map, parse_table, parse_version
from workers.platforms.ascend.readings import SAMPLE_TABLE, Leased, common_commands, make_reading
from workers.platforms.identity import computer_commands, computer_facts
from workers.platforms.linux import Linux
from workers.platforms.power import PowerSensor
from workers.platforms.probe import Sections, first_match, probe
from workers.platforms.sampler import sampler_script, sampling
from workers.platforms.sysfs import BOOT_ID
from workers.transports.protocol import Transport

_DRIVER = "/usr/local/Ascend/driver"
_FIND_NPU_SMI = f"""export PATH="$PATH:/usr/local/bin:/usr/local/sbin"
export LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{_DRIVER}/lib64/common:{_DRIVER}/lib64/driver"
"""
_TABLE = {"table": "npu-smi info 2>&1"}
_HELD_BY_ANOTHER = "because the device is used"


@dataclass(frozen=True)
class _Server:
    """What stays the same until the next boot."""

    boot_id: str
    chips: dict[str, Chip]
    exports: str
    toolkit: str | None
    every_chip: tuple[Chip, ...]
    """With those that the inventory leaves out."""


class Ascend:
    # Huawei publishes no limit. Idle chips read 30 to 62 °C, and small fanless boards up to 80.
    rest_limits = RestLimits(cool={"chip": 65}, hot={"chip": 85})

    def __init__(self, device: Device, transport: Transport) -> None:
        self._device = device
        self._transport = transport
        self._host = Linux(device, transport)
        self._server: _Server | None = None

    def identify(self) -> DeviceFacts:
        server = self._discover()
        own = {
            "driver": f"cat {_DRIVER}/version.info",
            "simulated": '[ -e "$HOME/.farm-simulated" ] && echo yes',
        }
        answers = self._ask(computer_commands(self._device) | own | _TABLE)
        driver = first_match(r"^Version=(.*)", answers["driver"]) or parse_version(answers["table"])
        versions = [driver, server.toolkit and f"CANN {server.toolkit}"]
        name = "+".join(sorted({chip.name for chip in server.chips.values()}))
        return computer_facts(self._device, answers).model_copy(
            update={
                "model": name,
                "soc": name,
                "driver": ", ".join(filter(None, versions)) or None,
                "slots": tuple(server.chips),
                "simulated": self._device.simulated or answers["simulated"] == "yes",
            }
        )

    def boot_id(self) -> str | None:
        return self._host.boot_id()

    def read(self, slots: Sequence[str]) -> Reading:
        server = self._server or self._discover()
        answers = self._ask_about(_leased(server, slots))
        if answers["boot"] != server.boot_id:
            server = self._discover()
            answers = self._ask_about(_leased(server, slots))
        # Without the table nobody can tell whether an NPU is free.
        if not parse_table(answers["table"]):
            raise _npu_smi_error("npu-smi info", answers["table"])
        return make_reading(_leased(server, slots), answers, time.time())

    def watch(
        self, slots: Sequence[str], pid_file: str, record: Callable[[Reading], None]
    ) -> AbstractContextManager[None]:
        leased = _leased(self._server or self._discover(), slots)
        script = sampler_script(pid_file, common_commands(leased), {}, _FIND_NPU_SMI, SAMPLE_TABLE)
        return sampling(self._transport, script, lambda sample, at: make_reading(leased, sample, at), record)

    def power_sensor(self, slots: Sequence[str]) -> PowerSensor | None:
        server = self._server or self._discover()
        return power.npu_sensor(_leased(server, slots), server.every_chip, _FIND_NPU_SMI)

    def beside_a_meter(self, slots: Sequence[str]) -> PowerSensor | None:
        server = self._server or self._discover()
        return power.neighbours_sensor(_leased(server, slots), server.every_chip, _FIND_NPU_SMI)

    def preamble(self, slots: Sequence[str]) -> str:
        server = self._server or self._discover()
        # CANN wants the ids in ascending order.
        visible = sorted({chip.logical_id for chip in _leased(server, slots).values()})
        return f"{server.exports}export ASCEND_RT_VISIBLE_DEVICES={','.join(map(str, visible))}\n"

    def prepare(self) -> None:
        """Other slots are in use meanwhile, so nothing about the server is changed."""

    def restore(self) -> None:
        """`prepare` changes nothing."""

    def system_log(self, since: float) -> bytes:
        return self._host.system_log(since)

    def recover(self, *, reboot: bool) -> None:
        """Connects again and looks for the NPUs anew. A reboot would end the work on every other NPU."""
        self._discover()

    def _ask(self, commands: Sections) -> Sections:
        return probe(self._transport, commands, setup=_FIND_NPU_SMI)

    def _ask_about(self, leased: Leased) -> Sections:
        return self._ask({"boot": BOOT_ID} | _TABLE | common_commands(leased))

    def _discover(self) -> _Server:
        # CANN's environment is captured before the search paths are widened for npu-smi.
        npus = {"map": f"{_FIND_NPU_SMI}npu-smi info -m 2>&1", "npu-smi": "command -v npu-smi"}
        answers = probe(self._transport, {"boot": BOOT_ID} | cann.cann_commands(self._device) | npus)
        if not answers["npu-smi"]:
            raise UserError(
                "npu-smi is not on the server's PATH, nor in /usr/local/bin or /usr/local/sbin. "
                "Install the Ascend driver, or set 'platform: linux' in the inventory."
            )
        chips = parse_map(answers["map"])
        if not chips:
            raise _npu_smi_error("npu-smi info -m", answers["map"])
        self._server = _Server(
            answers["boot"],
            _slots(chips, self._device.npus),
            cann.exports(self._device, answers),
            cann.toolkit_version(answers["toolkit"]),
            chips,
        )
        return self._server


def _slots(chips: Sequence[Chip], listed: Sequence[int]) -> dict[str, Chip]:
    present = [chip.logical_id for chip in chips]
    if missing := [npu for npu in listed if npu not in present]:
        raise UserError(
            f"the inventory's 'npus' lists {missing}, but the server has only {present}. "
            "Use the 'Chip Logic ID' column of `npu-smi info -m`, or 'NPU ID' where it has none."
        )
    return {f"npu{chip.logical_id}": chip for chip in chips if not listed or chip.logical_id in listed}


def _leased(server: _Server, slots: Sequence[str]) -> Leased:
    if missing := [slot for slot in slots if slot not in server.chips]:
        raise DeviceError(f"the server has no {', '.join(missing)}, only {', '.join(server.chips)}.")
    return {slot: server.chips[slot] for slot in slots}


def _npu_smi_error(command: str, output: str) -> FarmError:
    said = " ".join(output.split())[:300] or "nothing"
    if _HELD_BY_ANOTHER in output:
        return DeviceBusyError(f"the NPUs are held, usually by another container. npu-smi said: {said}")
    return DeviceError(
        f"`{command}` lists no NPU. Check the driver, and that the user is in the group HwHiAiUser. "
        f"It said: {said}"
    )
