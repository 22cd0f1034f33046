"""Cases in a model's own sizes, as lines for `--test-file`.

The program's own cases give most operators at most 7 rows, and so miss a kernel that is only used for large
batches. These need no graph exporter. A line names its operator by a number that differs between builds, so
the build is asked for its numbers first.
"""

import re
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from farm.engines.llama_cpp.operators.graph import ModelGraph
from farm.plugin import OperatorCase

_ROWS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 24, 32, 48, 64, 128, 256, 512)
_WEIGHT_ROWS, _CONTEXT = 64, 256
_PLAIN_ROPE_TYPES = (0, 2)
_UNARY = {"TANH": 4, "RELU": 6, "SIGMOID": 7, "GELU": 8, "GELU_QUICK": 9, "SILU": 10}
_GLU = {"REGLU": 0, "GEGLU": 1, "SWIGLU": 2, "GEGLU_ERF": 4, "GEGLU_QUICK": 5}
_GLU_AFTER_UNARY = 9
# --list-ops also counts the members of UNARY and GLU. A number past the last operator would crash it.
_MOST_MEMBERS = 33
_FIRST_PARAMETER = {"RMS_NORM": 1e-5, "NORM": 1e-5, "L2_NORM": 1e-5, "SCALE": 2.0}

_Tensor = tuple[str, Sequence[int]]


def probe(listed_operators: str) -> list[str]:
    """Lines whose names, as the program prints them, tell each operator's number."""
    total = re.search(r"Total: ([0-9]{1,3})", listed_operators)
    tensor = ("f32", (32, 2))
    numbers = range(1, int(total[1]) - _MOST_MEMBERS) if total else ()
    return [_line(number, tensor[1], [0], [tensor] * 5, str(number)) for number in numbers]


def numbers_of(probed: Iterable[OperatorCase]) -> dict[str, int]:
    return {case.operator: int(name) for case in probed if (name := case.params.get("name", "")).isdecimal()}


def in_the_models_sizes(
    operators: Collection[str], graph: ModelGraph, numbers: Mapping[str, int], most_rows: int
) -> Iterator[str]:
    width = graph.sizes.get("n_embd") or 256
    hidden = graph.sizes.get("n_ff") or width
    for operator in operators:
        for rows in (rows for rows in _ROWS if rows <= most_rows):
            for shape, parameters, sources in _variants(operator, graph, width, hidden, rows):
                family = _GLU_AFTER_UNARY if operator in _GLU else 0
                if number := numbers.get("ABS" if operator in _UNARY | _GLU else operator):
                    name = f"{operator}-{sources[0][0]}-{shape[0]}x{rows}-{sources[0][1][0]}"
                    yield _line(number + family, shape, parameters, sources, name)


def name_of(line: str) -> str:
    return line.rpartition(" ")[2]


def is_as_meant(case: OperatorCase) -> bool:
    return case.params.get("name", "").startswith(f"{case.operator}-")


def _variants(
    operator: str, graph: ModelGraph, width: int, hidden: int, rows: int
) -> Iterator[tuple[Sequence[int], Sequence[int], Sequence[_Tensor]]]:
    """The result's shape, the operator's parameters and its sources."""
    narrow, wide = ("f32", (width, rows)), ("f32", (hidden, rows))
    heads = graph.sizes.get("n_head") or 8
    if operator in _FIRST_PARAMETER:
        yield narrow[1], _as_integers(_FIRST_PARAMETER[operator]), [narrow]
    elif operator in ("ADD", "MUL"):
        yield narrow[1], [], [narrow, narrow if operator == "ADD" else ("f32", (width, 1))]
    elif operator in _UNARY:
        yield wide[1], [_UNARY[operator]], [wide]
    elif operator in _GLU:
        yield wide[1], [_GLU[operator]], [wide, wide]
    elif operator == "GET_ROWS":
        yield narrow[1], [], [narrow, ("i32", (rows,))]
    elif operator == "SOFT_MAX":
        yield (_CONTEXT, rows, heads), _as_integers(0.125, 0), [("f32", (_CONTEXT, rows, heads))]
    elif operator == "ROPE" and (mode := graph.sizes.get("rope type")) in _PLAIN_ROPE_TYPES:
        head = graph.sizes.get("n_embd_head_k") or 64
        # The base of its frequencies, their scale, and the four settings of YaRN, which is off.
        parameters = [0, head, mode or 0, 0, _CONTEXT, *_as_integers(10_000, 1, 0, 1, 32, 1)]
        yield (head, heads, rows), parameters, [("f32", (head, heads, rows)), ("i32", (rows,))]
    elif operator == "MUL_MAT":
        whole = [(width, hidden), (hidden, width)] if rows in (1, 32) and hidden != width else []
        for type_ in matrix_types(graph):
            for inner, outer in [(width, _WEIGHT_ROWS), *whole]:
                if (layout := _layout(type_)) and inner % layout[1] == 0:
                    yield (outer, rows), [], [(type_, (inner, outer)), ("f32", (inner, rows))]


def matrix_types(graph: ModelGraph) -> list[str]:
    """Beside quantized weights, the f32 tensors are those of the norms."""
    return [each for each in graph.weight_types if each != "f32"] or ["f32"]


def _line(
    number: int, shape: Sequence[int], parameters: Sequence[int], sources: Sequence[_Tensor], name: str
) -> str:
    fields = [number, 0, *_padded(shape), len(parameters), *parameters, len(sources)]
    for type_, source in sources:
        layout, (first, second, third, _) = _layout(type_), _padded(source)
        assert layout is not None
        type_number, block, block_bytes = layout
        row = first // block * block_bytes
        fields += [type_number, *_padded(source), block_bytes, row, row * second, row * second * third]
    return " ".join([*map(str, fields), name])


def _as_integers(*values: float) -> tuple[int, ...]:
    return struct.unpack(f"<{len(values)}i", struct.pack(f"<{len(values)}f", *values))


def _padded(shape: Sequence[int]) -> list[int]:
    return [*shape, 1, 1, 1][:4]


def _layout(type_: str) -> tuple[int, int, int] | None:
    """Its number, the values in a block, and a block's bytes. None for a type that is newer than farm."""
    from gguf import GGML_QUANT_SIZES

    known = (each for each in GGML_QUANT_SIZES if each.name.lower() == type_)
    return next(((each.value, *GGML_QUANT_SIZES[each]) for each in known), None)
