"""What results can be laid out or grouped by: a few fields, and any parameter."""

import re
from collections.abc import Callable, Collection, Mapping

from farm.model.build_names import shortened
from farm.model.errors import UserError
from farm.model.result import Result
from farm.report.wording import param_value
from farm.sdk.spellings import parameter_hint

NONE = "(none)"
"""Stands for a value that a result lacks."""

FIELDS: Mapping[str, Callable[[Result], str | None]] = {
    "model": lambda result: result.model,
    "quantization": lambda result: result.quantization,
    "engine": lambda result: result.engine,
    "build": lambda result: result.build and shortened(result.build),
    "device": lambda result: result.device,
    "soc": lambda result: result.facts.soc if result.facts else None,
    "kind": lambda result: result.kind,
    "run": lambda result: result.run,
}
# As the tables' headings have them.
_SHORT = {"quant": "quantization", "prompt": "prompt_tokens", "decode": "decode_tokens"}


def axis_named(text: str) -> str:
    word = text.strip()
    return word.lower() if word.lower() in FIELDS else _SHORT.get(word.lower(), word)


def value_on(axis: str, result: Result) -> str:
    if axis in FIELDS:
        return FIELDS[axis](result) or NONE
    return param_value(result.params[axis]) if axis in result.params else NONE


def check_axis(axis: str, parameters: Collection[str]) -> None:
    known = [*FIELDS, *parameters]
    if axis not in known:
        raise UserError(f"'{axis}' is no field or parameter of these results.{parameter_hint(axis, known)}")


def order_on(axis: str, value: str) -> tuple[bool, float, list[tuple[float, str]], str]:
    """Numbers count as numbers, also inside names. Quantizations go from the most bits to the fewest."""
    bits = re.search(r"[0-9]+", value) if axis == "quantization" else None
    parts = re.findall(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)|([^0-9]+)", value.casefold())
    natural = [(float(number or "inf"), word.strip("-_ ")) for number, word in parts]
    return value == NONE, -float(bits[0]) if bits else 0, natural, value
