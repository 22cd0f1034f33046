"""A task's parameters as flags. llama-bench and the other programs spell them differently."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from farm.engines.llama_cpp.build import BENCH, Program
from farm.plugin import (
    FARMS_OWN_PARAMETERS,
    POINT_PARAMETERS,
    AnyCase,
    Kind,
    Name,
    Param,
    TaskSpec,
    UserError,
)

# The programs read numbers into a C int.
_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Positive = Annotated[int, Field(ge=1, lt=2**31)]
_CacheType = Annotated[str, AnyCase, Field(pattern=r"^[a-z0-9_]+$")]


@dataclass(frozen=True)
class _Option:
    type: Any
    flag: str
    """The same in every program, but that only llama-bench gives a switch its 0 or 1."""
    switch: str | None = None
    """The other programs' flag for the value that is not the `default`."""
    default: bool = False


_OPTIONS = {
    "threads": _Option(_Positive, "-t"),
    "batch": _Option(_Positive, "-b"),
    "ubatch": _Option(_Positive, "-ub"),
    "flash_attention": _Option(bool, "-fa", switch="-fa"),
    "cache_type_k": _Option(_CacheType, "-ctk"),
    "cache_type_v": _Option(_CacheType, "-ctv"),
    "mmap": _Option(bool, "-mmp", switch="--no-mmap", default=True),
    "split_mode": _Option(Annotated[Literal["none", "layer", "row", "tensor"], AnyCase], "-sm"),
    "cpu_mask": _Option(Annotated[str, Field(pattern=r"^0x[0-9a-fA-F]+$")], "-C"),
    "cpu_strict": _Option(bool, "--cpu-strict"),
    "cpu_moe_layers": _Option(_Count, "-ncmoe"),
}
_SHAPE_THE_GRAPH = ("ubatch", "flash_attention", "cache_type_k", "cache_type_v")
_LABELS = ("operator", "part", *POINT_PARAMETERS)
_SHARED = {"backend": Name, "repeats": _Positive, "context": _Positive, "gpu_layers": _Count}
_OWN: dict[Kind, dict[str, Any]] = {
    "benchmark": {"prompt_tokens": _Count, "decode_tokens": _Count, "depth": _Count},
    "correctness": {"temperature": Annotated[float, Field(ge=0, allow_inf_nan=False)], "seed": _Count},
}


def parameters(kind: Kind) -> dict[str, Any]:
    if kind == "operators":
        return {"backend": Name} | {name: _OPTIONS[name].type for name in _SHAPE_THE_GRAPH}
    if kind == "serving":
        shared = {name: each for name, each in _SHARED.items() if name != "repeats"}
        return shared | {name: option.type for name, option in _OPTIONS.items()}
    return _OWN[kind] | _SHARED | {name: option.type for name, option in _OPTIONS.items()}


def require(program: Program, flag: str, purpose: str) -> str:
    if not program.offers(flag):
        raise UserError(
            f"this build's {program.name} has no {flag}, so it cannot express {purpose}. "
            "Remove that from the job, or use a newer build."
        )
    return flag


def tuning_flags(task: TaskSpec, program: Program) -> list[str]:
    """The flags for all parameters that every program takes, but for those that choose the device."""
    known = parameters(task.kind)
    flags = []
    for name, value in task.params.items():
        if name not in known and name not in (*FARMS_OWN_PARAMETERS, *_LABELS):
            raise UserError(f"llama.cpp has no {task.kind} parameter '{name}'. It has: {', '.join(known)}.")
        if name in _OPTIONS:
            flags += _spell(name, value, program)
    return flags


def _spell(name: str, value: Param, program: Program) -> list[str]:
    option = _OPTIONS[name]
    if name == "mmap" and program.usage("--load-mode"):
        return ["--load-mode", "mmap" if value else "none"]
    if option.switch is None or program.name == BENCH:
        return [require(program, option.flag, f"'{name}'"), str(int(value) if option.type is bool else value)]
    if name == "flash_attention" and (program.help is None or "auto" in (program.usage("-fa") or "")):
        return [option.flag, "on" if value else "off"]
    return [] if value == option.default else [require(program, option.switch, f"'{name}'")]
