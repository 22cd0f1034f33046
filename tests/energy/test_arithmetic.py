"""Made-up readings beside made-up runs of each engine, judged as `farm recheck` would."""

import json
import math

import pytest

from farm.checks.judge import judge_safely
from farm.kinds.benchmark.energy.workload import second_runs
from farm.model.device import DeviceFacts
from farm.model.energy import PowerSample
from farm.model.evidence import EnergyRecord, Evidence, Step, StepResult
from farm.model.task import TaskSpec
from farm.sdk.engine import find_engine
from tests.energy.rig import SETTINGS, unknown

IDLE, LOADING, DECODING, VOLTS = 0.8, 15, 5, 4
BEGAN, DECODED_FROM, DECODED_TO, ENDED = 20, 28, 98, 100
COMMAND = {key: value for key, value in SETTINGS.items() if key not in ("kind", "from")}


def watts_at(at):
    return IDLE if at < BEGAN else DECODING if DECODED_FROM <= at < DECODED_TO else LOADING


def joules_until(at):
    return sum(watts_at(tenth / 10) for tenth in range(round(at * 10))) / 10


def sampled(read, refresh=1.0, **more):
    """`read` is given the mean watts of the last period, and the joules so far."""
    samples = []
    for at in range(1, ENDED):
        last = at // refresh * refresh if refresh < at else 0
        mean = (joules_until(last) - joules_until(last - refresh)) / refresh if last else IDLE
        noise = 1 + 0.02 * math.sin(last)
        samples.append(PowerSample(at=at, values=read(mean * noise, joules_until(last)), **more))
    return samples


def gauge(per_ampere=-1e6, refresh=1.0):
    return sampled(lambda watts, _: (round(watts / VOLTS * per_ampere),), refresh, volts=VOLTS)


def ran(text, seconds, name="run", status=0):
    step = Step(name=name, argv=("engine",))
    return StepResult(step=step, exit_status=status, stdout=text.encode(), seconds=seconds)


def task_of(kind="command", settings=None, **params):
    settings = COMMAND if settings is None and kind == "command" else settings or {}
    section = {"energy": True, "energy_window": 60.0}
    return TaskSpec(
        kind="benchmark", engine=kind, engine_kind=kind, settings=settings, params=params, section=section
    )


def judged(
    samples, source="battery", *, task=None, timed=None, second=None, params=None, device=None, **more
):
    record = EnergyRecord(
        source=source,
        samples=samples,
        began=BEGAN,
        ended=ENDED,
        params=params or {"decode_tokens": 1400},
        steps=(second or ran("generated 1400\ndecode: 20", 80),),
        **more,
    )
    steps = (timed or ran("generated 32\ndecode: 20", 12),)
    evidence = Evidence(task=task or task_of(decode_tokens=32), steps=steps, energy=record, device=device)
    judgement = judge_safely(Evidence.model_validate_json(evidence.model_dump_json()))
    assert (judgement.verdict, judgement.metrics["decode_tps"].valid) == ("ok", True)
    assert ("watts" in judgement.metrics) == (unknown(judgement) is None)
    assert all(each.next_step for each in judgement.findings if each.code == "energy-unknown")
    return judgement


def is_right(judgement):
    assert unknown(judgement) is None
    found = [judgement.metrics[name].mean for name in ("joules_per_token", "watts", "idle_watts")]
    return found == pytest.approx([DECODING / 20, DECODING, IDLE], rel=0.03)


@pytest.mark.parametrize("refresh", [0.2, 1, 3, 7])
@pytest.mark.parametrize("per_ampere", [1e6, -1e6, 1e3, -1e3])
def test_a_gauges_unit_and_sign_are_learnt_and_loading_stays_out(per_ampere, refresh):
    assert is_right(judged(gauge(per_ampere, refresh)))


@pytest.mark.parametrize(
    ("samples", "why"),
    [
        (gauge(refresh=15), "too few readings"),
        (gauge(refresh=1000), "frozen"),
        (gauge()[:60], "nothing new"),
        (gauge(per_ampere=1e4), "cannot be learnt"),
        (sampled(lambda watts, _: (round((16 - watts) * 1e5),), volts=VOLTS), "no clear step"),
        ([*gauge(), PowerSample(at=50, obstacle="charging")], "on a charger"),
        ([], "too few readings"),
    ],
)
def test_a_gauge_that_cannot_be_trusted_gives_no_figure(samples, why):
    assert why in unknown(judged(samples))


@pytest.mark.parametrize(("per_ampere", "is_known"), [(1e3, True), (3e3, False)])
def test_the_charge_counter_catches_a_unit_that_only_looks_right(per_ampere, is_known):
    samples = [
        each.model_copy(update={"charge": 4e6 - joules_until(each.at) / VOLTS / 0.0036})
        for each in gauge(per_ampere)
    ]
    assert (unknown(judged(samples)) is None) == is_known


def test_counters_are_summed_across_their_wraps():
    samples = sampled(lambda _, joules: (joules * 7e5 % 9e7, joules * 3e5 % 5e7), refresh=2)
    assert is_right(judged(samples, "rapl", wraps_at=(9e7, 5e7)))
    assert "ran backwards" in unknown(judged(samples, "rails"))


def test_a_meter_on_another_device_gives_no_figure():
    samples = [PowerSample(at=at, values=(50 + at % 2,)) for at in range(ENDED)]
    assert "does not see the engine's work" in unknown(judged(samples, "meter"))


