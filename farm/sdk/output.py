"""Small tools for reading what engines print: text, numbers and tables."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from farm.model.observation import Measurement

NUMBER = r"[-+]?(?:(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,3})?|(?i:inf|nan))"
"""A pattern for what C's printf makes of a double, with no group of its own. `float` reads every match."""

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])")
_NUMBER = re.compile(rf"(?<![\w.]){NUMBER}(?![a-zA-Z](?<=(?i:inf|nan).))")
# A copy through the wrong code page turns the sign into one or two other characters.
_SPREAD = re.compile(rf"({NUMBER})(?:\s*(?:\+/?-|[^\x00-\x7f]{{1,2}}|\?{{1,2}})\s*({NUMBER}))?")


_CRASH = re.compile(
    r"(?:^|sh: |\d +|\][+-] +)(?:Segmentation fault|Abort(?:ed| trap)?|Bus error|Killed|Terminated|Trap"
    r"|Illegal (?:hardware )?instruction|Floating point exception|Bad system call|Trace/breakpoint trap)"
    r"(?: \(core dumped\)|: \d+)? *(?:$|  | \S*/)|terminat(?:ing (?:with|due to) uncaught|e called)"
    r"|(?:terminated (?:by|with)|received) signal SIG(?!INT)|Fatal signal \d|\[Process completed \(signal \d",
    re.IGNORECASE,
)
_ONE_DIGIT = bytes.maketrans(b"123456789", b"000000000")
_TELLING_CHARACTERS = 1024
_MOST_SHAPES, _MOST_BYTES_OF_SHAPES = 8192, 2**20
_MOST_LINES, _LONGEST_KEPT = 4096, 256

_Sort = TypeVar("_Sort")


def by_shape(classify: Callable[[str], _Sort]) -> Callable[[str], _Sort]:
    """Speeds up sorting a long log's lines: only a line's start counts, and its digits do not."""
    return _Sorts(classify).__getitem__


class _Sorts(dict[str, _Sort]):
    """By line. Logs repeat themselves and are read in several passes, and a known line runs no Python."""

    def __init__(self, classify: Callable[[str], _Sort]) -> None:
        self._classify = classify
        self._of_shape: dict[bytes, _Sort] = {}
        self._bytes_of_shapes = 0

    def __missing__(self, line: str) -> _Sort:
        start = line[:_TELLING_CHARACTERS]
        shape = start.encode("utf-8", "replace").translate(_ONE_DIGIT)
        try:
            sort = self._of_shape[shape]
        except KeyError:
            if len(self._of_shape) >= _MOST_SHAPES or self._bytes_of_shapes >= _MOST_BYTES_OF_SHAPES:
                self._of_shape.clear()
                self._bytes_of_shapes = 0
            self._bytes_of_shapes += len(shape)
            sort = self._of_shape[shape] = self._classify(start)
        if len(line) <= _LONGEST_KEPT:
            if len(self) >= _MOST_LINES:
                self.clear()
            self[line] = sort
        return sort


@by_shape
def is_crash(line: str) -> bool:
    """Whether this is how a shell or a runtime reports that a program has died."""
    return _CRASH.search(line) is not None


def strip_ansi(text: str) -> str:
    return _ANSI.sub("", text) if "\x1b" in text else text


def decode(output: bytes) -> str:
    """Any bytes as text, without colours, and with a plain newline at each line's end."""
    text = strip_ansi(output.decode(errors="replace"))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def number(text: str) -> float | None:
    """The first number in `text`, be it inf or nan."""
    found = _NUMBER.search(text)
    return float(found[0]) if found else None


def whole_number(text: str | None) -> int | None:
    """The value of a cell that holds a whole number and nothing else."""
    return int(text) if text is not None and re.fullmatch(r"\s*-?[0-9]{1,18}\s*", text) else None


def mean_and_stdev(text: str) -> tuple[float, float | None] | None:
    """Reads a cell such as `295.10 ± 4.25`, or one with the mean alone."""
    found = _SPREAD.fullmatch(text.strip())
    if not found:
        return None
    return float(found[1]), float(found[2]) if found[2] else None


def table_cells(line: str) -> tuple[str, ...] | None:
    """The cells of a Markdown row, or of a row pasted from a web page, where tabs part them."""
    if line.count("|") >= 2:
        cells = line.strip().removeprefix("|").removesuffix("|").split("|")
    elif "\t" in line.strip():
        cells = line.strip().split("\t")
    else:
        return None
    return tuple(cell.strip().strip("*`") for cell in cells)


def summarise(
    samples: Sequence[float], claimed: int | None = None, done: Sequence[float] = ()
) -> Measurement:
    """By plain arithmetic, because the statistics module raises on the inf and NaN that engines print."""
    n = len(samples)
    mean = sum(samples) / n
    stdev = math.hypot(*(sample - mean for sample in samples)) / math.sqrt(n - 1) if n > 1 else None
    return Measurement(mean, stdev, n, tuple(samples), claimed, sum(done) / len(done) if done else None)
