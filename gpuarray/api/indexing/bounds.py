"""Arrays of indices as functions take them: their dtype, their modes, and the error of one that is out of range."""

from typing import Any

import numpy as np

from gpuarray.api.elementwise.arithmetic import maximum, minimum
from gpuarray.api.indexing.keys import check_range
from gpuarray.api.sorting.operands import Data, anywhere, unless, unrounded
from gpuarray.core.array import GPUArray
from gpuarray.core.primitives import indices as primitives
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.elementwise import cast
from gpuarray.graph.dtypes import KIND, DType, int64, uint32
from gpuarray.graph.limits import MAX_ELEMENTS
from gpuarray.runtime.device import Device


class IndexDTypeError(TypeError, IndexError):
    """Indices that are not integers. NumPy's functions raise one kind or the other."""


def converted(data: Data, dtype: DType) -> Data:
    return cast(data, dtype) if isinstance(data, GPUArray) else data.astype(dtype, copy=False)


def integers(name: str, indices: Any, booleans: bool = True) -> Data:
    """Booleans, if they are allowed, count as 0 and 1, and are no mask."""
    data = unrounded(indices)
    if KIND[data.dtype] in "iu":
        return data
    if (booleans and KIND[data.dtype] == "b") or not (data.size or isinstance(data, GPUArray)):
        return converted(data, int64)
    raise IndexDTypeError(f"{name} takes integer indices, not {data.dtype}")


def by_mode(name: str, indices: Data, length: int, mode: str) -> Data:
    """Indices wrapped or clipped into `range(length)`, or for "raise" as they are."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"{name} takes mode='raise', 'wrap' or 'clip', not {mode!r}")
    if mode == "raise" or not length:
        return indices
    if length > np.iinfo(indices.dtype).max:
        indices = converted(indices, int64)
    if not isinstance(indices, GPUArray):
        return np.asarray(indices % length if mode == "wrap" else np.clip(indices, 0, length - 1))
    return indices % length if mode == "wrap" else minimum(maximum(indices, 0), length - 1)


def from_front(name: str, indices: Data, length: int, mode: str, device: Device) -> GPUArray:
    """uint32 indices counted from the front. One out of range raises at once if the host knows, and otherwise later."""
    indices = by_mode(name, indices, length, mode)
    if indices.size and not length:
        raise IndexError(f"{name} got indices for an axis of length 0, where all are out of range")
    if not isinstance(indices, GPUArray):
        if indices.size:
            check_range(int(indices.min()), int(indices.max()), length)
        return sources.upload(np.asarray(indices.astype(int64) % max(length, 1)).astype(uint32), device)
    return in_range(indices, length, f"{name} got an index out of range") if mode == "raise" else cast(indices, uint32)


def in_range(indices: GPUArray, length: int, message: str) -> GPUArray:
    """`from_front` for indices on the device."""
    if indices.size <= MAX_ELEMENTS:
        return primitives.from_front(indices, length, message)
    failed = anywhere((indices < -length) | (indices >= length))  # such a broadcast is reduced in pieces
    return unless(failed, cast(cast(indices, int64) % length, uint32), message, IndexError)
