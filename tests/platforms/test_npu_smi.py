import pytest

from workers.platforms.ascend.npu_smi import (
    Chip,
    Common,
    Process,
    Row,
    parse_common,
    parse_map,
    parse_processes,
    parse_table,
)
from workers.platforms.ascend.readings import make_reading

A2 = "| 6  910B4 | OK | 88.2  44  0 / 0 |\n| 0 | 0000:C1:00.0 | 12  0 / 0  30100/ 32768 |\n"
A3 = "| 2  Ascend910 | Warning | -  41  0 / 0 |\n| 1  5 | 0000:91:00.0 | 0  0 / 0  3001 / 65536 |\n"
P310 = "| 2944  310P3 | Critical | NA  60  0 / 0 |\n| 1  3 | 0000:01:00.0 | 50  1500 / 43693 |\n"
B310 = "| 0  310B1 | Alarm | 0.0  66  15 / 15 |\n| 0  0 | NA | 0  NA / 11577 |\n"
PROCESSES = """| NPU  Chip | Process id | Process name | Process memory(MB) |
| 6  0 | 700 | train | 900 |
| 2  1 | 800 |       | 900 | 12 |
| No running processes found in NPU 0 |"""
COMMON = """\tNPU ID : 6
\tChip ID : 0
\tAicore Usage Rate(%) : 90
\tAicore Freq(MHZ) : 1650
\tAicore curFreq(MHZ) : 1200
\tTemperature(C) : 77

\tChip Name : MCU
\tTemperature(C) : 30"""


@pytest.mark.parametrize(
    ("table", "address", "row"),
    [
        (A2, (6, 0), Row("OK", 44, 0.12)),
        (A3, (2, 1), Row("Warning", 41, 0)),
        (P310, (2944, 1), Row("Critical", 60, 0.5)),
        (B310, (0, 0), Row("Alarm", 66, 0)),
    ],
)
def test_each_familys_table_is_read(table, address, row):
    assert parse_table(table + PROCESSES) == {address: row}


def test_the_map_skips_management_chips_and_physical_ids():
    text = (
        "\tNPU ID  Chip ID  Chip Logic ID\n\t2  1  1  5  Ascend910\n\t-1  2  -  Mcu\n\t6  0  0  Ascend 910B4"
    )
    assert parse_map(text) == (Chip(0, (6, 0), "Ascend910B4"), Chip(1, (2, 1), "Ascend910"))


def test_the_management_chips_temperature_is_not_the_npus():
    assert parse_common(COMMON) == {0: Common(77, 0.9, 1650, 1200)}
    assert parse_common(COMMON.replace("Temperature(C) : 77", ""))[0].celsius is None


def test_strangers_and_faults_are_those_of_the_leased_slots():
    answers = {"table": A2 + A3 + P310 + B310 + PROCESSES}

    def read(address):
        reading = make_reading({"npu1": Chip(1, address, "Ascend")}, answers, 0)
        return reading.strangers, reading.fault

    assert read((0, 0)) == ((), None)
    assert read((2, 1)) == (("a process (pid 800) on npu1",), None)
    assert read((2944, 1)) == ((), "npu1 reports its health as Critical")
    assert read((9, 0)) == ((), "npu1 is missing from npu-smi's table")


