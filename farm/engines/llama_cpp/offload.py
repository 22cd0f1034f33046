"""The flags that put a model on the task's `backend`, and keep it off every other device."""

from dataclasses import dataclass, field

from farm.engines.llama_cpp.build import BENCH, Build, Program
from farm.engines.llama_cpp.devices import devices_meant, family_of
from farm.engines.llama_cpp.options import require
from farm.plugin import TaskSpec, UserError

_ALL_LAYERS = 999
_HIDING = {
    "cuda": ("CUDA_VISIBLE_DEVICES", "-1"),
    "rocm": ("HIP_VISIBLE_DEVICES", "-1"),
    "vulkan": ("GGML_VK_VISIBLE_DEVICES", ""),
}


@dataclass(frozen=True)
class Offload:
    flags: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)


def offload(task: TaskSpec, program: Program, build: Build) -> Offload:
    layers = task.count("gpu_layers")
    if task.backend is None:
        return Offload(() if layers is None else (require(program, "-ngl", "'gpu_layers'"), str(layers)))
    if not task.wants_accelerator:
        if layers:
            raise UserError(f"'gpu_layers: {layers}' contradicts 'backend: {task.backend}'. Remove one.")
        return _cpu_only(program, build)
    flags = ("-ngl", str(_ALL_LAYERS if layers is None else layers))
    listed = build.accelerators()
    if listed is None:
        return Offload(flags + _unlisted_choice(task.backend, program))
    meant = devices_meant(task.backend, listed)
    if meant == listed:
        return Offload(flags)
    # Naming an absent device would be refused, and another accelerator would pass for the one asked for.
    return Offload(flags + _choice(program, meant, listed)) if meant else _cpu_only(program, build)


def _cpu_only(program: Program, build: Build) -> Offload:
    """With `-ngl 0` alone, large batches still go to an accelerator."""
    no_layers = ("-ngl", "0") if program.name == BENCH else ()
    if program.offers("-dev"):
        return Offload((*no_layers, "-dev", "none"))
    if program.offers("-nopo"):
        return Offload(("-ngl", "0", "-nopo", "1"))
    # Metal takes no work for weights that it does not hold.
    if others := [name for name in build.accelerators() or () if family_of(name) not in (*_HIDING, "metal")]:
        raise UserError(
            f"this build's {program.name} cannot be kept off {others[0]}. "
            "Use a newer build, or one for the CPU alone."
        )
    return Offload(("-ngl", "0"), dict(_HIDING.values()))


def _choice(program: Program, meant: tuple[str, ...], listed: tuple[str, ...]) -> tuple[str, ...]:
    if len(meant) == 1 and not program.offers("-dev"):
        return ("-sm", "none", "-mg", str(listed.index(meant[0])))
    separator = "/" if program.name == BENCH else ","
    return (require(program, "-dev", "a choice among its devices"), separator.join(meant))


def _unlisted_choice(backend: str, program: Program) -> tuple[str, ...]:
    """Builds too old to list their devices have one kind of them, chosen by number."""
    index = backend[len(backend.rstrip("0123456789")) :]
    if index and program.usage("-dev"):
        return ("-dev", backend)  # The listing failed, and the name is all there is to go by.
    return ("-sm", "none", "-mg", index) if index else ()
