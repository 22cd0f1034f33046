"""A model's operators and where each runs, from the log of GGML_SCHED_DEBUG=2."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from farm.engines.llama_cpp.devices import is_host

_TIME = re.compile(r"[0-9]+\.[0-9]{2}\.[0-9]{3}\.[0-9]{3} [A-Z] ")
_SPLIT = re.compile(r"## SPLIT #([0-9]+): ([^\s\[]+)")
_NODE = re.compile(r"node # *[0-9]+ \( *(\w+)\): *(\S*)")
# The graph before such a line was only a trial, of an operator that may then be switched off.
_AFTER_A_TRIAL = re.compile(r"resolve_fused_ops: .*abled|: Flash Attention was auto|: fused .*abled")
_WEIGHTS = re.compile(r"- type +(\w+): +[0-9]+ tensors")
_CACHE = re.compile(r"K \((\w+)\):.*V \((\w+)\):")
_NAME_WIDTH = 10
_CUT_NAMES = {
    "FLASH_ATTN": "FLASH_ATTN_EXT",
    "GATED_DELT": "GATED_DELTA_NET",
    "GATED_LINE": "GATED_LINEAR_ATTN",
}
# Older builds print only the family. The node's name tells the member.
_FAMILIES = {
    "GLU": ("SWIGLU_OAI", "SWIGLU", "GEGLU", "REGLU"),
    "UNARY": ("SILU", "GELU", "RELU", "SIGMOID", "TANH"),
}


@dataclass(frozen=True)
class Node:
    operator: str
    device: str
    split: int


@dataclass(frozen=True)
class ModelGraph:
    passes: tuple[tuple[Node, ...], ...]
    """One for each batch size that was planned or run."""
    weight_types: tuple[str, ...]
    cache_types: tuple[str, str]
    sizes: dict[str, int]
    """By the load log's names, such as `n_embd`."""

    def operators(self, known: Collection[str], device: str | None = None) -> list[str]:
        """With a `device`, only those that run on it. `known` are whole names, for those that were cut."""
        names = {node.operator for nodes in self.passes for node in nodes if _is_on(node, device)}
        return sorted({_whole(name, known) for name in names})

    @property
    def fallbacks(self) -> dict[str, int]:
        """In the pass that changes device most often, and the most frequent first."""
        nodes = max(self.passes, key=lambda nodes: nodes[-1].split, default=())
        # Looking up the tokens is always left to the CPU, and so are the layers that were not offloaded.
        offloads_layers = any(not is_host(node.device) for node in nodes)
        on_cpu = (
            node.operator
            for node in nodes
            if node.device == "CPU" and (node.split or not (offloads_layers or node.operator == "GET_ROWS"))
        )
        return dict(Counter(on_cpu).most_common()) if nodes and nodes[-1].split else {}


def read_graph(log: str) -> ModelGraph:
    log = _TIME.sub("", log)
    passes: list[list[Node]] = []
    split, device = 0, ""
    for line in log.split("\n"):
        if found := _SPLIT.search(line):
            split, device = int(found[1]), found[2]
            if split == 0 or not passes:
                passes.append([])
        elif passes and (found := _NODE.search(line)):
            passes[-1].append(Node(_operator(found[1], found[2]), device, split))
        elif passes and _AFTER_A_TRIAL.search(line):
            passes[-1].clear()
    cache = _CACHE.search(log)
    sizes = re.findall(
        r"(?:print_info|print_meta): (n_embd|n_ff|n_head|n_embd_head_k|rope type) += \[?([0-9]{1,9})", log
    )
    return ModelGraph(
        passes=tuple(tuple(nodes) for nodes in passes if nodes),
        weight_types=tuple(dict.fromkeys(each.lower() for each in _WEIGHTS.findall(log))),
        cache_types=(cache[1].lower(), cache[2].lower()) if cache else ("f16", "f16"),
        sizes={name: int(value) for name, value in sizes},
    )


def _is_on(node: Node, device: str | None) -> bool:
    """The graph names backends, which may differ from their devices: `OpenCL` runs on `GPUOpenCL`."""
    return device is None or (node.device == device if is_host(device) else not is_host(node.device))


def _operator(printed: str, node: str) -> str:
    members = (each for each in _FAMILIES.get(printed, ()) if each in node.upper())
    return next(members, _CUT_NAMES.get(printed, printed))


def _whole(name: str, known: Collection[str]) -> str:
    if name in known or len(name) < _NAME_WIDTH:
        return name
    return min((each for each in known if each.startswith(name)), key=len, default=name)
