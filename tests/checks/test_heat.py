"""Whether heat held a benchmark back, from made-up sensor traces."""

import pytest

from farm.model.device import DeviceFacts
from farm.model.heat import Clock, GateRecord, HeatHistory, HeatRecord, IdleState, Reading
from farm.model.observation import Measurement, Placement
from tests.checks.judging import codes, judged_speeds, phone


def reading(prime=4000, little=2000, *, chip=40, status=0, npu=None):
    clocks = [
        Clock(name="cpu6", processor="cpu", top_mhz=4000, cap_mhz=prime, current_mhz=300, cores=2),
        Clock(name="cpu0", processor="cpu", top_mhz=2000, cap_mhz=little, current_mhz=300, cores=6),
    ]
    clocks += (
        [Clock(name="npu0", processor="npu", top_mhz=1800, current_mhz=npu[0], load=npu[1])] if npu else []
    )
    return Reading(at=0, chip_c=chip, status=status, clocks=tuple(clocks))


def judged(*trace, decode=30, rested=False, idle=None, **more):
    gate = GateRecord(reading=trace[0], rested=rested, idle=idle)
    return judged_speeds(decode, gate=gate, trace=trace, **more)


ON_NPU = {"params": {"backend": "npu"}, "seen": {"placement": Placement(accelerators=("HTP0",))}}
CAPPED = [reading(), *[reading(2000)] * 5]


@pytest.mark.parametrize(
    ("trace", "options", "expected"),
    [
        ([reading(chip=90)] * 4, {}, []),
        ([reading(), *[reading(3700)] * 5], {}, []),
        ([*[reading()] * 30, reading(2000)], {}, []),
        (CAPPED, {}, ["clock-capped"]),
        ([reading(), *[reading(little=1000)] * 5], {"params": {"threads": 2}}, []),
        ([reading(), *[reading(little=1000)] * 5], {"params": {"threads": 4}}, ["clock-capped"]),
        ([reading(), reading(status=2)], {}, ["thermal-status"]),
        ([reading(npu=(1800, 0.9)), *[reading(2000, npu=(1800, 0.9))] * 5], ON_NPU, []),
        ([reading(npu=(800, 0))] * 5, ON_NPU, []),
        ([reading(npu=(1200, 0.9))] * 5, ON_NPU, ["npu-below-rated"]),
        ([reading(3000)] * 5, {"idle": IdleState(caps={"cpu6": 3000})}, ["vendor-cap"]),
        ([Reading(at=0, status=0)] * 5, {}, ["thermal-unknown"]),
    ],
)
def test_only_a_working_clock_that_fell_by_a_real_margin_convicts(trace, options, expected):
    assert codes(judged(*trace, **options)) == expected


def test_a_start_above_the_platforms_idea_of_cool_gets_a_note():
    server = DeviceFacts(platform="ascend")
    (note,) = judged(reading(chip=96), rested=True, device=server).findings
    assert (note.code, note.verdict) == ("warm-start", None)
    assert "the chip at 96 °C (cool is up to 65 °C)" in note.message
    assert codes(judged(reading(chip=60), device=server)) == []
    assert codes(judged(reading(chip=60), device=phone())) == ["warm-start"]
    assert codes(judged(reading(chip=96), device=DeviceFacts(platform="not-installed"))) == []


def test_repeats_that_decline_steadily_convict_where_no_sensor_does():
    falling, wobbling = (Measurement(26, samples=each) for each in ((30, 28, 25, 22), (30, 24, 29, 22)))
    assert codes(judged(reading(), decode=falling)) == ["repeats-declined"]
    assert codes(judged(reading(), decode=wobbling)) == []


def test_scatter_under_a_falling_clock_is_heat_and_spoils_every_metric():
    judgement = judged(*CAPPED, decode=Measurement(20, stdev=9))
    assert (judgement.verdict, codes(judgement)) == ("throttled", ["clock-capped", "noisy"])
    assert not any(metric.valid for metric in judgement.metrics.values())


@pytest.mark.parametrize(
    ("earlier", "verdict"),
    [
        ({}, "ok"),
        ({"rested": False, "start": {"chip": 50}}, "throttled"),
        ({"floors": {"cpu6": 3000}}, "throttled"),
    ],
)
def test_two_rested_attempts_that_are_capped_alike_are_what_the_phone_delivers(earlier, verdict):
    alike = {"rested": True, "floors": {"cpu6": 2000}, "speeds": {"prefill_tps": 300, "decode_tps": 31}}
    history = HeatHistory(throttled=(HeatRecord(**alike | earlier),))
    assert judged(*CAPPED, rested=True, history=history, decode=Measurement(30, stdev=12)).verdict == verdict


def test_later_tasks_are_judged_against_the_cap_from_cold():
    history = HeatHistory(cold_floors={"cpu6": 2000})
    assert codes(judged(*CAPPED, history=history)) == ["capped-from-cold"]
    assert codes(judged(reading(), *[reading(1400)] * 5, history=history)) == ["clock-capped"]
