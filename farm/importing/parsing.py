"""Has each segment of a log read by its engine, and reports what is left over."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path

from farm.checks.failure_rules import find_hits
from farm.config.plugins import plugin_names
from farm.importing.lines import Line, read_lines
from farm.importing.log_patterns import figures, is_failure, is_result, unstarted_program
from farm.importing.segments import MOST_CHARACTERS, Segment, cut_segments, weight
from farm.model.errors import UserError
from farm.model.names import quantization_of, split_model_name
from farm.model.observation import Block
from farm.model.values import Param
from farm.sdk.engine import Engine, find_engine
from farm.sdk.output import is_crash


@dataclass(frozen=True, slots=True)
class ImportedBlock:
    line: int
    engine_kind: str
    heading: str | None
    model: str | None
    quantization: str | None
    params: dict[str, Param]
    text: str
    """Enough for the engine's parser to read alone."""
    kind: str = "benchmark"


@dataclass(frozen=True, slots=True)
class Unread:
    """A part of the log that looks like a run's output, and gave no block."""

    line: int
    excerpt: str
    reason: str


_EXCERPT = 120
_STRAY_CRASH = "a program died here, and the log does not show which run that was"


def read_log(path: Path, *, engine: str | None) -> Iterator[ImportedBlock | Unread]:
    """Raises UserError, while it is iterated, for a file that cannot be read or holds no engine's output."""
    engines = {kind: find_engine(kind) for kind in ([engine] if engine else plugin_names("engine"))}
    anything, named = False, quantization_named_by(path)
    for found in _read_segments(_with_kinds(cut_segments(read_lines(path), engines), engine), engines):
        anything = True
        if isinstance(found, ImportedBlock) and found.quantization is None:
            yield replace(found, quantization=named)
        else:
            yield found
    if not anything:
        raise UserError(
            f"{path}: found no output of {', '.join(engines)}. A log needs the engine's speeds or errors."
        )


def quantization_named_by(path: Path) -> str | None:
    """`cann-fp16.txt` names one, and `f16-vs-q4_0.txt` none."""
    rest, last = split_model_name(path.name)
    return last if quantization_of(rest) in (None, last) else None


def _with_kinds(segments: Iterable[Segment], kind: str | None) -> Iterator[Segment]:
    """A segment that shows no engine is given the one before it, or at the start of the log the one after."""
    waiting: list[Segment] = []
    size = 0
    for segment in segments:
        kind = segment.kind or kind
        if kind or any(is_failure(text) or is_result(text) for _, text in segment.lines):
            waiting.append(segment)
            size += 0 if kind else sum(map(weight, segment.lines))
        if kind or size > MOST_CHARACTERS:
            yield from (replace(waited, kind=kind) for waited in waiting)
            waiting, size = [], 0
    yield from waiting


def _read_segments(
    segments: Iterable[Segment], engines: Mapping[str, Engine]
) -> Iterator[ImportedBlock | Unread]:
    carried: list[Line] = []
    for segment in segments:
        lines, carried = carried + segment.lines, []
        if segment.kind is None and (crash := _crash_of_an_app(lines, engines)):
            yield from _results(segment, crash[0], [crash[1]], lines, set())
            continue
        if segment.kind is None:
            yield from _unread(lines, "it is the output of no engine that farm knows; name one with --engine")
            continue
        engine = engines[segment.kind]
        blocks = list(engine.blocks(lines))
        if segment.goes_on and blocks:
            carried = _unfinished(blocks[-1], lines)
            lines = [line for line in lines if line[0] < blocks[-1].line]
            yield from _results(segment, segment.kind, blocks[:-1], lines, figures(blocks[-1].text))
        elif blocks := _or_bare_failure(blocks, segment, lines, engine):
            yield from _results(segment, segment.kind, blocks, lines, set())
        else:
            yield from _unread(lines, f"it holds no whole result of {segment.kind}", engine)


