"""Cuts a hand-made log into the output of single invocations, and each of those into results."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from farm.engines.mnn.demo import STATISTIC, read_statistics
from farm.engines.mnn.messages import DEPRECATED, FALLBACK, LOG_LINE, START
from farm.engines.mnn.qnn import QNN, QNN_CONFIG
from farm.engines.mnn.table import Row, is_header, is_row, read_row, rejoined
from farm.plugin import NO_OUTCOME, Block, Param, quantization_of

Line = tuple[int, str]

# It starts with fixed text, which makes the search far faster.
_COMMAND = re.compile(r"llm_(?<!usage: llm_)(?<![\w-]llm_)(?:bench +-|demo +\S+\.json)")
_CONFIG = re.compile(r"(?:config|model) path is (\S+)")
_PROMPT_FILE = re.compile(r"^prompt file is \S+")
_USAGE = re.compile(r"usage: \S*llm_bench|error: invalid parameter for argument: ")
_TROUBLE = re.compile(
    r"error|fail|fault|abort|killed|cannot|terminate|illegal|not found|n't support", re.IGNORECASE
)


def recognises(line: str) -> bool:
    patterns = (LOG_LINE, STATISTIC, _COMMAND, _CONFIG, _PROMPT_FILE, _USAGE)
    return is_header(line) or is_row(line) or DEPRECATED in line or any(p.search(line) for p in patterns)


def continues(before: str, after: str) -> bool:
    """Whether what lies between two recognised lines is llm_demo's own, and so no heading."""
    return STATISTIC.search(after) is not None and "decode speed" not in before


def blocks(lines: Iterable[Line]) -> Iterator[Block]:
    for invocation in _invocations(rejoined(lines)):
        if any(is_row(text) for _, text in invocation):
            yield from _table_blocks(invocation)
        elif any(_says_something(text) for _, text in invocation):
            yield _whole_block(invocation)
        elif typed := next((line for line in invocation if _COMMAND.search(line[1])), None):
            yield Block(*typed, unread=NO_OUTCOME)


def _says_something(line: str) -> bool:
    return bool(_TROUBLE.search(line)) or (recognises(line) and not _COMMAND.search(line))


def _invocations(lines: Iterable[Line]) -> Iterator[list[Line]]:
    current: list[Line] = []
    result_end, has_begun = 0, False
    for line in lines:
        text = line[1]
        begins = _CONFIG.search(text) is not None
        cut = 0
        if _COMMAND.search(text) or (begins and (has_begun or result_end)):
            cut = len(current)
        elif result_end and (is_header(text) or "prompt tokens num" in text or "prefill speed" in text):
            # A crash belongs to the result before it, and MNN's start-up messages to the one after.
            later = range(result_end, len(current))
            cut = next((at for at in later if recognises(current[at][1])), len(current))
        if cut:
            yield current[:cut]
            current, result_end, has_begun = current[cut:], 0, False
        current.append(line)
        has_begun |= begins
        if is_header(text) or is_row(text) or "decode speed = " in text:
            result_end = len(current)
    yield current


def _whole_block(lines: list[Line]) -> Block:
    text = "\n".join(text for _, text in lines)
    params: dict[str, Param] = {}
    if statistics := read_statistics(text):
        counts = {"prompt_tokens": statistics.prompt_tokens, "decode_tokens": statistics.decode_tokens}
        params = {name: count for name, count in counts.items() if count is not None}
    params |= _route(lines)
    config = _CONFIG.search(text)
    folders = config[1].split("/")[:-1] if config else []
    model = folders[-1] if folders and folders[-1].strip(".") else None
    first = next(number for number, text in lines if text.strip())
    return Block(first, text, model, quantization_of(model or ""), params)


@dataclass(frozen=True)
class _Entry:
    line: int
    row: Row
    lines: list[str]
    """The row, after the messages that came before it."""


def _table_blocks(lines: list[Line]) -> Iterator[Block]:
    header, pending = "", list[str]()
    entries: list[_Entry] = []
    for number, text in lines:
        if is_header(text):
            header = text
            continue
        pending.append(text)
        if (row := read_row(text, header)) and not row.is_junk:
            entries.append(_Entry(number, row, pending))
            pending = []
    if not entries:
        yield _whole_block(lines)
        return
    entries[-1].lines.extend(pending)
    # Through a pipe the table can come after every message, so these hold for all of its rows.
    shared = _first_of(lines, re.compile(re.escape(DEPRECATED))) + _first_of(lines, START)
    fallback = _first_of(lines, FALLBACK)
    backends = {entry.row.configuration["backend"] for entry in entries} - {"cpu"}
    route = _route(lines)
    for group in _results(entries):
        row = group[0].row
        on_cpu = row.configuration["backend"] == "cpu"
        own = [text for entry in group for text in entry.lines if not (on_cpu and FALLBACK.search(text))]
        context = shared + (fallback if not on_cpu and len(backends) == 1 else [])
        text = "\n".join([*(line for line in context if line not in own), header, *own])
        yield Block(group[0].line, text, row.model, quantization_of(row.model or ""), _params(group) | route)


def _route(lines: list[Line]) -> dict[str, Param]:
    """A table says CPU on QNN too. Only the configs that the program was given tell."""
    naming = (text for _, text in lines if _COMMAND.search(text) or _CONFIG.search(text))
    configs = {name for text in naming for name in re.findall(r"config\w*\.json", text)}
    return {"backend": QNN} if configs == {QNN_CONFIG} else {}


def _first_of(lines: list[Line], pattern: re.Pattern[str]) -> list[str]:
    return next(([text] for _, text in lines if pattern.search(text)), [])


def _results(entries: list[_Entry]) -> list[list[_Entry]]:
    """A configuration's prefill row and decode row make one result, where it has just one of each."""
    results = []
    halves: dict[object, list[_Entry]] = defaultdict(list)
    for entry in entries:
        if entry.row.figures and bool(entry.row.prompt) != bool(entry.row.decode):
            halves[entry.row.model, *entry.row.configuration.items()].append(entry)
        else:
            results.append([entry])
    for group in halves.values():
        is_pair = sorted(bool(entry.row.prompt) for entry in group) == [False, True]
        results += [group] if is_pair else [[entry] for entry in group]
    return sorted(results, key=lambda group: group[0].line)


def _params(group: list[_Entry]) -> dict[str, Param]:
    params: dict[str, Param] = {}
    for row in (entry.row for entry in group):
        counts = {"prompt_tokens": row.prompt, "decode_tokens": row.decode}
        params |= {name: count for name, count in counts.items() if count}
    row = group[0].row
    return params | row.configuration | ({"kv": True} if row.has_both_speeds else {})
