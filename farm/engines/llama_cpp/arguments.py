"""Which raw arguments a task may add to each program."""

import re

from farm.engines.llama_cpp.build import RPC, uses_bench
from farm.engines.llama_cpp.devices import devices_meant
from farm.plugin import (
    ArgumentError,
    Param,
    TaskSpec,
    flags_in,
    refuse_overrides,
    refuse_sweeps,
    whole_number,
)

_SPELLINGS = {
    "threads": ("-t", "--threads"),
    "batch": ("-b", "--batch-size"),
    "ubatch": ("-ub", "--ubatch-size"),
    "flash_attention": ("-fa", "--flash-attn"),
    "cache_type_k": ("-ctk", "--cache-type-k"),
    "cache_type_v": ("-ctv", "--cache-type-v"),
    "mmap": ("-mmp", "--mmap", "--no-mmap", "-lm", "--load-mode"),
    "split_mode": ("-sm", "--split-mode"),
    "cpu_mask": ("-C", "--cpu-mask"),
    "cpu_strict": ("--cpu-strict",),
    "cpu_moe_layers": ("-ncmoe", "--n-cpu-moe"),
    "gpu_layers": ("-ngl", "--n-gpu-layers", "--gpu-layers"),
    "backend": ("-dev", "--device"),
    "context": ("-c", "--ctx-size"),
    "temperature": ("--temp", "--temperature"),
    "seed": ("-s", "--seed"),
}
_BENCHMARK = {
    "prompt_tokens": ("-p", "--n-prompt", "--prompt", "-f", "--file"),
    "decode_tokens": ("-n", "--n-gen", "--predict", "--n-predict"),
    "depth": ("-d", "--n-depth"),
    "repeats": ("-r", "--repetitions"),
}
FLAGS = _SPELLINGS | _BENCHMARK
_EVERY_LAYER = 99
_MODEL = ("-m", "--model", "-hf", "-hfr", "--hf-repo", "-mu", "--model-url")


def checked_arguments(task: TaskSpec) -> tuple[str, ...]:
    spellings = FLAGS if task.kind == "benchmark" else _SPELLINGS
    passed = dict(task.params)
    if task.kind == "benchmark":
        passed = {"prompt_tokens": 0, "decode_tokens": 0, **passed}
    for flag, value in flags_in(task.args):
        if flag in _MODEL:
            raise ArgumentError(
                flag, f"'args' has {flag}, which names another model. List it under 'models'."
            )
        if flag in ("--host", "--port"):
            raise ArgumentError(
                flag, f"'args' has {flag}, but farm chooses where the server listens. Remove it."
            )
        if flag == "-pg":
            raise ArgumentError(
                flag, "'args' has -pg, which adds a measurement. Use 'depth' to decode after a prompt."
            )
        if flag in _SPELLINGS["backend"] and _narrows(value, task.backend or ""):
            passed.pop("backend", None)
        if flag in _SPELLINGS["gpu_layers"] and task.backend and "gpu_layers" not in passed:
            passed |= _implied_layers(task, flag, value)
    if uses_bench(task):
        refuse_sweeps(task.args, spellings, single=RPC)
    return refuse_overrides(task.args, spellings, passed)


def _narrows(devices: str, backend: str) -> bool:
    """`-dev Vulkan1` leaves `backend: vulkan` true."""
    names = tuple(re.split("[/,]", devices))
    return devices == "none" if backend.lower() == "cpu" else devices_meant(backend, names) == names


def _implied_layers(task: TaskSpec, flag: str, value: str) -> dict[str, Param]:
    """A `backend` means all layers, or none."""
    if not task.wants_accelerator and value != "0":
        raise ArgumentError(
            flag, f"'args' has {flag} {value}, which contradicts 'backend: {task.backend}'. Remove one."
        )
    means_all = value in ("-1", "all") or (whole_number(value) or 0) >= _EVERY_LAYER
    return {"gpu_layers": value if means_all or not task.wants_accelerator else "all"}
