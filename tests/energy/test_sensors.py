"""What devices print of their power, in the layouts of real ones. The figures are made up."""

import base64
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.jobs import eventually
from workers.attempt.assignment import Progress
from workers.energy import measure_energy
from workers.energy.meter import metering
from workers.platforms.android import power, rails
from workers.platforms.ascend.npu_smi import Chip
from workers.platforms.ascend.power import npu_sensor
from workers.platforms.rapl import rapl_sensor

STATE = "Current Battery Service state:\n  USB powered: false\n  status: 3\n  voltage: 3900\n"


@pytest.mark.parametrize(
    ("dump", "values", "obstacle"),
    [
        (STATE + "  current now: -412", (-412,), None),
        (
            "Current OPLUS Battery Service state:\n  Battery current : 388\n  voltage: 7\n" + STATE,
            (388,),
            None,
        ),
        (STATE + "  current now: -2147483648", (), None),
        (STATE.replace("false", "true") + "  current now: 90", (90,), "charging"),
        (STATE.replace(":\n", ":\n  (UPDATES STOPPED -- use 'reset' to restart)\n", 1), (), "frozen"),
    ],
)
def test_vendors_lines_of_the_battery_service(dump, values, obstacle):
    sample = power._gauge_sample("battery", {"battery": dump}, 0)
    assert (sample.values, sample.volts, sample.obstacle) == (values, 3.9, obstacle)


def test_rails_are_not_added_to_their_consumers():
    dump = """============= PowerStats HAL 2.0 energy consumers ==============
  [TPU] :     999.00 mWs
============= PowerStats HAL 2.0 energy meter ==============
                           Channel    Cumulative Energy
                [S7M_VDD_TPU]:TPU         12345.67 mWs
        [S2M_VDD_CPUCL2]:CPU(BIG)             2.00 mWs
========== End of PowerStats HAL 2.0 energy meter =========="""
    assert rails.parse_dumpsys(dump) == (12345670, 2000)


def test_a_trace_gives_each_rails_last_reading_and_a_cut_one_none():
    trace = bytes.fromhex(
        "0a0a c20207 1205 0801 18ac02  0a09 c20206 1204 0800 1805  0a09 c20206 1204 0800 1807"
    )
    assert rails.parse_trace(base64.b64encode(trace).decode()) == (7, 300)
    assert rails.parse_trace(base64.b64encode(trace[:-1]).decode()) == ()


@given(st.binary(max_size=60), st.text(max_size=30))
def test_any_output_is_read_without_an_error(data, text):
    for encoded in (base64.b64encode(data).decode(), text):
        assert all(each >= 0 for each in rails.parse_trace(encoded))


def test_counters_that_only_root_may_read_are_no_source():
    zone = "/sys/class/powercap/intel-rapl:0"
    survey = f"{zone}/name=package-0\n{zone}/max_energy_range_uj=9\n{zone}/energy_uj="
    assert (rapl_sensor(survey), rapl_sensor(survey + "5").wraps_at) == (None, (9,))


@pytest.mark.parametrize(
    ("page", "watts"),
    [
        ("Chip ID : 0\nChip ID : 1\nChip Name : mcu\nNPU Real-time Power(W) : 42.5", (42.5,)),
        ("Chip ID : 0\nChip ID : 1\nChip Name : mcu\nPower Dissipation(W) : 12.8", (12.8,)),
        ("Chip ID : 0\nNPU Real-time Power(W) : 80\nChip ID : 1\nNPU Real-time Power(W) : 90", (170,)),
        ("Chip ID : 0\nNPU Real-time Power(W) : 160\nChip ID : 1\nNPU Real-time Power(W) : NA", (160,)),
        ("Chip ID : 0\nChip ID : 1", ()),
    ],
)
def test_a_cards_figure_counts_once_for_its_two_chips(page, watts):
    chips = [Chip(number, (3, number), "Ascend310P3") for number in (0, 1)]
    sensor = npu_sensor({f"npu{chip.logical_id}": chip for chip in chips}, chips, "")
    assert sensor.sample({"card 3": page}, 0).values == watts


def test_a_meter_may_stream_and_ends_with_the_measurement(tmp_path):
    samples, pid = [], tmp_path / "pid"
    command = f"echo $$ >{pid}; echo 'volts amps'; while :; do echo '4.5 W'; sleep 0.02; done"
    with metering(command, 0.05, samples.append):
        eventually(lambda: len(samples) > 2)
    assert {each.values for each in samples} == {(4.5,)}
    eventually(lambda: not Path("/proc", pid.read_text().strip(), "cwd").exists())


def test_a_meters_zero_is_no_reading():
    samples = []
    with metering("echo 0; echo 0.00 W; exit 3", 0.05, samples.append):
        eventually(lambda: samples)
    assert {(each.values, each.detail) for each in samples} == {((), "it exited with 3")}


def test_a_card_that_tells_no_power_leaves_no_partial_sum():
    chips = [Chip(number, (number, 0), "Ascend910B3") for number in (0, 1)]
    sensor = npu_sensor({f"npu{chip.logical_id}": chip for chip in chips}, chips, "")
    pages = {"card 0": "NPU Real-time Power(W) : 88.0", "card 1": "NPU Real-time Power(W) : NA"}
    assert sensor.sample(pages, 0).values == ()


@pytest.mark.parametrize(
    ("dump", "obstacle", "charge"),
    [
        (STATE, None, None),
        (STATE.replace("false", "true"), None, 7),
        (STATE.replace("status: 3", "status: 2"), "charging", None),
        (STATE + "  (UPDATES STOPPED -- use 'reset' to restart)\n", "frozen", None),
    ],
)
def test_the_battery_is_watched_beside_a_meter(dump, obstacle, charge):
    sample = power.charging_sensor().sample({"battery": dump + "  Charge counter: 7"}, 0)
    assert (sample.obstacle, sample.charge) == (obstacle, charge)


@pytest.mark.parametrize("plugged", ["true", "false"])
def test_a_full_phone_on_a_charger_has_a_gauge_though_it_reads_zero(monkeypatch, plugged):
    answers = {"rails": "", "service": "0", "battery": STATE.replace("false", plugged)}
    monkeypatch.setattr(power, "probe", lambda *_: answers)
    sensor = power.find_sensor(None)
    assert sensor.sample(answers, 0).obstacle == "charging" if plugged == "true" else sensor is None


@pytest.mark.parametrize("error", [OSError("too many open files"), KeyError("decode_tps")])
def test_no_error_in_the_measurement_ends_the_attempt(error):
    attempt = Mock(**{"report.side_effect": error, "evidence.task.section": {}})
    assert measure_energy(attempt, Mock(), Progress()).obstacle == "interrupted"
