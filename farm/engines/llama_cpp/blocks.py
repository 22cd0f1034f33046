"""Makes a block of each result in a hand-made log."""

import re
from collections.abc import Iterator, Sequence
from operator import itemgetter

from farm.engines.llama_cpp.logged_task import bench_params, describe_model, generation_params
from farm.engines.llama_cpp.rows import Row, header_names, read_rows
from farm.engines.llama_cpp.runs import LoggedRun, describes_the_load, split_runs
from farm.engines.llama_cpp.stages import Stage, stage_of
from farm.engines.llama_cpp.timings import read_perplexity, read_timings
from farm.plugin import NO_OUTCOME, Block, table_cells

_PER_TEST = frozenset(
    {
        "n_prompt",
        "n_gen",
        "test_time",
        "avg_ns",
        "stddev_ns",
        "avg_ts",
        "stddev_ts",
        "samples_ns",
        "samples_ts",
    }
)
_MOST_SHARED_LINES = 200


def cut(lines: Sequence[tuple[int, str]]) -> Iterator[Block]:
    for run in split_runs(lines):
        if rows := list(read_rows(run.inherited + run.lines)):
            yield from _bench_blocks(run, rows)
            continue
        text = _joined(run.inherited + run.lines)
        first = next(line for line, words in run.lines if stage_of(words) is not None)
        if _is_a_result(run, _joined(run.lines) if run.inherited else text):
            yield Block(first, text, *describe_model(text, None), generation_params(text))
        elif min(run.stages) <= Stage.GENERATION and Stage.TABLE not in run.stages:
            yield Block(first, text, unread=NO_OUTCOME)


def _is_a_result(run: LoggedRun, text: str) -> bool:
    """A run that began and gave no speed is a failure. A scrap of a table or of timings is no result."""
    if Stage.ERROR in run.stages or run.crashed or read_timings(text) or read_perplexity(text):
        return True
    if "listening on http" in text and "processing task" not in text:
        return False  # A server that nobody asked.
    if run.has_rows:
        return run.closed and any(header_names(text) for _, text in run.lines) and not _has_cells(run)
    began = any(Stage.METADATA <= stage <= Stage.GENERATION for stage in run.stages)
    return began or Stage.TABLE in run.stages or (Stage.COMMAND in run.stages and _has_output(run))


def _has_cells(run: LoggedRun) -> bool:
    return any(table_cells(text) and re.search("[0-9]", text) for _, text in run.lines)


def _has_output(run: LoggedRun) -> bool:
    return any(text.strip() and stage_of(text) is None for _, text in run.lines[1:])


def _bench_blocks(run: LoggedRun, rows: list[Row]) -> Iterator[Block]:
    last_row = rows[-1].lines[-1][0]
    own = {line for row in rows for line, _ in row.lines}
    rest = [entry for entry in run.lines if entry[0] not in own and stage_of(entry[1]) is not Stage.TABLE]
    shared = _shared_log(rest)
    in_every_block = set(shared)
    # A crash after the speeds belongs to the last of them, and so do the timings that -v adds.
    afterwards = [
        entry
        for entry in rest
        if (entry[0] > last_row or stage_of(entry[1]) is Stage.TIMINGS) and entry not in in_every_block
    ]
    log = _joined(shared)
    # A row is printed only when its test has ended, so it is a later one that was stopped.
    stopped = [entry for entry in afterwards if entry[1].strip() == "Terminated"]
    afterwards = [entry for entry in afterwards if entry not in stopped]
    for group in _groups(rows):
        header = [(0, group[0].header)] if group[0].header else []
        results = list(dict.fromkeys(entry for row in group for entry in row.lines))
        text = log + _joined(header + results + (afterwards if group[-1] is rows[-1] else []))
        yield Block(results[0][0], text, *describe_model(log, group[0]), bench_params(log, group))
    for line, words in stopped:
        yield Block(line, log + words, *describe_model(log, rows[-1]))


def _shared_log(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """What every row of a run needs of its command and load log, which may be thousands of lines long."""
    kept: dict[str, int] = {}
    continued = False
    for line, text in lines:
        stage = stage_of(text)
        if continued or stage in (Stage.COMMAND, Stage.BANNER) or (stage and describes_the_load(text)):
            kept.setdefault(text, line)
        continued = (continued or stage is Stage.COMMAND) and text.endswith("\\")
    return [(line, text) for text, line in kept.items()][:_MOST_SHARED_LINES]


def _groups(rows: list[Row]) -> list[list[Row]]:
    """Exactly one prefill and one decode row of a configuration make one result. Other rows stand alone."""
    configurations: dict[frozenset[tuple[str, str]], list[Row]] = {}
    groups: list[list[Row]] = []
    for row in rows:
        if row.is_batched and groups and groups[-1][0].lines == row.lines:
            groups[-1].append(row)
        elif row.is_batched or row.metric == "combined_tps":
            groups.append([row])
        else:
            key = frozenset(item for item in row.fields.items() if item[0] not in _PER_TEST)
            configurations.setdefault(key, []).append(row)
    for alike in configurations.values():
        is_pair = len(alike) == 2 and alike[0].metric != alike[1].metric
        groups += [alike] if is_pair else [[row] for row in alike]
    return sorted(groups, key=lambda group: group[0].lines[0][0])


def _joined(lines: Sequence[tuple[int, str]]) -> str:
    return "\n".join([*map(itemgetter(1), lines), ""])
