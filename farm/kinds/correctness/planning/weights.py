"""Finds damaged tensors that KL divergence misses: under a quantization's own loss, or in unread rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType, quants
from numpy.typing import NDArray

from farm.artifacts.facts import read_tensors
from farm.model.prompts import FileFault

_MOST_ROWS = 128
_OWN_ERROR_FACTOR = 1.5
_LEAST_ERROR = 0.05


class _Weights:
    def __init__(self, path: Path) -> None:
        self.tensors = read_tensors(path)
        files = {tensor.file for tensor in self.tensors.values()}
        self._bytes = {file: np.memmap(file, np.uint8, "r") for file in files}

    def rows(self, name: str) -> NDArray[np.uint8]:
        tensor = self.tensors[name]
        return np.asarray(self._bytes[tensor.file][tensor.start :][: tensor.size]).reshape(tensor.rows, -1)

    def values(self, name: str, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        with np.errstate(all="ignore"):
            return quants.dequantize(self.rows(name)[rows], GGMLQuantizationType(self.tensors[name].kind))


def other_weights(model: Path, *, twin: Path, reference: Path) -> Iterator[FileFault]:
    """Only where most tensors are the healthy twin's, byte for byte: retraining and rescaling change all."""
    own, healthy, right = _Weights(model), _Weights(twin), _Weights(reference)
    names = [name for name in right.tensors if _layout(own, name) == _layout(healthy, name) is not None]
    changed = {name: np.flatnonzero((own.rows(name) != healthy.rows(name)).any(axis=1)) for name in names}
    matrices = [name for name in names if own.tensors[name].rows > 1]
    if sum(not changed[name].size for name in matrices) <= len(matrices) / 2:
        return
    damaged = []
    for name in (name for name in names if changed[name].size):
        rows = changed[name][:_MOST_ROWS]
        error, usual = (_error(each.values(name, rows), right.values(name, rows)) for each in (own, healthy))
        # Written so that NaN counts as too far.
        if not error <= max(_OWN_ERROR_FACTOR * usual, _LEAST_ERROR):
            damaged.append((name, error, usual))
    if damaged:
        name, error, usual = damaged[0]
        count = "1 row is" if changed[name].size == 1 else f"{changed[name].size:,} rows are"
        distance = f"{error:.0%} off" if np.isfinite(error) else "partly not numbers"
        yield FileFault(
            code="weights-differ",
            message=f"{len(damaged)} of {len(names)} tensors are not the reference's. In the first, {name}, "
            f"{count} {distance}; quantizing accounts for {usual:.0%}.",
            proves=True,
        )


def _layout(weights: _Weights, name: str) -> tuple[int, int, int] | None:
    tensor = weights.tensors.get(name)
    return (tensor.kind, tensor.rows, tensor.size) if tensor and tensor.size else None


def _error(values: NDArray[np.float32], right: NDArray[np.float32]) -> float:
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(values - right) / max(float(np.linalg.norm(right)), 1e-12))
