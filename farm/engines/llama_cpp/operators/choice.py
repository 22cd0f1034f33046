"""Which of the program's 20,000 cases a task runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from farm.engines.llama_cpp.operators.cases import has_other_operators
from farm.engines.llama_cpp.operators.graph import ModelGraph
from farm.engines.llama_cpp.operators.shapes import matrix_types
from farm.plugin import OperatorCase

FUSIONS = (
    *("ADD_RMS_NORM", "GROUP_NORM_MUL_ADD", "MUL_MAT_ID_FUSION", "MUL_MAT_VEC_FUSION", "NORM_MUL_ADD"),
    *("RMS_NORM_MUL_ADD", "RMS_NORM_MUL_ROPE", "RMS_NORM_SCALE", "ROPE_SET_ROWS", "TOPK_MOE"),
    *(
        "GATED_DELTA_NET_CACHE_FUSION",
        "L2_NORM_BATCH",
        "MOE_REDUCE",
        "MUL_MAT_ID_SHARED",
        "RELU_SQR",
        "SOFTCAP",
    ),
    *("SNAKE_FUSE", "SSM_CONV_BIAS_SILU", "SSM_SCAN_CACHE_FUSION", "SSM_SCAN_ROLLBACK", "TOPK_QSA"),
)
"""The program tests these, and leaves them out of its list."""

_FOR_EACH_BATCH_SIZE = 5
_LARGEST, _LARGEST_PRODUCT = 3_000_000, 200_000_000
_PRODUCTS = ("MUL_MAT", "MUL_MAT_ID", "FLASH_ATTN_EXT")


def like_the_models(
    cases: Iterable[OperatorCase], graph: ModelGraph, operators: Collection[str], most_rows: int
) -> set[str]:
    """The names of a few quick cases for each of the model's operators, types and batch sizes."""
    by_operator: dict[str, list[OperatorCase]] = defaultdict(list)
    for case in cases:
        largest = _LARGEST_PRODUCT if case.operator in _PRODUCTS else _LARGEST
        is_quick = (case.rows or 1) <= most_rows and case.size <= largest
        if is_quick and not has_other_operators(case) and _has_the_types(case, graph, operators):
            by_operator[case.operator].append(case)
    alike: dict[object, list[OperatorCase]] = defaultdict(list)
    for operator in operators:
        for case in _nearest(by_operator[operator], graph):
            alike[operator, case.type, case.rows].append(case)
    return {case.name for own in alike.values() for case in _spread(own)}


def part_of(sizes: Mapping[str, int], part: str) -> list[str]:
    """The operators of part `2/4`. Every part works out the same division, by the number of cases."""
    index, count = (int(each) for each in part.split("/"))
    largest_first = sorted(sizes, key=lambda name: (-sizes[name], name))
    parts: list[list[str]] = [[] for _ in range(min(count, len(sizes)))]
    for name in largest_first:
        min(parts, key=lambda names: (sum(sizes[each] for each in names), len(names))).append(name)
    return sorted(parts[(index - 1) % len(parts)]) if parts else []


def _has_the_types(case: OperatorCase, graph: ModelGraph, operators: Collection[str]) -> bool:
    weights, (keys, values) = matrix_types(graph), graph.cache_types
    if case.operator == "MUL_MAT":
        # Attention without its own operator multiplies the cache, and experts are chosen by f32 weights.
        weights += [keys, values] * ("FLASH_ATTN_EXT" not in operators) + ["f32"] * (
            "MUL_MAT_ID" in operators
        )
    wanted = {
        "type_K": [keys],
        "type_V": [values],
        "type_dst": [keys, values, "f32"],
        "type_idx": ["i64", "i32"],
    }
    wanted |= {"type_a": weights} if case.operator in _PRODUCTS else {}
    types = ((key, value.lower()) for key, value in case.params.items() if key.startswith("type"))
    return all(value in wanted.get(key, ["f32"]) for key, value in types)


def _nearest(cases: Sequence[OperatorCase], graph: ModelGraph) -> Sequence[OperatorCase]:
    """A backend may be wrong in a variant that this model never uses."""
    own = {
        "hsk": graph.sizes.get("n_embd_head_k"),
        "mode": graph.sizes.get("rope type"),
        "max_bias": "0.000000",
    }
    for key, value in own.items():
        cases = [case for case in cases if case.params.get(key) == str(value)] or cases
    return cases


def _spread(cases: Sequence[OperatorCase]) -> Iterator[OperatorCase]:
    """From the smallest to the largest."""
    ordered = sorted(cases, key=lambda case: case.size)
    for place in range(_FOR_EACH_BATCH_SIZE):
        yield ordered[place * (len(ordered) - 1) // (_FOR_EACH_BATCH_SIZE - 1)]