TABLE_950 = """\
+-------------------------------------------------------------------------------------------------+
| npu-smi 25.7.rc1                                 Version: 25.7.rc1                              |
+--------+------------------+---------------+-----------------------------------------------------+
| NPU ID | Name             | Health        | Power(W)    Temp(C)           Hugepages-Usage(page) |
|        |                  | Bus-Id        | NPU Util(%) Memory-Usage(MB)  HBM-Usage(MB)         |
+========+==================+===============+=====================================================+
| 0      | Ascend950PR      | OK            | 231.4       58                0     / 0             |
|        |                  | 0000:3A:00.0  | 83          0    / 0          40210 / 114688        |
+========+==================+===============+=====================================================+
+---------------------------+---------------+-----------------------------------------------------+
| NPU ID                    | Process id    | Process name             | Process memory(MB)       |
+===========================+===============+=====================================================+
| 0                         | 40417         | llama-bench              | 35002                    |
+===========================+===============+=====================================================+
"""
HEADED = {
    "910A": """| NPU   Name | Health | Power(W)   Temp(C) |
| Chip | Bus-Id | AICore(%)  Memory-Usage(MB)  HBM-Usage(MB) |
+===+
| 4     910A | OK | 66.1  47 |
| 0 | 0000:41:00.0 | 25  900  / 15000   0    / 32768 |""",
    "310P": """| NPU     Name | Health | Power(W)     Temp(C)    Hugepages-Usage(page) | \r
| Chip    Device | Bus-Id | AICore(%)    Memory-Usage(MB) | \r
+===+ \r
| 4       310P3 | OK | NA    47    70  / 70 | \r
| 0       6 | 0000:41:00.0 | 25    11000/ 44280 | \r""",
    "columns in another order": """| NPU ID | Chip ID | Name | HBM-Usage(MB)  Temp(C) | Health |
| | | Bus-Id | Memory-Usage(MB) NPU Util(%) | |
+===+
| 4 | 0 | Ascend 970 | 10 / 99000   47 | OK |
| | | NA | 0 / 0   25 | |""",
    "one line a chip": """| NPU ID | Name | Health | Temp(C) | Power(W) | NPU Util(%) |
+===+
| 4 | Ascend970 | OK | 47 | 300.5 | 25 |""",
}


def test_a_950s_table_is_read():
    assert parse_table(TABLE_950) == {(0, 0): Row("OK", 58, 0.83)}
    assert parse_processes(TABLE_950) == (Process((0, 0), 40417, "llama-bench", 35002),)


@pytest.mark.parametrize("layout", HEADED)
def test_a_table_is_read_by_its_headings(layout):
    assert parse_table(HEADED[layout]) == {(4, 0): Row("OK", 47, 0.25)}


def test_a_950s_logical_id_is_its_cards_and_not_its_slot_or_physical_id():
    text = "\tNPU ID   Slot ID   Chip ID   Chip Phy-ID   Chip Name  \n\t1   6   0   5   Ascend950DT"
    assert parse_map(text) == (Chip(1, (1, 0), "Ascend950DT"),)


def test_a_card_that_numbers_no_chip_is_read_and_one_that_refuses_falls_back_on_the_table():
    assert parse_common(COMMON.replace("\tChip ID : 0\n", "")) == {0: Common(77, 0.9, 1650, 1200)}
    answers = {"card 0": "This device does not support querying common.", "sampled table": TABLE_950}
    sample = make_reading({"npu0": Chip(0, (0, 0), "Ascend")}, answers, 0)
    assert (sample.chip_c, sample.clocks[0].load, sample.strangers) == (58, 0.83, ())
    assert sample.npus == {"npu0": (58, 0)}


@pytest.mark.parametrize(("pid", "megabytes"), [(700, 300), (12, 50), (13, None), (900, None)])
def test_device_memory_is_that_of_the_engines_processes_on_the_leased_npus(pid, megabytes):
    table = """| NPU     Chip | Process id | Process name | Process memory(MB) | Process id in container |
| 6  0 | 700 | my engine | 100 | NA |
| 6  1 | 700 | my engine | 200 | NA |
| 6  1 | 800 | | 50 | 12 |
| 7  0 | 900 | other | 999 | NA |"""
    leased = {f"npu{chip}": Chip(chip, (6, chip), "Ascend") for chip in (0, 1)}
    sample = make_reading(leased, {"sampled table": table, "memory": f"1 {pid}:1"}, 0)
    assert sample.engine_device_bytes == (megabytes and megabytes << 20)
