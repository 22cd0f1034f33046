"""The base of every model, and the scalar types that files spell in more than one way."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
)

from farm.model.errors import UserError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|min|[smhdw])\s*")


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        # Building every validator at import would slow each command down.
        # So a default that is a model is made with `model_construct`, which needs none.
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


def parse_duration(value: Any) -> Any:
    """Seconds from `90`, `90s`, `20m` or `1h30m`."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not text or _SPAN.sub("", text):
        raise ValueError(f"{value!r} is not a duration. Write it like 90s, 20m or 1h30m")
    return sum(float(count) * _SECONDS[unit] for count, unit in _SPAN.findall(text))


def read_duration(option: str, text: str) -> float:
    if re.fullmatch(r"[\d.]*[1-9][\d.]*", text.strip()):
        raise UserError(
            f"{option} {text} needs a unit, as in {text.strip()}m, {text.strip()}h or {text.strip()}d."
        )
    try:
        return float(parse_duration(text))
    except ValueError as error:
        raise UserError(f"{option}: {error}.") from None


def format_size(size: float) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return "1 byte" if size == 1 else f"{size:z.0f} bytes"


def _parse_fraction(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip()[:-1]) / 100
    return value


def number_or_text(value: Any) -> Any:
    """A whole number only where it reads back the same: `007` and `1.10` stay as written."""
    return int(value) if isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


OneOrMany = BeforeValidator(_listed)
AnyCase = BeforeValidator(_lowered)

Duration = Annotated[float, BeforeValidator(parse_duration), Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, BeforeValidator(_parse_fraction), Field(ge=0, le=1)]
Name = Annotated[str, BeforeValidator(_stripped), Field(min_length=1)]
Word = Annotated[str, AnyCase, Field(min_length=1)]
Names = Annotated[tuple[Name, ...], OneOrMany]
Param = bool | int | float | str


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]


FOR_A_CLIENT = "for a client"
"""The context in which a value is serialized for an answer over HTTP."""


def _masked_for_a_client(value: str, info: SerializationInfo) -> str:
    return "***" if info.context == FOR_A_CLIENT else value


Private = PlainSerializer(_masked_for_a_client)
"""Marks text that is stored, and may hold a password."""