@pytest.mark.parametrize(
    ("second", "why"),
    [
        (ran("out of memory", 80, status=137), "exited with 137"),
        (ran("generated 1400\ndecode: 20\nSegmentation fault", 80), "second run failed"),
        (ran("generated 1400", 80), "lacks a number for decode_tps"),
        (ran("generated 700\ndecode: 20", 80), "ended early"),
        (ran("generated 1400\ndecode: 40", 80), "cannot be told from its loading"),
        (ran("generated 1400\ndecode: 40\n" * 2, 80), "repeats its test"),
    ],
)
def test_a_second_run_that_goes_wrong_costs_only_the_energy(second, why):
    assert why in unknown(judged(gauge(), second=second))


def test_a_command_must_say_how_many_tokens_it_generated():
    settings = {key: value for key, value in COMMAND.items() if key != "tokens_generated"}
    assert "how many tokens" in unknown(judged(gauge(), task=task_of(settings=settings, decode_tokens=32)))


def test_energy_at_another_speed_is_marked():
    judgement = judged(gauge(), timed=ran("generated 32\ndecode: 30", 12))
    assert is_right(judgement)
    assert "energy-other-speed" in [each.code for each in judgement.findings]


def llama_bench(prompt, decode, repeats, seconds):
    rows = [(prompt, 0, 100)] * bool(prompt) + [(0, decode, 20)]
    keys = ("build_commit", "n_prompt", "n_gen", "avg_ts", "stddev_ts", "samples_ts")
    lines = (
        json.dumps(dict(zip(keys, ("x", p, n, ts, 0, [ts] * repeats), strict=True))) for p, n, ts in rows
    )
    return ran("\n".join(lines) + "\n", seconds, "bench")


def test_llama_bench_repeats_the_same_decoding_with_no_prompt():
    task = task_of("llama.cpp", prompt_tokens=128, decode_tokens=40, repeats=2, sustained=600)
    timed = llama_bench(128, 40, 2, 12)
    params = next(second_runs(task, [timed], 60)).params
    assert params == {"prompt_tokens": 0, "decode_tokens": 40, "repeats": 36}
    second = llama_bench(0, 40, 35, 80)
    assert is_right(judged(gauge(), task=task, timed=timed, second=second, params=params))


def test_a_prefill_before_each_repeat_leads_to_one_long_answer_and_then_to_shorter_ones():
    task = task_of("llama.cpp", decode_tokens=40, depth=512, repeats=2)
    runs = [each.params for each in second_runs(task, [llama_bench(0, 40, 2, 12)], 60)]
    assert {(each["repeats"], each["depth"]) for each in runs} == {(1, 512)}
    lengths = [each["decode_tokens"] for each in runs]
    assert (lengths[0] > 60 * 20, lengths[-1], sorted(lengths, reverse=True)) == (True, 40, lengths)


def llm_bench(test, speed, seconds, name):
    header = "| model | modelSize | backend | threads | precision | test | t/s |\n" + "| --- " * 7 + "|\n"
    return ran(f"{header}| m | 1.00 MiB | CPU | 4 | Low | {test} | {speed}.00 ± 0.00 |\n", seconds, name)


@pytest.mark.parametrize(("name", "speed"), [("bench-to-the-end", 20), ("bench", 20), ("bench", 200)])
def test_llm_bench_is_believed_unless_it_may_have_stopped_early(name, speed):
    task, timed = task_of("mnn", decode_tokens=40, repeats=2), llm_bench("tg40", 20, 12, name)
    params = {"prompt_tokens": 0, "decode_tokens": 40, "repeats": 35}
    judgement = judged(
        gauge(), task=task, timed=timed, second=llm_bench("tg40", speed, 80, name), params=params
    )
    assert is_right(judgement) if speed == 20 else "stopped early" in unknown(judgement)


PHONE = DeviceFacts(platform="android", system="android")


def meter(scale=1):
    return sampled(lambda watts, _: (watts * scale,))


@pytest.mark.parametrize("scale", [1e3, 1e-3])
def test_a_phones_meter_must_print_watts(scale):
    assert is_right(judged(meter(), "meter", device=PHONE))
    assert "not the power of an Android device" in unknown(judged(meter(scale), "meter", device=PHONE))


@pytest.mark.parametrize(("from_the_battery", "is_known"), [(0.1, True), (2, False)])
def test_a_meter_in_the_cable_misses_what_the_battery_adds(from_the_battery, is_known):
    counts = [
        PowerSample(at=at + 0.5, volts=VOLTS, charge=4e6 - at * from_the_battery / VOLTS / 0.0036)
        for at in range(ENDED)
    ]
    samples = sorted([*meter(), *counts], key=lambda each: each.at)
    assert (unknown(judged(samples, "meter", device=PHONE)) is None) == is_known


def test_one_wild_reading_gives_no_figure():
    samples = meter()
    samples[60] = PowerSample(at=samples[60].at, values=(65535,))
    assert "wild reading" in unknown(judged(samples, "meter"))


def test_a_parser_that_breaks_on_the_second_run_costs_only_the_energy(monkeypatch):
    engine = type(find_engine("command"))
    observe = engine.observe

    def breaks(self, task, steps):
        if task.count("decode_tokens") > 32:
            raise ValueError("too long")
        return observe(self, task, steps)

    monkeypatch.setattr(engine, "observe", breaks)
    assert "too long" in unknown(judged(gauge()))
