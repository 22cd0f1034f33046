"""The wait before a benchmark, on readings made up second by second."""

import math

from farm.model.heat import Clock, HeatHistory, HeatRecord, IdleState, Reading, RestLimits
from farm.model.task import ThermalPolicy
from workers.attempt.cooling import Gate, is_capped_by_heat, pinned_caps

LIMITS = RestLimits(cool={"chip": 45}, hot={"chip": 65})
POLICY = ThermalPolicy(settle=20, max_wait=300)


def wait(chip, cap=lambda t: 3000, history=None, pinned=None, **sensors):
    gate, readings = Gate(POLICY, LIMITS, history or HeatHistory(), pinned or {}), []
    for t in range(1000):
        clocks = (Clock(name="cpu0", processor="cpu", top_mhz=3000, cap_mhz=cap(t)),) if cap else ()
        more = {name: value(t) for name, value in sensors.items()}
        readings.append(Reading(at=t, chip_c=chip and chip(t), clocks=clocks, **more))
        if record := gate.decide(readings):
            return record
    raise AssertionError("the gate never opened")


def cooling(start, idle):
    return lambda t: idle + (start - idle) * math.exp(-t / 30)


def test_a_cool_device_and_one_without_sensors_start_at_once():
    assert wait(lambda t: 35).waited == 0
    assert wait(None, cap=None).waited == 0


def test_a_hot_device_starts_as_soon_as_it_is_cool():
    assert 44.4 < wait(cooling(80, 30)).reading.chip_c <= 45


def test_in_a_warm_room_the_idle_state_is_learnt_and_saves_the_wait_next_time():
    first = wait(cooling(80, 52))
    assert (first.rested, first.unmet) == (True, ())
    assert first.waited < POLICY.max_wait
    assert wait(lambda t: 53, history=HeatHistory(idle=first.idle)).waited == 0


def test_a_cap_is_waited_out_although_the_sensor_reads_cool():
    assert wait(lambda t: 40, cap=lambda t: 2000 if t < 10 else 3000).waited == 10


def test_a_cap_that_stays_on_a_cool_device_is_the_vendors_and_on_a_hot_one_is_heat():
    vendor, heat = (wait(lambda t, chip=chip: chip, cap=lambda t: 2400) for chip in (35, 75))
    assert (vendor.unmet, vendor.idle.caps) == ((), {"cpu0": 2400})
    assert heat.unmet == ("cpu0 was still capped at 2,400 of 3,000 MHz",)
    assert heat.idle is None


def test_after_a_throttled_attempt_it_cools_further_than_last_time():
    idle = IdleState(temperatures={"chip": 30}, caps={"cpu0": 3000})
    once = HeatHistory(idle=idle, throttled=(HeatRecord(start={"chip": 44}),))
    twice = HeatHistory(idle=idle, throttled=once.throttled * 2)
    assert 32 < wait(cooling(80, 30), history=once).reading.chip_c <= 37
    assert wait(cooling(80, 30), history=twice).rested


def test_a_flat_battery_is_waited_for_while_it_charges():
    charging = wait(lambda t: 35, battery_percent=lambda t: 10 + t // 30, plugged=lambda t: True)
    draining = wait(lambda t: 35, battery_percent=lambda t: 10, plugged=lambda t: False)
    assert (charging.waited, charging.unmet) == (150, ())
    assert draining.unmet == ("the battery was at 10%",)


def test_other_tasks_start_cooler_than_one_that_was_throttled():
    history = HeatHistory(idle=IdleState(temperatures={"chip": 30}), too_warm={"chip": 44})
    assert 32 < wait(cooling(80, 30), history=history).reading.chip_c <= 37


def test_a_cap_that_the_setup_lowers_is_normal_unless_it_also_warmed_the_device():
    def reading(chip, cap):
        return Reading(
            at=0, chip_c=chip, clocks=(Clock(name="cpu0", processor="cpu", top_mhz=3000, cap_mhz=cap),)
        )

    assert pinned_caps(reading(35, 3000), reading(70, 1500)) == {}
    pinned = pinned_caps(reading(35, 3000), reading(35, 1500))
    history = HeatHistory(idle=IdleState(temperatures={"chip": 30}, caps={"cpu0": 3000}))
    record = wait(lambda t: 35, lambda t: 1500, history, pinned)
    assert (record.waited, record.unmet, record.idle.caps) == (0, (), {"cpu0": 1500})
    assert wait(lambda t: 35, lambda t: 1000 if t < 5 else 1500, history, pinned).waited == 5


def test_a_cap_is_put_down_to_heat_only_on_a_warm_device():
    def reading(chip, cap):
        return Reading(
            at=0, chip_c=chip, clocks=(Clock(name="cpu0", processor="cpu", top_mhz=3000, cap_mhz=cap),)
        )

    cases = [reading(70, 1500), reading(35, 1500), reading(70, 3000)]
    assert [is_capped_by_heat(each, LIMITS) for each in cases] == [True, False, False]
