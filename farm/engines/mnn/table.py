"""llm_bench's table. A row is known by its shape, so that it reads when pasted, or without a header."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from farm.plugin import NUMBER, Param, whole_number

_LONGEST_ROW = 1000
_BREAK = re.compile(r"<br */?>")
_HEADER = re.compile(
    r"\bmodel modelSize backend threads(?: precision)?((?: \w+)*?)(?: (?:test|llm_demo)\b|$)"
)
_START = re.compile(
    r"(?:(?P<model>.*?) )?(?P<size>[0-9]{1,15}\.[0-9]{2}) (?P<unit>[MG])iB "
    r"(?P<backend>CPU|OPENCL|METAL|CUDA|HEXAGON|VULKAN) (?P<threads>[0-9]{1,9})"
    r"(?: (?P<precision>Normal|High|Low))?"
)
_TEST = re.compile(
    r"(?P<options>(?: \w+)*?) (?:prompt=(?P<prompt>\d{1,9}) ?decode=(?P<decode>\d{1,9})"
    r"|(?=pp|tg)(?:pp(?P<pp>\d{1,9}))?\+?(?:tg(?P<tg>\d{1,9}))?) (?P<figures>.+)"
)
_FIGURE = re.compile(
    rf"({NUMBER}) ?(?:\+/?-|[^\x00-\x7f]{{1,2}}|\?{{1,2}}) ?([0-9]{{1,40}}\.[0-9]{{2}}|-?nan|inf) ?"
)
_OPTIONS = {
    "memory": "memory",
    "dynamicOption": "dynamic_option",
    "divisionRatioSme2Neon": "sme_ratio",
    "quantKv": "quant_kv",
    "flashAttention": "flash_attention",
    "smeCoreNum": "sme_cores",
    "mmap": "mmap",
}
_FIGURE_COLUMNS = ("t/s", "speed(tok/s)", "loadingTime(s)")
_SWITCH = {"on": True, "true": True, "off": False, "false": False}
# A missing weight file shows as 2**64 bytes.
_LARGEST_WEIGHTS = 2**50


@dataclass(frozen=True)
class Row:
    model: str | None
    weight_bytes: int | None
    configuration: dict[str, Param]
    prompt: int
    decode: int
    figures: dict[str, tuple[float, float]]
    """Mean and standard deviation by metric. Empty in a row that was cut off."""
    is_junk: bool = False
    """Older builds answer `-n 0` with a row that tests nothing."""

    @property
    def has_both_speeds(self) -> bool:
        return {"prefill_tps", "decode_tps"} <= self.figures.keys()


def _words(line: str) -> str:
    return " ".join(_BREAK.sub(" ", line).replace("|", " ").split()) if len(line) <= _LONGEST_ROW else ""


@dataclass(frozen=True)
class _Columns:
    count: int
    last_figure: int | None
    options: tuple[str, ...] | None
    """None if this is no header."""


@lru_cache(maxsize=16)
def _columns(header: str) -> _Columns:
    """Each row of a table asks for its header's."""
    names = [name.strip() for name in header.split("|")]
    last = max((at for at, name in enumerate(names) if name in _FIGURE_COLUMNS), default=None)
    named = _HEADER.search(_words(header))
    return _Columns(len(names), last, tuple(named[1].split()) if named else None)


def is_header(line: str) -> bool:
    return "modelSize" in line and _columns(line).options is not None


def is_row(line: str) -> bool:
    return "iB" in line and _START.match(_words(line)) is not None


def rejoined(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Some browsers copy `<br>` as a line break, which spreads a row over three lines."""
    held: list[tuple[int, str]] = []
    for number, line in lines:
        if held and not re.match(r"decode=" if len(held) == 1 else NUMBER, line.lstrip()):
            yield held[0][0], " ".join(text for _, text in held)
            held = []
        if held or ("prompt=" in line and re.search(r"prompt=\d+\s*$", line)):
            held.append((number, line))
        else:
            yield number, line
        if len(held) == 3:
            yield held[0][0], " ".join(text for _, text in held)
            held = []
    if held:
        yield held[0][0], " ".join(text for _, text in held)


def read_rows(text: str) -> Iterator[Row]:
    header = ""
    for line in text.split("\n"):
        if is_header(line):
            header = line
        elif row := read_row(line, header):
            yield row


def read_row(line: str, header: str) -> Row | None:
    line = _without_added_columns(line, _columns(header))
    words = _words(line) if "iB" in line else ""
    start = _START.match(words)
    if start is None:
        return None
    size = round(float(start["size"]) * 2 ** (20 if start["unit"] == "M" else 30))
    weight_bytes = size if 0 < size < _LARGEST_WEIGHTS else None
    configuration: dict[str, Param] = {"backend": start["backend"].lower(), "threads": int(start["threads"])}
    if start["precision"]:
        configuration["precision"] = start["precision"].lower()
    test = _TEST.fullmatch(words, start.end())
    if test is None:
        return Row(start["model"], weight_bytes, configuration, 0, 0, {})
    configuration |= _options(test["options"].split(), header)
    prompt, decode = int(test["prompt"] or test["pp"] or 0), int(test["decode"] or test["tg"] or 0)
    is_cut = line.lstrip().startswith("|") and not line.rstrip().endswith("|")
    figures = {} if is_cut else _figures(test, header)
    return Row(
        start["model"], weight_bytes, configuration, prompt, decode, figures, not prompt and not decode
    )


def _without_added_columns(line: str, columns: _Columns) -> str:
    """People add their own to the right, such as a speed-up."""
    last = columns.last_figure
    if last and last + 2 < columns.count == line.count("|") + 1:
        return "|".join([*line.split("|")[: last + 1], ""])
    return line


def _options(cells: list[str], header: str) -> dict[str, Param]:
    columns = _columns(header).options or ()
    if len(columns) != len(cells):
        return {}
    return {_OPTIONS.get(column, column): _value(cell) for column, cell in zip(columns, cells, strict=True)}


def _value(cell: str) -> Param:
    number = whole_number(cell)
    return _SWITCH.get(cell, cell.lower()) if number is None else number


def _figures(test: re.Match[str], header: str) -> dict[str, tuple[float, float]]:
    parts = _FIGURE.split(test["figures"])
    if any(parts[::3]):  # what lies between the figures
        return {}
    figures = [(float(mean), float(stdev)) for mean, stdev in zip(parts[1::3], parts[2::3], strict=True)]
    if test["prompt"]:
        metrics = ["prefill_tps", "decode_tps"]
    elif test["pp"] and test["tg"]:
        # Up to 3.6.1, -pg blends both phases into one figure under `t/s`.
        is_blended = "speed(tok/s)" not in header if header else len(figures) == 1
        metrics = ["combined_tps"] if is_blended else ["prefill_tps", "decode_tps"]
    else:
        metrics = ["prefill_tps" if test["pp"] else "decode_tps"]
    if "loadingTime" in header or (not header and len(figures) > len(metrics)):
        metrics.append("load_seconds")
    return dict(zip(metrics, figures, strict=True)) if len(metrics) == len(figures) else {}
