"""Whether heat or power held a benchmark back, and whether trying again could do any better."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from farm.checks import sustained
from farm.checks.clocks import CAP_MARGIN, HeldClock, held_clocks, working_clocks
from farm.checks.rest_limits import rest_limits, warmth
from farm.model.heat import GateRecord, HeatRecord, Processor
from farm.model.verdict import Finding, Verdict
from farm.sdk.case import Case, figure, phase

_STATUS_NAMES = ("none", "light", "moderate", "severe", "critical", "emergency", "shutdown")
_FEWEST_REPEATS_FOR_A_TREND = 4
_DECLINE = 0.15
_SAME_START_C = 2.0
_ALIKE_FLOORS = 0.15
_ALIKE_SPEEDS = 0.10


def judge_heat(case: Case, processors: Collection[Processor]) -> tuple[list[Finding], HeatRecord | None]:
    evidence, gate = case.evidence, case.evidence.gate
    if gate is None:
        # A log cannot be tried again to tell a trend from chance.
        notes = [finding.model_copy(update={"verdict": None, "retry": None}) for finding in _decline(case)]
        return notes, None
    held = held_clocks(evidence, processors)
    record = HeatRecord(
        start=gate.reading.temperatures,
        rested=gate.rested,
        floors={clock.name: clock.floor_mhz for clock in held},
        speeds={name: speed.mean for name, speed in case.real_speeds.items()},
    )
    findings = [*_not_ready(gate), *_notes(case, gate, processors), *_power_saver(case), *_sleep(case, gate)]
    findings += _warm_start(case, gate)
    if "sustained" in case.task.params:
        return [*findings, sustained.describe(case)], record
    status = list(_raised_status(case))
    if held and not gate.unmet and not status:
        if _within(record.floors, evidence.history.cold_floors):
            return [*findings, _capped_from_cold(held, "as this device does even from cold")], record
        if any(_alike(case, earlier, record) for earlier in evidence.history.throttled):
            note = _capped_from_cold(held, "in two attempts from a fully rested start, which agree in speed")
            return [*findings, note], record.model_copy(update={"from_cold": True})
    findings += [*map(_held_back, held), *status, *_decline(case)]
    return findings, record


def slowed_it(finding: Finding) -> bool:
    return finding.verdict == Verdict.THROTTLED or finding.code == "capped-from-cold"


def _throttled(code: str, message: str) -> Finding:
    next_step = "If it keeps happening, cool the device better, measure fewer tokens, or ask for `sustained`."
    return Finding(code=code, message=message, verdict=Verdict.THROTTLED, retry="heat", next_step=next_step)


def _describe(clock: HeldClock) -> str:
    return (
        f"{clock.name} fell from {clock.normal_mhz:,.0f} to {clock.floor_mhz:,.0f} MHz "
        f"(-{1 - clock.floor_mhz / clock.normal_mhz:.0%}) for {clock.share:.0%} of the run"
    )


def _held_back(clock: HeldClock) -> Finding:
    if clock.processor == "npu":
        return _throttled("npu-below-rated", f"Under load, the clock of {_describe(clock)}.")
    return _throttled("clock-capped", f"The clock cap of {_describe(clock)}.")


def _capped_from_cold(held: Sequence[HeldClock], proof: str) -> Finding:
    clocks = "; ".join(map(_describe, held))
    return Finding(code="capped-from-cold", message=f"{clocks}, {proof}. This is what the device delivers.")


def _within(floors: Mapping[str, float], known: Mapping[str, float]) -> bool:
    return all(name in known and floor >= known[name] * (1 - CAP_MARGIN) for name, floor in floors.items())


def _alike(case: Case, earlier: HeatRecord, now: HeatRecord) -> bool:
    """Two attempts from rest, capped alike, that agree in speed as well as their own repeats do."""
    started_as_cool = bool(now.start) and all(
        earlier.start.get(sensor, float("inf")) <= value + _SAME_START_C
        for sensor, value in now.start.items()
    )
    if not (now.rested and (earlier.rested or started_as_cool)) or earlier.floors.keys() != now.floors.keys():
        return False
    capped_alike = all(
        abs(earlier.floors[name] / floor - 1) <= _ALIKE_FLOORS for name, floor in now.floors.items()
    )
    return capped_alike and all(
        abs(earlier.speeds.get(name, 0) - speed.mean) <= max(_ALIKE_SPEEDS * speed.mean, speed.stdev or 0)
        for name, speed in case.real_speeds.items()
    )


def _raised_status(case: Case) -> Iterator[Finding]:
    worst = max((reading.status or 0 for reading in case.evidence.trace), default=0)
    if worst > 0:
        name = _STATUS_NAMES[min(worst, len(_STATUS_NAMES) - 1)]
        yield _throttled("thermal-status", f"The device reported thermal status {worst} ({name}).")


def _decline(case: Case) -> Iterator[Finding]:
    """Some limiters show in no sensor, only in the repeats."""
    for name, speed in case.real_speeds.items():
        samples = speed.samples
        if len(samples) < _FEWEST_REPEATS_FOR_A_TREND or not all(sample > 0 for sample in samples):
            continue
        steps = [after / before for before, after in pairwise(samples)]
        steady = max(steps) <= 1.01 and sum(step < 0.985 for step in steps) >= 3
        if steady and samples[-1] < samples[0] * (1 - _DECLINE):
            yield _throttled(
                "repeats-declined",
                f"{phase(name)} fell with every repeat, from {figure(samples[0])} to {figure(samples[-1])} "
                f"tok/s (-{1 - samples[-1] / samples[0]:.0%}).",
            )


def _not_ready(gate: GateRecord) -> Iterator[Finding]:
    if gate.unmet:
        yield Finding(
            code="never-ready",
            verdict=Verdict.THROTTLED,
            retry="elsewhere",
            message=f"After waiting {gate.waited:.0f} s, {' and '.join(gate.unmet)}.",
            next_step="Cool or charge the device, and look for other work on it. See `thermal.max_wait`.",
        )


def _warm_start(case: Case, gate: GateRecord) -> Iterator[Finding]:
    """The gate takes a steady temperature for the device's resting state, however high it is."""
    device, start = case.evidence.device, gate.reading.temperatures
    if gate.unmet or device is None or not (warm := warmth(device.platform, start)):
        return
    cool = rest_limits(device.platform).cool
    sensors = " and ".join(
        f"the {name} at {start[name]:.{0 if start[name] >= cool[name] + 1 else 1}f} °C "
        f"(cool is up to {cool[name]:g} °C)"
        for name in warm
    )
    why = ", because it had stopped cooling" if gate.rested else f", after waiting {gate.waited:.0f} s"
    next_step = "Check the device's cooling, and look for other work on it."
    if gate.forecast_c is not None:
        why = ", because earlier tasks showed that it would not be throttled from there"
        next_step = "To wait for a cooler start, set `thermal.start_below`."
    yield Finding(
        code="warm-start",
        message=f"It began with {sensors}{why}. A cooler device may be faster.",
        next_step=next_step,
    )


