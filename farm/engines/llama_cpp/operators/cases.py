"""What the name of a case tells: `MUL_MAT(type_a=q4_0,type_b=f32,m=16,n=1,k=256)`."""

import math
import re

from farm.plugin import OperatorCase

_PARAMETER = re.compile(r"(\w+)=((?:\[[^\]]*\]|[^,])*)")
_TYPE_KEYS = ("type_a", "type_K", "type_dst", "type", "type_src", "type_kernel", "type_input")
_SHAPE_KEYS = ("ne", "ne_a", "ne_src")
_SIZE_KEYS = (
    *_SHAPE_KEYS,
    "m",
    "n",
    "k",
    "r",
    "bs",
    "nr",
    "nr23",
    "be1",
    "be2",
    "hsk",
    "nh",
    "kv",
    "nb",
    "n_used",
)
_ROWS_KEY = {"FLASH_ATTN_EXT": "nb", "GET_ROWS": "r", "SET_ROWS": "r"}
_TOKENS_COME_THIRD = ("ROPE", "ROPE_BACK", "FLASH_ATTN_EXT", "MUL_MAT_ID")


def case_named(name: str) -> OperatorCase:
    """With no result yet."""
    operator, _, text = name.removesuffix(")").partition("(")
    params = dict(_PARAMETER.findall(text))
    if "sources" in params:  # From a test file. Its sources have commas between them.
        params["sources"] = text.partition("sources=")[2]
        type_ = params["sources"].partition("[")[0]
    else:
        type_ = next((params[key] for key in _TYPE_KEYS if key in params), "")
    size = math.prod(max(each, 1) for key in _SIZE_KEYS for each in _numbers(params.get(key, "")))
    if "sources" in params and operator == "MUL_MAT":
        size *= math.prod(_numbers(params["sources"].partition("[")[2])[:1])
    return OperatorCase(operator, name, "inconclusive", type_.lower(), _rows(operator, params), size, params)


def has_other_operators(case: OperatorCase) -> bool:
    """Its graph has more nodes, whose faults would be put down to this operator."""
    return any(
        case.params.get(key, alone) != alone for key, alone in (("o", "1"), ("nf", "1"), ("src_overlap", "0"))
    )


def _rows(operator: str, params: dict[str, str]) -> int | None:
    key = "n" if operator.startswith("MUL_MAT") else _ROWS_KEY.get(operator, "")
    if key in params:
        return next(iter(_numbers(params[key])), None)
    shape = _numbers(next((params[key] for key in _SHAPE_KEYS if key in params), ""))
    axis = 2 if operator in _TOKENS_COME_THIRD else 1
    repeats = _numbers(params.get("nr", ""))
    return shape[axis] * (repeats[axis] if len(repeats) == 4 else 1) if len(shape) == 4 else None


def _numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"[0-9]{1,12}", text)]
