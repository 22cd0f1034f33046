"""Cuts a log at its headings, and wherever another engine takes over."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from farm.importing.headings import Heading, Outline, heading_of, is_remark
from farm.importing.lines import Line
from farm.importing.log_patterns import is_failure, is_result, unstarted_program
from farm.sdk.engine import Engine
from farm.sdk.output import by_shape

MOST_CHARACTERS = 2**21
"""What is held in memory of one segment. A longer one is passed on in parts."""

_LINE_COST = 40


@dataclass
class Segment:
    outline: Outline
    kind: str | None = None
    """The engine that its own lines show."""
    lines: list[Line] = field(default_factory=list)
    goes_on: bool = False
    """The next segment is the rest of this one."""


def weight(line: Line) -> int:
    return len(line[1]) + _LINE_COST


def cut_segments(lines: Iterable[Line], engines: Mapping[str, Engine]) -> Iterator[Segment]:
    cutter = _Cutter(engines)
    yield from cutter.feed(lines)
    yield from cutter.finish()


class _Cutter:
    """Holds back lines that no engine knows: the next known one tells a heading from a model's words."""

    def __init__(self, engines: Mapping[str, Engine]) -> None:
        self._engines = engines
        self._kinds_of = by_shape(self._kinds)
        self._segment = Segment(Outline())
        self._held: list[Line] = []
        self._last_known = ""
        self._size = 0
        self._could_be = set(engines)
        """The engines that know every known line of this segment."""

    def feed(self, lines: Iterable[Line]) -> Iterator[Segment]:
        kinds_of, before = self._kinds_of, tuple[str, ...]()
        for line in lines:
            text = line[1]
            kinds = kinds_of(text)
            if not kinds:
                self._held.append(line)
            elif kinds == before:  # The line before has settled which engine and segment these belong to.
                self._segment.lines.append(line)
                self._last_known = text
            else:
                yield from self._take_known(line, self._choose(kinds))
                self._could_be.intersection_update(kinds)
            before = kinds
            self._size += len(text) + _LINE_COST
            if self._size > MOST_CHARACTERS:
                yield from self._release_held()
                self._segment.goes_on = True
                yield self._begin(Segment(self._segment.outline, self._segment.kind))
                before = ()

    def finish(self) -> Iterator[Segment]:
        if any(is_failure(text) or is_result(text) for _, text in self._held):
            yield from self._release_held()
        # With nothing under it, a line is no heading. It may be the end of an answer.
        self._segment.lines += self._held
        yield self._segment

    def _kinds(self, text: str) -> tuple[str, ...]:
        if not text.strip():
            return ()
        program = unstarted_program(text)
        return tuple(
            kind
            for kind, engine in self._engines.items()
            if engine.recognises(text) or (program and _is_program_of(engine, program))
        )

    def _choose(self, kinds: tuple[str, ...]) -> str | None:
        """The engine of a line that these know. It may show that the segment is another's."""
        if self._segment.kind not in (None, *kinds) and (fitting := self._could_be.intersection(kinds)):
            self._segment.kind = min(fitting)
        return self._segment.kind if self._segment.kind in kinds else kinds[0]

    def _take_known(self, line: Line, kind: str | None) -> Iterator[Segment]:
        if self._held and kind == self._segment.kind and self._is_one_run(line[1]):
            self._segment.lines += self._held
            self._held = []
        elif self._held:
            yield from self._release_held()
        if self._segment.kind not in (None, kind):
            yield self._begin(Segment(self._segment.outline))
        self._segment.kind = kind
        self._segment.lines.append(line)
        self._last_known = line[1]

    def _is_one_run(self, text: str) -> bool:
        """A crash between the two lines ends a run."""
        engine = self._engines.get(self._segment.kind or "")
        if engine is None or not engine.continues(self._last_known, text):
            return False
        between = [held for _, held in self._held if held.strip()]
        if len(between) == 1 and (heading := heading_of(between[0])):
            return not heading.is_model_like
        return not (between and is_failure(between[0]) and len(between[0].split()) <= 4)

    def _release_held(self) -> Iterator[Segment]:
        held, self._held = self._held, []
        above: Heading | None = None
        for index, line in enumerate(held):
            heading = _heading_at(held, index, after_output=bool(self._last_known))
            if heading and is_remark(heading, above):
                continue
            if heading:
                above = heading
                yield self._begin(Segment(self._segment.outline.under(heading)))
            else:
                above = None if is_failure(line[1]) else above
                self._segment.lines.append(line)

    def _begin(self, segment: Segment) -> Segment:
        """Returns the one that has ended."""
        ended, self._segment, self._size = self._segment, segment, 0
        self._could_be = {segment.kind} if segment.kind else set(self._engines)
        return ended


def _heading_at(held: list[Line], index: int, *, after_output: bool) -> Heading | None:
    """A plain line is no heading when it is part of a paragraph, or of the output just above it."""
    heading = heading_of(held[index][1]) if held[index][1] else None
    if heading is None or heading.is_marked:
        return heading
    above = held[index - 1][1].strip() if index else None
    below = held[index + 1][1] if index + 1 < len(held) else ""
    if heading.is_model_like:
        return heading if not above or is_failure(above) or heading_of(above) else None
    is_apart = not after_output if above is None else not above
    return heading if is_apart and (not below.strip(" -=") or is_failure(below)) else None


def _is_program_of(engine: Engine, name: str) -> bool:
    programs = engine.programs("benchmark") if "benchmark" in engine.kinds else ()
    return name in programs or engine.recognises(f"./{name} -m model")
