"""A task's parameters, as llm_bench's flags and as the config keys that llm_demo reads."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from farm.plugin import AnyCase, DeviceFacts, Frozen, Kind, TaskSpec, Word, refuse_overrides, refuse_sweeps

BENCH, DEMO = "llm_bench", "llm_demo"
BENCH_REPEATS = 5

_LEVELS = ("normal", "high", "low")
_Level = Annotated[Literal["normal", "high", "low"], AnyCase]
_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Positive = Annotated[int, Field(ge=1, lt=2**31)]

# Name: its type, its flag, and its config key where llm_demo has one in every version.
_OPTIONS: dict[str, tuple[Any, str, str | None]] = {
    "threads": (_Positive, "-t", "thread_num"),
    "precision": (_Level, "-c", "precision"),
    "memory": (_Level, "--memory", "memory"),
    "power": (_Level, "--power", "power"),
    "mmap": (bool, "-mmp", "use_mmap"),
    # llm_bench takes this modulo 8, and decides on the next bit by itself.
    "dynamic_option": (Annotated[int, Field(ge=0, le=7)], "-dyo", None),
    "quant_kv": (Annotated[int, Field(ge=0, le=6)], "-qatten", None),
    "flash_attention": (bool, "-fa", None),
    "sme_cores": (_Count, "-scn", None),
    "sme_ratio": (_Count, "-mr", None),
}
_SWITCHES = {"kv": "-kv", "load_time": "-load"}
_OTHER_FLAGS: dict[str, tuple[str, ...]] = {
    "threads": ("--threads",),
    "precision": ("--precision",),
    "mmap": ("--mmap",),
    "dynamic_option": ("--dynamicOption",),
    "quant_kv": ("-qa", "--quant-attention"),
    "flash_attention": ("--flash-attention",),
    "sme_cores": ("--sme-core-num",),
    "backend": ("-a", "--backends"),
    "kv": ("-kv", "--kv-cache"),
    "prompt_tokens": ("-p", "--n-prompt", "-pg"),
    "decode_tokens": ("-n", "--n-gen"),
    "repeats": ("-rep", "--n-repeat"),
}
FLAGS = _OTHER_FLAGS | {name: (flag, *_OTHER_FLAGS.get(name, ())) for name, (_, flag, _) in _OPTIONS.items()}
SPELLINGS = FLAGS | {"load_time": ("-load", "--loading-time")}


class MnnSettings(Frozen):
    tool: Literal["llm_bench", "llm_demo"] = "llm_bench"
    """The program that runs benchmarks."""


def tool_for(kind: Kind, settings: object) -> str:
    return MnnSettings.model_validate(settings).tool if kind == "benchmark" else DEMO


def parameters(kind: Kind, tool: str) -> dict[str, Any]:
    # A comma or a blank would make llm_bench run several configurations.
    found: dict[str, Any] = {"backend": Annotated[Word, Field(pattern=r"^\w+$")], "repeats": _Positive}
    found |= {"prompt_tokens": _Count, "decode_tokens": _Count} if kind == "benchmark" else {"thinking": bool}
    found |= {name: type_ for name, (type_, _, key) in _OPTIONS.items() if key or tool == BENCH}
    return found | (dict.fromkeys(_SWITCHES, bool) if tool == BENCH else {})


def backend_name(task: TaskSpec, device: DeviceFacts) -> str | None:
    """MNN's name for the task's backend."""
    names = {"gpu": "metal" if device.system == "macos" else "opencl", "npu": "hexagon"}
    return task.backend and names.get(task.backend.lower(), task.backend.lower())


def bench_flags(task: TaskSpec, backend: str | None) -> Iterator[str]:
    yield from ("-p", str(task.count("prompt_tokens") or 0), "-n", str(task.count("decode_tokens") or 0))
    yield from ("-rep", str(task.count("repeats") or BENCH_REPEATS))
    if backend:
        yield from ("-a", backend)
    for name, value in task.params.items():
        if name in _OPTIONS:
            yield from (_OPTIONS[name][1], str(_LEVELS.index(str(value)) if value in _LEVELS else int(value)))
        elif name in _SWITCHES and value:
            yield from (_SWITCHES[name], "true")


def demo_keys(task: TaskSpec, device: DeviceFacts) -> dict[str, JsonValue]:
    keys: dict[str, JsonValue] = {
        key: task.params[name] for name, (_, _, key) in _OPTIONS.items() if key and name in task.params
    }
    if backend := backend_name(task, device):
        keys["backend_type"] = backend
    return keys


def bench_arguments(task: TaskSpec) -> tuple[str, ...]:
    refuse_sweeps(task.args, FLAGS, single=("-pg",))
    passed = {"prompt_tokens": 0, "decode_tokens": 0, "repeats": BENCH_REPEATS, **task.params}
    return refuse_overrides(task.args, FLAGS, passed)