def _crash_of_an_app(lines: Sequence[Line], engines: Mapping[str, Engine]) -> tuple[str, Block] | None:
    """An app's crash report shows its engine only in the names of libraries and packages."""
    first = next((number for number, text in lines if is_crash(text)), None)
    text = "".join(f"{text}\n" for _, text in lines)
    for kind in sorted(engines, reverse=True):
        name = re.escape(kind.partition(".")[0])
        if first and re.search(rf"\blib{name}|\w\.{name}\b|/{name}\w*[/.]", text, re.IGNORECASE):
            return kind, Block(first, text)
    return None


def _unfinished(block: Block, lines: Sequence[Line]) -> list[Line]:
    """The last block of a part may go on in the next. It is read again there, with its header."""
    own = [line for line in lines if line[0] >= block.line]
    context = set(block.text.split("\n")) - {text for _, text in own} - {""}
    earlier = {text: number for number, text in lines if number < block.line and text in context}
    kept = sorted((number, text) for text, number in earlier.items()) + own
    if sum(map(weight, kept)) <= MOST_CHARACTERS // 2:
        return kept
    return _at_most(kept, MOST_CHARACTERS // 4) + _at_most(kept[::-1], MOST_CHARACTERS // 4)[::-1]


def _at_most(lines: list[Line], characters: int) -> list[Line]:
    for index, line in enumerate(lines):
        characters -= weight(line)
        if characters < 0:
            return lines[:index]
    return lines


def _or_bare_failure(
    blocks: list[Block], segment: Segment, lines: Sequence[Line], engine: Engine
) -> list[Block]:
    """A known error of the engine is a run all by itself. Under a heading, so is `Segmentation fault`."""
    if not all(block.unread for block in blocks):
        return blocks
    first = next((number for number, text in lines if is_failure(text)), None)
    texts = [text for _, text in lines]
    stands_alone = (
        segment.outline.text is not None
        or any(map(unstarted_program, texts))
        or (any(map(engine.recognises, texts)) and find_hits(texts, ()))
    )
    if first is None or not stands_alone or any(is_result(text) for _, text in lines):
        return blocks
    return [Block(first, "".join(f"{text}\n" for _, text in lines))]


def _results(
    segment: Segment, kind: str, blocks: list[Block], lines: Sequence[Line], read: set[str]
) -> list[ImportedBlock | Unread]:
    outline = segment.outline
    results: list[ImportedBlock | Unread] = []
    texts = set(chain.from_iterable(block.text.split("\n") for block in blocks))
    for block in blocks:
        if block.unread:
            results.append(_excerpt((block.line, block.text.strip()), block.unread))
            continue
        model, quantization = outline.model(block.model), block.quantization or outline.quantization
        results.append(
            ImportedBlock(
                block.line, kind, outline.text, model, quantization, block.params, block.text, block.kind
            )
        )
    unused = [(index, line) for index, line in enumerate(lines) if line[1] not in texts]
    left = [(index, line) for index, line in unused if is_result(line[1])]
    results += [_excerpt(line, _STRAY_CRASH) for _, line in unused if is_crash(line[1])]
    if left:
        # An engine may have joined or reshaped the lines that it read.
        read = read | figures("\n".join(texts))
        left = [(index, line) for index, line in left if not set() < figures(line[1]) <= read]
    for _, adjacent in groupby(enumerate(left), key=lambda entry: entry[1][0] - entry[0]):
        _, (_, line) = next(adjacent)
        results.append(_excerpt(line, f"it looks like a result, but is cut short or is not {kind}'s"))
    return sorted(results, key=lambda result: result.line)


def _unread(lines: Sequence[Line], reason: str, engine: Engine | None = None) -> Iterator[Unread]:
    for line in lines:
        if is_result(line[1]) or is_failure(line[1]) or (engine and engine.recognises(line[1])):
            yield _excerpt(line, reason)
            return


def _excerpt(line: Line, reason: str) -> Unread:
    return Unread(line[0], " ".join(line[1][: 8 * _EXCERPT].split())[:_EXCERPT], reason)
