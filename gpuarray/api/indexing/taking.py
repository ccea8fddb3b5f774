"""Picking elements along one axis, by index or by condition."""

from typing import Any

from gpuarray.api.conventions import along, deliver
from gpuarray.api.creation.basic import asarray
from gpuarray.api.indexing.bounds import from_front, integers
from gpuarray.api.manipulation.views import reshape
from gpuarray.api.sorting.operands import device_of, unrounded
from gpuarray.api.sorting.searching import flatnonzero
from gpuarray.core.array import GPUArray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, tables
from gpuarray.core.shapes import broadcast
from gpuarray.graph.layout import Layout


def _source(name: str, a: Any, other: Any, axis: int | None) -> tuple[GPUArray, int]:
    """As in NumPy, a 0-d array counts as a vector."""
    x = asarray(a, device=device_of(name, a, other))
    return along(name, x if x.ndim else reshape(x, 1), axis)


@memoised
def stepped(x: GPUArray, lines: Layout, indices: GPUArray, stride: int) -> GPUArray:
    """The elements of the base of `x` that lie `indices` strides from the positions of `lines`. The two broadcast."""
    offsets = indices if stride == 1 else indices * (stride % 2**32)
    if lines.offset or any(length != 1 for length in lines.shape) or len(lines.shape) > indices.ndim:
        offsets = sources.positions(lines, x.device) + offsets
    return tables.gather(x._root, offsets, tables.row_length(x._root.size, lines, indices.shape, [stride]))


def take(a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise") -> GPUArray:
    """The slices of `a` at `indices` along an axis; without one, the elements of the flattened array.

    An index out of range is an error, unless `mode` is "wrap" or "clip".
    """
    x, axis = _source("take", a, indices, axis)
    shape, strides, offset = x._strided
    picks = from_front("take", integers("take", indices), shape[axis], mode, x.device)
    lines = Layout(
        (*shape[:axis], *[1] * picks.ndim, *shape[axis + 1 :]),
        (*strides[:axis], *[0] * picks.ndim, *strides[axis + 1 :]),
        offset,
    )
    if trailing := x.ndim - 1 - axis:
        picks = reshape(picks, (*picks.shape, *[1] * trailing))
    return deliver(stepped(x, lines, picks, strides[axis]), out)


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> GPUArray:
    """From each line of `arr` along an axis, the elements at the same line of `indices`. Other axes broadcast."""
    name = "take_along_axis"
    x, axis = along(name, asarray(arr, device=device_of(name, arr, indices)), axis)
    given = integers(name, indices, booleans=False)
    if given.ndim != x.ndim:
        raise ValueError(f"{name} needs indices of rank {x.ndim}, and got shape {given.shape}")
    lines = x._strided._replace(shape=(*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    try:
        broadcast(name, lines.shape, given.shape)
    except ValueError as error:
        raise IndexError(str(error)) from None
    picks = from_front(name, given, x.shape[axis], "raise", x.device)
    return stepped(x, lines, picks, lines.strides[axis])


def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> GPUArray:
    """The slices along an axis where a vector is true. It waits for a condition that is on the device."""
    mask = unrounded(condition)
    if mask.ndim != 1:
        raise ValueError(f"compress takes a condition of one axis, not of shape {mask.shape}")
    return take(a, flatnonzero(mask) if isinstance(mask, GPUArray) else mask.nonzero()[0], axis, out)


def extract(condition: Any, arr: Any) -> GPUArray:
    """The elements of the flattened array where the flattened condition is true."""
    return compress(unrounded(condition).reshape(-1), arr)
