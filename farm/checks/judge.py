"""Evidence in, judgement out. Every verdict is worked out here, by `amended`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from farm.checks import heat, setup, sustained
from farm.checks.cut_output import check_cut_output
from farm.checks.failure import find_failure, note_termination
from farm.checks.findings import internal_error, note
from farm.checks.logged_answers import check_logged_answers
from farm.checks.memory import check_memory, memory_metrics
from farm.checks.operators import tallies
from farm.checks.placement import check_placement, ran_on
from farm.checks.scatter import scatter
from farm.model.build_names import telling_name
from farm.model.errors import UserError
from farm.model.evidence import Evidence
from farm.model.metric import MetricType
from farm.model.observation import Measurement, Observation
from farm.model.patterns import SlowPatternError
from farm.model.result import JudgedTask
from farm.model.verdict import DECODE, Finding, Judgement, Metric, Verdict
from farm.sdk.case import Case, Lap
from farm.sdk.engine import Engine, find_engine
from farm.sdk.kind import TaskKind, find_kind

VERSION = 4
"""Raise it whenever a parser or a check changes what it concludes."""

_ENDINGS = {
    "cancelled": Finding(code="cancelled", message="", verdict=Verdict.CANCELLED),
    "interrupted": Finding(code="interrupted", message="", verdict=Verdict.LOST, retry="lost"),
    "busy": Finding(code="device-busy", message="", verdict=Verdict.LOST, retry="lost"),
    "lost": Finding(code="device-lost", message="", verdict=Verdict.LOST, retry="lost"),
    "unserved": Finding(code="farm-fault", message="", verdict=Verdict.LOST, retry="lost"),
    "broken": Finding(code="internal-error", message="", verdict=Verdict.LOST),
    "refused": Finding(code="refused", message="", verdict=Verdict.FAILED),
}
_PRECEDENCE = {verdict: place for place, verdict in enumerate(Verdict)}
_SPOILS_EVERY_METRIC = (Verdict.CANCELLED, Verdict.LOST, Verdict.FAILED, Verdict.WRONG, Verdict.THROTTLED)


def judge_safely(evidence: Evidence) -> Judgement:
    """A fault in a parser or a check costs only this verdict, and `farm recheck` can make it good."""
    try:
        return judge(evidence, find_engine(evidence.task.engine_kind))
    except SlowPatternError as error:
        fix = "Begin the pattern with fixed text or ^, and give each repeat a bound, as in {1,20}."
        return ruling(Finding(code="slow-pattern", verdict=Verdict.FAILED, message=str(error), next_step=fix))
    except (Exception, SystemExit) as error:
        return ruling(internal_error("Judging the output", error))


def judge(evidence: Evidence, engine: Engine) -> Judgement:
    around = [*setup.failed_teardowns(evidence), *setup.uncollected_files(evidence)]
    if _is_lost_in_the_follow_up(evidence):
        message = f"The device was lost while farm looked at the operators afterwards: {evidence.reason}"
        around.append(note("operators-not-tested", message))
    judgement = _judge_steps(evidence, engine)
    return amended(judgement, around) if around else judgement


def _is_lost_in_the_follow_up(evidence: Evidence) -> bool:
    """A kernel that takes the device down then does not undo what the task had shown."""
    return evidence.ending == "lost" and bool(evidence.operator_steps)


def _judge_steps(evidence: Evidence, engine: Engine) -> Judgement:
    if evidence.ending != "completed" and not _is_lost_in_the_follow_up(evidence):
        return ruling(_ENDINGS[evidence.ending].model_copy(update={"message": evidence.reason}))
    if failure := setup.failed_setup(evidence):
        return ruling(failure)
    case, kind = _open_case(evidence, engine), find_kind(evidence.task.kind)
    name = telling_name(case.laps[0].observation.build_name)
    judgement = Judgement(verdict=Verdict.OK, metrics=_metrics(case, kind), build_name=name, version=VERSION)
    if of_output := [*check_cut_output(case, engine), *check_logged_answers(case)]:
        judgement = amended(judgement, of_output)
    if report := case.operators:
        judgement = judgement.model_copy(update={"operators": tallies(report), "fallbacks": report.fallbacks})
    if kind.runs_own_steps:
        return amended(judgement, kind.check(case))
    if failure := find_failure(case):
        # Who sees garbage stops the program, before it can print its speeds.
        is_explained = failure.code == "incomplete-output" and judgement.verdict == Verdict.WRONG
        return judgement if is_explained else amended(judgement, [failure, *kind.explain_failure(case)])
    findings = [*kind.check(case), *check_placement(case), *check_memory(case), *note_termination(case)]
    if evidence.task.measured:
        of_heat, record = heat.judge_heat(case, ran_on(case))
        findings += [*scatter(case, kind.metrics, clock_fell=any(map(heat.slowed_it, of_heat))), *of_heat]
        judgement = judgement.model_copy(
            update={"heat": record, "decode_count": _decode_count(case.observation)}
        )
    return amended(judgement, findings)


def judge_run(tasks: Sequence[JudgedTask]) -> dict[int, Judgement]:
    """Each task's judgement by its key, with what only the tasks beside it can show."""
    sweeps: dict[object, list[JudgedTask]] = defaultdict(list)
    for each in (each for each in tasks if each.task.model or not each.task.measured):
        task, degraded = each.task, any(f.verdict == Verdict.DEGRADED for f in each.judgement.findings)
        sweeps[
            task.kind, task.engine, task.model, task.quantization, task.backend, degraded, each.device
        ].append(each)
    findings: dict[int, list[Finding]] = defaultdict(list)
    for sweep in sweeps.values():
        for key, finding in _check_sweep(sweep):
            findings[key].append(finding)
    return {
        each.key: amended(each.judgement, findings[each.key]) if each.key in findings else each.judgement
        for each in tasks
    }


