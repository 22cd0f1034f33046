"""Reads what llama.cpp says while it loads a model: which model, and onto which devices."""

import re
from collections.abc import Iterable

from farm.engines.llama_cpp.clues import CluedPattern
from farm.engines.llama_cpp.devices import is_host
from farm.plugin import Placement, names_experts

_LOAD_BEGINS = re.compile(r"llama_model_loader: loaded meta data")
_BEFORE_BUFFERS = re.compile(r"llama_model_loader: |print_info: |llm_load_print_meta: |load_tensors: [lgo]")
_USING = re.compile(r": using device (\S+)")
_OFFLOADED = re.compile(r"offloaded ([0-9]{1,6})/([0-9]{1,6}) layers to GPU")
_SIZE = r"buffer size = +([0-9]{1,12}\.[0-9]+) MiB"
_WEIGHTS = CluedPattern(rf"load_tensors: +(\S+) (?:model )?{_SIZE}", clues=("buffer size =",))
_WORKING = CluedPattern(rf": +(\S+) +(?:KV|compute) {_SIZE}", clues=("buffer size =",))
# One count, or that of a full batch and that of a single token.
_SPLITS = CluedPattern(
    r"\bgraph\b[^\n]{0,80}?\bsplits ?[=:] ([0-9]{1,9})"
    r"(?:(?: \(with bs=[0-9]+\),| /) ([0-9]{1,9})(?: \(with bs=1\))?)?(?:, [a-z][^\n]*|[ \t]*)\n",
    clues=("splits",),
)
_FILE_SIZE = CluedPattern(
    r"(?:file|model) size += ([0-9]{1,9}\.[0-9]+) ([MG])iB", clues=("file size", "model size")
)
_EXPERTS = CluedPattern(
    r"\bn_expert += [1-9]|\.expert_count +u32 += [1-9]|draft acceptance|n_drafted +=",
    clues=("expert", "draft"),
)
_NO_EXPERTS = CluedPattern(r"\bn_expert += 0", clues=("n_expert",))
_LEAST_ACCOUNTED = 0.6


def read_placement(log: str, *, whole: bool, model_bytes: int | None = None) -> Placement:
    """`whole` says that nothing can have been cut from the start of the log."""
    # Fitting a model to memory loads it several times on trial. The last load is the real one.
    starts = [found.start() for found in _LOAD_BEGINS.finditer(log)]
    last = log[starts[-1] :] if starts else log
    buffers = list(_WEIGHTS.finditer(last))
    weights = {name: round(size * 2**20) for name, size in _sum_by_name(buffers)}
    working = [name for name, size in _WORKING.findall(last) if float(size)]
    on_accelerators = sum(size for name, size in weights.items() if not is_host(name))
    from_the_start = buffers and (whole or _BEFORE_BUFFERS.search(last, 0, buffers[0].start()))
    used = _accelerators([*_USING.findall(log), *weights, *working])
    # Buffers that are too small for the model show that another's line was reworded or lost.
    if size := model_bytes or weight_bytes(last):
        all_buffers = sum(weights.values()) >= _LEAST_ACCOUNTED * size
    else:
        all_buffers = not used or not all(map(is_host, weights))
    load_log = bool(from_the_start) and all_buffers
    offloaded = _OFFLOADED.search(last)
    splits = _SPLITS.findall(last)
    return Placement(
        accelerators=used,
        load_log=load_log,
        layers_offloaded=int(offloaded[1]) if offloaded else None,
        layers=int(offloaded[2]) if offloaded else None,
        accelerator_bytes=on_accelerators if load_log or on_accelerators else None,
        host_bytes=sum(weights.values()) - on_accelerators if weights and all_buffers else None,
        graph_splits=max((int(single or batch) for batch, single in splits), default=None),
        batch_splits=max((int(batch) for batch, single in splits if single), default=None),
    )


def unread_parts(placement: Placement) -> tuple[str, ...]:
    """What a whole load log tells of a model on an accelerator, and this one did not."""
    parts = {
        "how many layers were offloaded": placement.layers,
        "the size of the weights' buffers": placement.accelerator_bytes,
        "the number of graph splits": placement.graph_splits,
    }
    return tuple(part for part, value in parts.items() if value is None)


def weight_bytes(log: str) -> int | None:
    found = _FILE_SIZE.search(log)
    return round(float(found[1]) * (2**20 if found[2] == "M" else 2**30)) if found else None


def is_sparse(log: str, names: Iterable[str]) -> bool:
    """The log's count of experts decides. Without one, the model's names do."""
    if _EXPERTS.search(log):
        return True
    return any(map(names_experts, names)) and not _NO_EXPERTS.search(log)


def _sum_by_name(buffers: list[re.Match[str]]) -> Iterable[tuple[str, float]]:
    sizes: dict[str, float] = {}
    for name, size in (found.groups() for found in buffers):
        sizes[name] = sizes.get(name, 0) + float(size)
    return sizes.items()


def _accelerators(buffers: list[str]) -> tuple[str, ...]:
    """`Metal_Mapped`, `HTP0-REPACK` and `RPC0[host:port]` are buffers of `Metal`, `HTP0` and `RPC0`."""
    devices = (re.sub(r"[-_](?:Mapped|Private|Split|REPACK)$|(?<=[0-9])\[.*", "", name) for name in buffers)
    return tuple(dict.fromkeys(device for device in devices if not is_host(device)))