def _power_saver(case: Case) -> Iterator[Finding]:
    if case.evidence.gate and case.evidence.gate.reading.power_saver:
        yield Finding(
            code="power-saver",
            verdict=Verdict.THROTTLED,
            retry="elsewhere",
            message="The battery saver was on.",
            next_step="Switch it off: adb shell cmd power set-mode 0",
        )


def _sleep(case: Case, gate: GateRecord) -> Iterator[Finding]:
    """A dark screen on a charger is a steady state, which slows only some phones."""
    told = [reading for reading in case.evidence.trace if reading.wakefulness]
    asleep = [reading.wakefulness for reading in told if reading.is_asleep]
    # The phone's own note of its last sleep shows one that came and went between two samples.
    napped = len({reading.last_sleep_ms for reading in told} - {None}) > 1
    on_battery = gate.reading.plugged is False
    if napped or (asleep and (on_battery or len(asleep) < len(told))):
        said = f"it reported `{asleep[0]}`" if asleep else "its time of last sleep changed"
        yield Finding(
            code="phone-slept",
            verdict=Verdict.THROTTLED,
            retry="scatter",  # A chance event, which cooling would not cure.
            message=f"The phone slept while the engine ran: {said}. Sleep slows or stops its work.",
            next_step="Plug it in, or remove its screen lock and let the shell change its settings.",
        )
    elif asleep:
        yield Finding(
            code="screen-off",
            message=f"The phone could not be woken, and reported `{asleep[0]}` throughout. "
            "Some phones are slower with the screen off.",
        )
    elif on_battery and not told and case.evidence.device and case.evidence.device.system == "android":
        yield Finding(
            code="sleep-unknown",
            message="The phone ran on its battery, and did not tell whether it stayed awake.",
        )


def _notes(case: Case, gate: GateRecord, processors: Collection[Processor]) -> Iterator[Finding]:
    trace = case.evidence.trace
    clocks = list(working_clocks(trace[0].clocks, processors, case.evidence)) if trace else []
    can_tell = any(
        clock.top_mhz and clock.current_mhz if clock.processor == "npu" else clock.cap_mhz
        for clock in clocks
        if clock.processor in processors or clock.processor == "npu"
    )
    if not can_tell:
        # A status of 0 proves nothing: phones halve their clocks without raising it.
        yield Finding(
            code="thermal-unknown",
            message=f"No clock cap of the {' or '.join(sorted(processors)).upper()} can be read here, so "
            "throttling shows only as a raised thermal status or as repeats that decline.",
        )
    for clock in clocks:
        cap = gate.idle.caps.get(clock.name) if gate.idle else None
        if cap and clock.top_mhz and cap < clock.top_mhz * 0.98:
            when = "After the set-up" if case.evidence.setup_steps else "Even at rest"
            yield Finding(
                code="vendor-cap",
                message=f"{when}, {clock.name} is capped at {cap:,.0f} of {clock.top_mhz:,.0f} MHz.",
            )
