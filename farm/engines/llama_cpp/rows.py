"""Reads llama-bench's results in each of its formats: md, csv, json, jsonl and sql."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from farm.engines.llama_cpp import batched
from farm.plugin import NUMBER, Measurement, by_shape, mean_and_stdev, number, table_cells, whole_number

TEST = r"(?:pp ?([0-9]{1,9}))?\+?(?:tg ?([0-9]{1,9}))?(?: @ d([0-9]{1,9}))?"

_TEST = re.compile(TEST)
_SIZE = r"([0-9]{1,9}(?:\.[0-9]+)?) ([MG]iB)"
# Without its header, these of a row's columns are still known by what they hold.
_COLUMN_SHAPES = {
    "size": re.compile(_SIZE),
    "params": re.compile(r"[0-9.]+ [KMB]"),
    "test": re.compile(rf"(?=.){TEST}"),
    "t/s": re.compile(rf"{NUMBER} ?[^\w\s.]{{1,3}} ?{NUMBER}|[0-9]+\.[0-9]+"),
    "backend": re.compile(r"[A-Za-z][\w ]*(?:,[\w ]+)*"),
    "dev": re.compile(r"(?:(?:HTP|CANN|Vulkan|CUDA|RPC|ROCm|SYCL|MTL)[0-9]+/?|GPUOpenCL/?)+"),
}
# As a page shows it when its table is copied as plain text.
SPACED_ROW = (
    r"^ *([^|\t ][^|\t]{0,99}?) +([0-9.]+ [MG]iB) +([0-9.]+ [MB]) +(\S[^|\t]{0,100}?)"
    r" +((?:pp|tg) ?[0-9]\S*(?: @ d[0-9]+)?) +(\S+ ± \S+) *$"
)
_UNIT = re.compile(r" ?(?:t|tok|tokens)/s$")
_SPACED_ROW = re.compile(SPACED_ROW)
_FIELD_OF_COLUMN = {
    "model": "model_type",
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "fa": "flash_attn",
    "mmap": "use_mmap",
    "sm": "split_mode",
    "dev": "devices",
    "lm": "load_mode",
}
_UNITS = {"MiB": 2**20, "GiB": 2**30}
# A JSON parser would not do: inf and nan are printed bare, and log lines come between the members.
_MEMBER = re.compile(r'"(\w{1,40})": ?(?:"((?:[^"\\]|\\.){0,4096})"|(\[[^\[\]]*\]|[-+.\w]+))|(\})')
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_INSERT = re.compile(r"INSERT INTO \w+ \(([\w, ]+)\) VALUES \('(.*)'\);")
# Each line of each format has one of these. tests/engines/test_prefilters.py reads rows with and without it.
_TABLE_MARK = re.compile(r'[|\t±"{}]|^\s*\[|avg_ts,|INSERT INTO')
_SHORT_LINE = 1000


@dataclass(frozen=True, slots=True)
class Row:
    lines: tuple[tuple[int, str], ...]
    header: str | None
    fields: dict[str, str]
    """By the names that the JSON format gives them."""

    def count(self, field: str) -> int:
        return whole_number(self.fields.get(field)) or 0

    @property
    def is_batched(self) -> bool:
        return "batched" in self.fields

    @property
    def metric(self) -> str:
        if self.count("n_prompt") and self.count("n_gen"):
            return "combined_tps"
        return "prefill_tps" if self.count("n_prompt") else "decode_tps"

    @property
    def tokens(self) -> int:
        return self.count("n_prompt") + self.count("n_gen")

    @property
    def backends(self) -> tuple[str, ...]:
        """What the build was made with, which is not always what it ran on."""
        if "backends" in self.fields:
            return tuple(name.strip() for name in self.fields["backends"].split(",") if name.strip())
        switches = ("cuda", "vulkan", "kompute", "metal", "sycl", "opencl")
        return tuple(name for name in switches if self.fields.get(name) in ("1", "true"))

    def measurement(self) -> Measurement:
        samples = tuple(map(float, re.findall(NUMBER, self.fields.get("samples_ts", ""))))
        return Measurement(
            mean=float(self.fields["avg_ts"]),
            stdev=number(self.fields.get("stddev_ts", "")),
            n=len(samples) or None,
            samples=samples,
            tokens_claimed=self.tokens,
            # It feeds the model random tokens, so that nothing can end a test early.
            tokens_done=self.tokens,
        )


def header_names(line: str) -> tuple[str, ...] | None:
    """The columns, if this is the header of a table or of CSV."""
    if "avg_ts,stddev_ts" in line:
        return tuple(line.strip().split(","))
    cells = table_cells(line) if "t/s" in line else None
    return cells if cells and ({"test", "t/s"} <= set(cells) or "S_PP t/s" in cells) else None


def has_header(log: str) -> bool:
    return any(map(header_names, filter(_may_be_of_a_table, log.split("\n"))))


def read_rows(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    """Whole rows only: one that is cut anywhere is no row."""
    header, names = None, tuple[str, ...]()
    objects = _Objects()
    for line, text in lines:
        if not (_may_be_of_a_table(text) or objects.in_array):
            continue
        if found := header_names(text):
            header, names = text, found
        elif fields := _table_fields(text, names) or _csv_fields(text, names):
            yield from _if_whole(Row(((line, text),), header, fields))
        elif tests := batched.table_tests(text, _whole_cells(text), names):
            for fields in tests:
                yield from _if_whole(Row(((line, text),), header, fields))
        elif insert := _INSERT.search(text):
            fields = dict(zip(insert[1].split(", "), insert[2].split("', '"), strict=False))
            yield from _if_whole(Row(((line, text),), None, fields))
        elif text.lstrip()[:1] in ('"', "{", "}", "[") or objects.in_array:
            for row in objects.feed(line, text):
                for fields in batched.json_tests(row.fields) or [row.fields]:
                    yield from _if_whole(Row(row.lines, None, fields))


@by_shape
def _may_be_of_a_table(line: str) -> bool:
    """Most lines of a load log cannot. Only the start of a long line is seen here, so that one may."""
    return len(line) > _SHORT_LINE or _TABLE_MARK.search(line) is not None


def _if_whole(row: Row) -> Iterator[Row]:
    if row.tokens > 0 and re.fullmatch(NUMBER, row.fields.get("avg_ts", "")):
        yield row


def _whole_cells(text: str) -> tuple[str, ...]:
    """None of a row that was cut. A remark may follow its last bar."""
    if spaced := _SPACED_ROW.match(text) if "±" in text else None:
        return (*spaced.groups()[:3], *spaced[4].split(), *spaced.groups()[4:])
    if "|" in text and not text.rstrip().endswith("|"):
        text = text[: text.rindex("|") + 1] if "±" in text[: text.rindex("|")] else ""
    return table_cells(text) or ()


def _known_by_shape(cells: tuple[str, ...]) -> dict[str, str]:
    found = {"model": cells[0]}
    for cell in (_UNIT.sub("", each) for each in cells[1:]):
        fitting = (
            name for name, shape in _COLUMN_SHAPES.items() if name not in found and shape.fullmatch(cell)
        )
        if name := next((name for name in fitting if name != "t/s" or "test" in found), None):
            found[name] = cell
    return found if "size" in found or "±" in found.get("t/s", "") else {}


def _table_fields(text: str, names: tuple[str, ...]) -> dict[str, str] | None:
    if not (cells := _whole_cells(text)):
        return None
    columns = dict(zip(names, cells, strict=True)) if len(cells) == len(names) else _known_by_shape(cells)
    fields = {_FIELD_OF_COLUMN.get(name, name): cell for name, cell in columns.items()}
    test, speed = _TEST.fullmatch(fields.pop("test", "")), mean_and_stdev(fields.pop("t/s", ""))
    if not test or not speed or (speed[1] is None and "|" not in text):
        return None
    if size := re.fullmatch(_SIZE, fields.pop("size", "")):
        fields["model_size"] = str(round(float(size[1]) * _UNITS[size[2]]))
    counts = dict(zip(("n_prompt", "n_gen", "n_depth"), test.groups("0"), strict=True))
    return fields | counts | {"avg_ts": str(speed[0]), "stddev_ts": "" if speed[1] is None else str(speed[1])}


def _csv_fields(text: str, names: tuple[str, ...]) -> dict[str, str] | None:
    if "avg_ts" not in names or '","' not in text:
        return None
    values = [value.replace('""', '"') for value in _QUOTED.findall(text)]
    return dict(zip(names, values, strict=True)) if len(values) == len(names) else None


class _Objects:
    """Gathers JSON objects, be they one to a line, many to a line or spread over lines."""

    def __init__(self) -> None:
        self._lines: list[tuple[int, str]] = []
        self._fields: dict[str, str] = {}
        self.in_array = False

    def feed(self, line: int, text: str) -> Iterator[Row]:
        self._lines.append((line, text))
        if self.in_array:
            # A JSON formatter gives each sample a line.
            self._fields["samples_ts"] += text
            self.in_array = bool(re.fullmatch(rf"\s*{NUMBER},?\s*", text))
        elif text.rstrip().endswith('"samples_ts": ['):
            self._fields["samples_ts"], self.in_array = "", True
        for name, string, bare, end in _MEMBER.findall(text):
            if end or name in self._fields:
                if end:
                    yield Row(tuple(self._lines), None, self._fields)
                self._lines, self._fields, self.in_array = [(line, text)], {}, False
            if name:
                self._fields[name] = string or bare
        if not self._fields:
            self._lines = []
