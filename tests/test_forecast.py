"""How warm a phone may start, from how earlier benchmarks warmed it."""

import math

import pytest

from farm.model.artifact import Inputs
from farm.model.evidence import Evidence, Step, StepResult
from farm.model.heat import Clock, GateRecord, HeatHistory, HeatRecord, Reading, RestLimits
from farm.model.task import TaskSpec, ThermalPolicy
from farm.model.verdict import Finding
from workers.attempt.cooling import Gate
from workers.attempt.forecast import forecast_for, warming_of

LIMITS = RestLimits(cool={"chip": 45}, hot={"chip": 65})
CAPS_FROM = 78


def task(tokens, **params):
    params = {"decode_tokens": tokens, **params}
    return TaskSpec(kind="benchmark", engine="e", engine_kind="command", params=params)


def reading(chip, at=0.0):
    clock = Clock(name="cpu0", processor="cpu", top_mhz=3000, cap_mhz=3000 if chip < CAPS_FROM else 2000)
    return Reading(at=at, chip_c=chip, skin_c=30, clocks=(clock,))


def chip_after(start, seconds):
    return 90 - (90 - start) * math.exp(-seconds / 20)


def ran(seconds, start=40, status=0, **params):
    """A token takes a second."""
    trace = tuple(reading(chip_after(start, at), at) for at in range(1, seconds + 1))
    step = StepResult(step=Step(name="run", argv=("e",)), exit_status=status, started=0, seconds=seconds)
    gate = GateRecord(reading=reading(start))
    return Evidence(task=task(seconds, **params), gate=gate, trace=trace, steps=(step,))


@pytest.fixture
def known():
    return [warming_of(ran(seconds, start)) for seconds, start in ((5, 58), (20, 40), (40, 40))]


def starts(known, tokens, chip, history=None, **policy):
    forecast = forecast_for(task(tokens), Inputs(), known)
    gate = Gate(ThermalPolicy(**policy), LIMITS, history or HeatHistory(), forecast=forecast)
    return gate.decide([reading(chip)]) is not None


def test_a_curve_ends_where_the_phone_was_held_back():
    warming = warming_of(ran(40))
    assert warming.curve[-1][:2] == (28, chip_after(40, 28))
    assert warming.held_at == chip_after(40, 29)


@pytest.mark.parametrize("evidence", [ran(10, status=1), ran(10, sustained=60)])
def test_a_crash_and_a_sustained_benchmark_teach_nothing(evidence):
    assert warming_of(evidence) is None


def test_a_phone_whose_caps_cannot_be_read_teaches_nothing():
    evidence = ran(10)
    blind = tuple(each.model_copy(update={"clocks": ()}) for each in evidence.trace)
    assert warming_of(evidence.model_copy(update={"trace": blind})) is None


@pytest.mark.parametrize(("seconds", "start"), [(5, 60), (5, 35), (20, 52), (20, 30)])
def test_the_peak_is_foreseen_from_another_start(known, seconds, start):
    forecast = forecast_for(task(seconds), Inputs(), known)
    assert forecast.peak(reading(start)) == pytest.approx(chip_after(start, seconds), abs=1)


def test_a_short_task_starts_warm_and_a_long_one_waits_past_cool(known):
    assert starts(known, 5, 60)
    assert not starts(known, 20, 60)
    assert starts(known, 20, 50)
    assert not starts(known, 40, 44)


def test_without_a_history_only_a_cool_phone_starts():
    assert (starts([], 5, 60), starts([], 5, 44)) == (False, True)


def test_the_jobs_own_limit_holds_whatever_is_foreseen(known):
    assert (starts(known, 5, 50, start_below=40), starts(known, 5, 39, start_below=40)) == (False, True)


def test_a_retry_does_not_trust_the_forecast(known):
    assert not starts(known, 5, 55, HeatHistory(throttled=(HeatRecord(start={"chip": 60}),)))


def test_a_task_unlike_any_before_is_taken_to_be_as_long_as_the_longest(known):
    assert forecast_for(task(5, threads=8), Inputs(), known).seconds == 40
    assert forecast_for(task(5, threads=8), Inputs(), known[:1]) is None


def test_a_cap_too_slight_for_the_verdict_forbids_a_warm_start_but_not_a_cool_one(known):
    known[-1] = known[-1].model_copy(update={"capped_at": 70})
    assert (starts(known, 20, 50), starts(known, 20, 44)) == (False, True)


def test_an_accelerator_and_a_paired_run_get_no_forecast(known):
    assert forecast_for(task(5, backend="npu"), Inputs(), known) is None
    assert forecast_for(task(5).model_copy(update={"round": 1}), Inputs(), known) is None


def test_a_phone_that_slowed_with_no_cap_to_show_it_gets_no_forecast(known):
    declined = [Finding(code="repeats-declined", message="")]
    assert starts([*known, warming_of(ran(40), declined)], 5, 60)
    assert not starts([*known, warming_of(ran(10), declined)], 5, 60)


@pytest.mark.parametrize(("seconds", "held_at"), [(25, None), (40, chip_after(40, 29))])
def test_a_dip_of_one_sample_sets_no_limit_for_a_cool_start(seconds, held_at):
    evidence = ran(seconds)
    trace = list(evidence.trace)
    trace[3] = trace[3].model_copy(update={"clocks": reading(CAPS_FROM).clocks})
    assert warming_of(evidence.model_copy(update={"trace": tuple(trace)})).held_at == held_at


def test_more_tokens_and_more_repeats_multiply():
    known = [warming_of(ran(20, repeats=2)).model_copy(update={"seconds": 5})]
    assert forecast_for(task(40, repeats=4), Inputs(), known).seconds == 20


@pytest.mark.parametrize(("with_other_threads", "expected"), [(5.2, 5.2), (9, 20)])
def test_a_parameter_that_never_changed_a_length_is_passed_over(known, with_other_threads, expected):
    short, other = (warming_of(ran(5, threads=threads)) for threads in (1, 2))
    other = other.model_copy(update={"seconds": with_other_threads})
    earlier = [short, other, warming_of(ran(20, threads=1))]
    assert forecast_for(task(5, threads=4), Inputs(), earlier).seconds == expected


def test_a_task_that_ran_before_gets_its_own_curve_and_not_a_cooler_one_of_equal_length():
    hot, cool = (warming_of(ran(20, threads=threads)) for threads in (8, 2))
    cool = cool.model_copy(update={"curve": tuple((at, 40 + at / 2, body) for at, _, body in cool.curve)})
    assert forecast_for(task(20, threads=8), Inputs(), [hot, cool, cool, cool]).curves == [hot]