def _check_sweep(sweep: Sequence[JudgedTask]) -> list[tuple[int, Finding]]:
    try:
        return list(find_kind(sweep[0].task.kind).check_sweep(sweep))
    except UserError as error:
        message = f"It was not compared with the rest of its sweep: {error}"
        finding = note(
            "sweep-not-checked", message, "Install its plug-in for the scheduler, and run `farm recheck`."
        )
    except (Exception, SystemExit) as error:
        finding = internal_error("Comparing it with the rest of its sweep", error)
    return [(each.key, finding) for each in sweep]


def ruling(finding: Finding) -> Judgement:
    """The judgement of what left no output to judge."""
    return amended(Judgement(verdict=Verdict.OK, version=VERSION), [finding])


def amended(judgement: Judgement, more: Iterable[Finding]) -> Judgement:
    """Adds findings, and works out the verdict and each metric's validity again."""
    findings = sorted([*judgement.findings, *more], key=lambda f: _PRECEDENCE[f.verdict or Verdict.OK])
    verdict = findings[0].verdict if findings else None
    return judgement.model_copy(
        update={
            "findings": tuple(findings),
            "verdict": verdict or Verdict.OK,
            "metrics": _validated(judgement.metrics, findings),
        }
    )


def _open_case(evidence: Evidence, engine: Engine) -> Case:
    task = evidence.task
    rounds = [tuple(steps) for _, steps in groupby(evidence.steps, key=lambda result: result.lap)] or [()]
    laps = [Lap(steps, engine.observe(task, steps)) for steps in rounds]
    control = engine.observe(task, evidence.control.steps) if evidence.control else None
    baseline = _observe_baseline(evidence)
    observation = of_operators = sustained.steady_state([lap.observation for lap in laps])
    if evidence.operator_steps:
        of_operators = engine.observe(task.model_copy(update={"kind": "operators"}), evidence.operator_steps)
    return Case(evidence, laps, observation, control, baseline, of_operators.operators)


def _observe_baseline(evidence: Evidence) -> Observation | None:
    if not evidence.baseline_steps:
        return None
    task = evidence.task.on_baseline()
    return find_engine(task.engine_kind).observe(task, evidence.baseline_steps)


def _decode_count(observation: Observation) -> str:
    decode = observation.measurements.get(DECODE)
    if decode and decode.tokens_done is not None:
        return "proven"
    return "may-stop-early" if observation.may_stop_early else "unproven"


def _metrics(case: Case, kind: TaskKind) -> dict[str, Metric]:
    declared = {each.name: each for each in kind.metrics}
    measurements = dict(case.observation.measurements)
    for name, derived in kind.measure(case).items():
        measurements.setdefault(name, derived)  # What the engine printed comes first, and wins.
    metrics = {name: _metric(each, declared.get(name) or each) for name, each in measurements.items()}
    return metrics | memory_metrics(case)


def _metric(measurement: Measurement, described: MetricType | Measurement) -> Metric:
    return Metric(
        mean=_finite(measurement.mean),
        stdev=_finite(measurement.stdev),
        n=measurement.n,
        samples=tuple(filter(math.isfinite, measurement.samples)),
        unit=described.unit,
        better=described.better,
        source=measurement.source,
        follows_from=measurement.follows_from,
    )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _validated(metrics: Mapping[str, Metric], findings: Sequence[Finding]) -> dict[str, Metric]:
    spoilt = any(finding.verdict in _SPOILS_EVERY_METRIC for finding in findings)
    disproved = {name for finding in findings if finding.verdict for name in finding.metrics}
    disproved |= {name for name, metric in metrics.items() if disproved.intersection(metric.follows_from)}
    return {
        name: _marked(metric, valid=not (spoilt or name in disproved or metric.mean is None))
        for name, metric in metrics.items()
    }


def _marked(metric: Metric, *, valid: bool) -> Metric:
    return metric if metric.valid == valid else metric.model_copy(update={"valid": valid})
