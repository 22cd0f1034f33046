"""What a model's files say about it. Damage gives no facts and no error: the engine must be what fails."""

import json
import math
import mmap
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from farm.artifacts.files import Files, first_bytes
from farm.artifacts.selection import first_parts, gguf_parts
from farm.model import names
from farm.model.artifact import ModelFacts

GGUF = b"GGUF"
_SCALARS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_TYPES = {"mmproj": names.PROJECTOR, "imatrix": names.IMATRIX, "adapter": names.ADAPTER}
# What marked them before there was general.type.
_ARCHITECTURES = {"clip": names.PROJECTOR, "controlvector": "a control vector"}
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError, struct.error, OverflowError, RecursionError)


def read_facts(files: Files) -> ModelFacts:
    try:
        parts = [files[name] for name in sorted(files) if first_bytes(files[name]) == GGUF]
        parts = [path for path in parts if not read_non_model_kind(path)]
        facts = ModelFacts() if len(parts) == len(files) else _folder_facts(files)
        return _gguf_facts(parts) if parts and not facts.weight_bytes else facts
    except _DAMAGE:
        return ModelFacts()


def read_non_model_kind(path: Path, name: str = "") -> str | None:
    """What a file that only accompanies a model is. Its name decides only if it cannot be read as a GGUF."""
    try:
        if first_bytes(path) != GGUF:
            raise ValueError("no GGUF")
        header = _read_header(path)
        values = header.values
        # The first part of a split model may hold only its vocabulary.
        is_bare = not header.tensors and values.get("split.count", 0) < 2 and "tokenizer.ggml.model" in values
        return (
            _TYPES.get(values.get("general.type", ""))
            or _ARCHITECTURES.get(values.get("general.architecture", ""))
            or (names.VOCABULARY if is_bare else None)
        )
    except (*_DAMAGE, OSError):
        return names.non_model_kind(name or path.name)


def read_metadata(path: Path) -> dict[str, Any]:
    """A GGUF's keys with their whole values, the vocabulary too, which a split one has in its first part.

    Empty for a damaged file.
    """
    try:
        return _read_header(path, whole=True).values if first_bytes(path) == GGUF else {}
    except _DAMAGE:
        return {}


@dataclass(frozen=True)
class Tensor:
    kind: int
    rows: int
    size: int
    start: int
    file: Path


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Where a GGUF's tensors lie, in all its parts. Empty if one of them is damaged."""
    parts = [path.with_name(name) for name in gguf_parts(first_parts([path.name])[0])] or [path]
    try:
        return {name: each for part in parts for name, each in _read_header(part).tensors.items()}
    except (*_DAMAGE, FileNotFoundError):
        return {}


@dataclass(frozen=True)
class _Header:
    values: dict[str, Any]
    tensors: dict[str, Tensor]


class _Cursor:
    """gguf's own reader takes seconds over a vocabulary, which this skips."""

    def __init__(self, data: mmap.mmap, whole: bool) -> None:
        self.data = data
        self.whole = whole
        self.offset = len(GGUF)

    def number(self, code: str) -> Any:
        (value,) = struct.unpack_from("<" + code, self.data, self.offset)
        self.offset += struct.calcsize(code)
        return value

    def text(self) -> str:
        length = self.number("Q")
        self.offset += length
        return self.data[self.offset - length : self.offset][: None if self.whole else 256].decode(
            errors="replace"
        )

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.text()
        if kind != _ARRAY:
            return self.number(_SCALARS[kind])
        item, count = self.number("I"), self.number("Q")
        if self.whole:
            return [self.value(item) for _ in range(count)]
        if item in _SCALARS:
            self.offset += count * struct.calcsize(_SCALARS[item])
        else:
            for _ in range(count):
                self.value(item)
        return None


def _read_header(path: Path, *, whole: bool = False) -> _Header:
    from gguf import GGML_QUANT_SIZES

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        cursor = _Cursor(data, whole)
        version, tensors, keys = cursor.number("I"), cursor.number("Q"), cursor.number("Q")
        if version not in (2, 3):
            raise ValueError("unknown version")
        values = {cursor.text(): cursor.value(cursor.number("I")) for _ in range(keys)}
        found = {}
        for _ in range(tensors):
            name = cursor.text()
            shape = [cursor.number("Q") for _ in range(min(cursor.number("I"), 4))]
            block, block_bytes = GGML_QUANT_SIZES[kind := cursor.number("I")]
            size = math.prod(shape) // block * block_bytes
            found[name] = Tensor(kind, math.prod(shape[1:]), size, cursor.number("Q"), path)
        base = cursor.offset + (-cursor.offset % (values.get("general.alignment") or 32) if tensors else 0)
        if base + max((each.start + each.size for each in found.values()), default=0) > len(data):
            raise ValueError("truncated")
    return _Header(values, {name: replace(each, start=base + each.start) for name, each in found.items()})


def _gguf_facts(parts: list[Path]) -> ModelFacts:
    headers = [_read_header(part) for part in parts]
    values = headers[0].values
    if values.get("split.count", 1) not in (0, len(parts)):
        return ModelFacts()
    sizes = {name: each.size for header in headers for name, each in header.tensors.items()}
    architecture = values.get("general.architecture")
    experts = values.get(f"{architecture}.expert_count")
    active = values.get(f"{architecture}.expert_used_count", 0) / experts if experts else 1
    return ModelFacts(
        architecture=architecture,
        quantization=_quantization(values.get("general.file_type")),
        layers=values.get(f"{architecture}.block_count"),
        weight_bytes=sum(sizes.values()) or None,
        bytes_per_token=_bytes_per_token(sizes, active) or None,
    )


def _bytes_per_token(sizes: dict[str, int], active_experts: float) -> int:
    # Only one row of a look-up table is read, unless the table is also the output layer.
    tables = {"per_layer_token_embd.weight", "position_embd.weight"}
    if "output.weight" in sizes:
        tables.add("token_embd.weight")
    read = (
        size * (active_experts if "_exps" in name else 1)
        for name, size in sizes.items()
        if name not in tables
    )
    return int(sum(read))


def _quantization(file_type: int | None) -> str | None:
    from gguf import LlamaFileType

    known = {each.value: each.name.partition("_")[2].lower() for each in LlamaFileType}
    return known.get(file_type) or None if file_type is not None else None


def _folder_facts(files: Files) -> ModelFacts:
    config: dict[str, Any] = {}
    for name in ("config.json", "llm_config.json"):
        if name in files:
            config |= json.loads(files[name].read_bytes())
    if weights := files.get(config.get("llm_weight", "llm.mnn.weight")):
        size = weights.stat().st_size
        # The file may also hold idle experts, so it bounds a token's reads only for a dense model.
        dense = not any("expert" in key or "moe" in f"{key} {config.get('model_type')}" for key in config)
        return ModelFacts(
            architecture=config.get("model_type"),
            layers=config.get("layer_nums"),
            weight_bytes=size or None,
            bytes_per_token=size if size and dense else None,
        )
    size = sum(
        path.stat().st_size for name, path in files.items() if name.endswith((".safetensors", ".mllm"))
    )
    return ModelFacts(
        architecture=config.get("model_type"),
        layers=config.get("num_hidden_layers"),
        weight_bytes=size or None,
    )
