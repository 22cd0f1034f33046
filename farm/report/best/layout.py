"""A choice as tables and sentences, and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from farm.model.metric import MetricType, metric_order
from farm.model.verdict import DEVICE_MEMORY, ENERGY, KL_DIVERGENCE, PEAK_MEMORY, PREFILL, TPOT, TTFT
from farm.report import wording
from farm.report.best.ranking import Choice, Entry, Ranking
from farm.report.best.setting import Setting
from farm.report.cells import METERED
from farm.report.exports import csv_table, markdown_table, markdown_text
from farm.report.results import SIMULATED
from farm.report.table import Cell, Table, Toned

_ALSO_SHOWN = (PREFILL, TTFT, TPOT, KL_DIVERGENCE, ENERGY, PEAK_MEMORY, DEVICE_MEMORY)
_HOW_SURE = {
    "rounds": ", which is more than the noise between their rounds.",
    "invocations": ", which is more than the noise between their invocations.",
    "repeats": (
        ", which is more than the scatter of their repeats. Those do not show a drift in heat or load: "
        "to be sure, run the job again and name both runs."
    ),
    "single figures": ". A single figure does not show its noise.",
}


def heading(ranking: Ranking) -> str:
    by = ranking.by
    return ranking.contest.title + (f", by {by.name} ({by.better} is better)" if by else "")


def ranking_table(ranking: Ranking, choice: Choice) -> Table:
    metrics = _shown_metrics(ranking, choice)
    rows: list[list[Cell]] = [
        [
            Toned(str(each.rank or "out"), "ok" if each.rank == 1 else "plain"),
            each.label + " (degraded)" * each.setting.is_degraded,
            *(_figure(each.setting, metric.name) for metric in metrics),
            _tasks(each.setting),
        ]
        for each in ranking.entries
    ]
    return Table(
        ["rank", "setting", *(each.label for each in metrics), "tasks"], rows
    ).without_empty_columns()


def _shown_metrics(ranking: Ranking, choice: Choice) -> list[MetricType]:
    contest = ranking.contest
    asked = [each.name for each in (ranking.by, *choice.limits, contest.speed) if each]
    return [contest.types[name] for name in dict.fromkeys([*asked, *_ALSO_SHOWN]) if name in contest.types]


def _figure(setting: Setting, name: str) -> str:
    """One that does not count stands in brackets."""
    tasks = setting.tasks_for(name)
    metric = setting.metrics.get(name) or next((t.metrics[name] for t in tasks if name in t.metrics), None)
    return wording.measured(metric and metric.model_copy(update={"valid": setting.value(name) is not None}))


def _tasks(setting: Setting) -> str:
    more = len(setting.counted) - 1
    return " ".join(
        [setting.first.task + f"+{more}" * (more > 0), *(each.task for each in setting.checks[:2])]
    )


def sentences(ranking: Ranking, choice: Choice) -> Iterator[str]:
    ranked, by = ranking.ranked, ranking.by
    if ranked and by:
        best = ranked[0]
        figure = wording.number(best.setting.value(by.name) or 0)
        yield f"Best: {best.label}, with {by.name} {figure}."
    else:
        yield "No setting meets the limits." if choice.limits else "No setting can be ranked."
    if lead := ranking.lead:
        first, second = (each.label for each in ranked[:2])
        gap = "" if lead.gap is None else f"{lead.gap:z.1%}"
        if lead.is_clear:
            yield f"It leads {second}{gap and f' by {gap}'}{_HOW_SURE[lead.basis]}"
        else:
            why = f"a gap of {gap} is too small for the noise" if lead.gap else "their figures are alike"
            yield f"The top two, {first} and {second}, cannot be told apart: {why}."
    for each in ranking.entries:
        if each.reasons:
            ahead = (
                f"{by.direction(is_better=True).capitalize()}, but ruled" if by and each.is_ahead else "Ruled"
            )
            yield f"{ahead} out: {each.label}, because {', and '.join(each.reasons)}."
    yield from caveats(ranking, choice)


def caveats(ranking: Ranking, choice: Choice) -> Iterator[str]:
    settings = [each.setting for each in ranking.ranked]
    for each in ranking.ranked:
        yield from (f"Of {each.label}: {caveat}." for caveat in each.setting.caveats())
    if settings and not settings[0].checks:
        yield "No correctness task has checked the best setting's output."
    for name in dict.fromkeys(each.name for each in (ranking.by, *choice.limits) if each):
        sources = {each.metrics[name].source for each in settings if name in each.metrics}
        if len(sources) > 1:
            named = " and ".join(sorted(source or "the engine" for source in sources))
            effect = "measure different things" if name in METERED else "may not count quite the same"
            yield f"The figures of {name} are from several sources, which {effect}: {named}."
    if ranking.contest.simulated:
        yield SIMULATED


def markdown(choice: Choice) -> str:
    parts = []
    for each in choice.rankings:
        lines = "".join(f"- {markdown_text(line)}\n" for line in sentences(each, choice))
        parts += [f"**{markdown_text(heading(each))}**\n", markdown_table(ranking_table(each, choice)), lines]
    return "\n".join([*parts, *(f"{markdown_text(line)}\n" for line in choice.left_out)])


def csv(choice: Choice) -> str:
    """A row for each setting. A figure that does not count is left empty."""
    names = sorted({name for each in choice.rankings for name in each.contest.types}, key=metric_order)
    columns = ["device", "simulated", "model", "kind", "workload", "by", "rank", "engine", "quantization"]
    columns += ["params", *names, "energy_source", "degraded", "clear_lead", "ruled_out", "tasks", "checks"]
    rows = [_csv_row(ranking, entry, names) for ranking in choice.rankings for entry in ranking.entries]
    return csv_table(Table(columns, rows))


def _csv_row(ranking: Ranking, entry: Entry, names: list[str]) -> list[Cell]:
    contest, setting, lead = ranking.contest, entry.setting, ranking.lead
    energy = setting.metrics.get(ENERGY)
    cells = [
        *(contest.device, contest.simulated, contest.model, contest.kind),
        *(wording.parameters(contest.workload), ranking.by.name if ranking.by else None, entry.rank),
        *(setting.first.engine, setting.first.quantization, wording.parameters(setting.params)),
        *(setting.value(name) for name in names),
        *(energy.source if energy else None, setting.is_degraded),
        lead.is_clear if lead and entry.rank == 1 else None,
        "; ".join(entry.reasons),
        *(" ".join(each.task for each in tasks) for tasks in (setting.invocations, setting.checks)),
    ]
    return [
        "" if each is None else str(each).lower() if isinstance(each, bool) else str(each) for each in cells
    ]


def as_json(choice: Choice) -> dict[str, Any]:
    """All but `results`."""
    return {
        "where": [str(each) for each in choice.limits],
        "rankings": [_ranking_json(each, choice) for each in choice.rankings],
        "left_out": list(choice.left_out),
    }


def _ranking_json(ranking: Ranking, choice: Choice) -> dict[str, Any]:
    contest, by = ranking.contest, ranking.by
    return {
        **{name: getattr(contest, name) for name in ("device", "simulated", "model", "kind", "source")},
        "workload": dict(contest.workload),
        "by": by and by.name,
        "better": by and by.better,
        "best": next((each.setting.first.task for each in ranking.ranked), None),
        "lead": ranking.lead and asdict(ranking.lead),
        "settings": [_entry_json(each, by) for each in ranking.entries],
        "notes": list(sentences(ranking, choice)),
    }


def _entry_json(entry: Entry, by: MetricType | None) -> dict[str, Any]:
    setting = entry.setting
    return {
        "rank": entry.rank,
        "label": entry.label,
        "task": setting.first.task,
        "engine": setting.first.engine,
        "quantization": setting.first.quantization,
        "params": dict(setting.params),
        "value": setting.value(by.name) if by else None,
        "degraded": setting.is_degraded,
        "ruled_out": list(entry.reasons),
        "tasks": [each.task for each in setting.invocations],
        "checks": [each.task for each in setting.checks],
    }
