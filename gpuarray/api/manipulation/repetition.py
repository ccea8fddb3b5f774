"""Repeats each element, by one count or by a count of its own, or repeats them all to fill a shape."""

import math
from typing import Any

import numpy as np

from gpuarray.api.arguments import as_axis, as_shape, common_device
from gpuarray.api.creation.basic import as_array, asarray, astype, empty, zeros
from gpuarray.api.manipulation.views import reshape
from gpuarray.core import host
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import compute
from gpuarray.core.primitives.scan import scan
from gpuarray.graph import limits
from gpuarray.graph.dtypes import int64, uint32, uint64
from gpuarray.graph.layout import Layout

#: Counts are cut to this before they are added, so that their sum cannot wrap back into range.
_TOO_MANY = limits.MAX_ELEMENTS + 1


@memoised
def repeat(a: Any, repeats: Any, axis: int | None = None) -> GPUArray:
    """Each slice along an axis, or each element of the flattened array, as many times as `repeats` says.

    That is one count or one for each. If it is a GPUArray, this waits for the device, to learn the size of the result.
    """
    x = as_array(a)
    x = views.copy(x, (x.size,) if axis is None or not x.ndim else x.shape)
    axis = as_axis("repeat", 0 if axis is None else axis, x.ndim)
    outer, length, inner = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    counts = _as_counts(repeats, x, length)
    total = _total(counts)
    if total < 0:
        raise ValueError("repeat got a negative count")
    repeated_length = total * length if counts.size == 1 else total
    if repeated_length > limits.MAX_ELEMENTS:
        raise ValueError(f"repeat would make an axis longer than the limit of {limits.MAX_ELEMENTS} elements")
    shape = as_shape((*x.shape[:axis], repeated_length, *x.shape[axis + 1 :]))
    if 0 in shape:
        return with_errors_of(empty(shape, x.dtype, device=x.device), x)
    if counts.size == 1:
        return views.copy(views.view(x, Layout((outer * length, total, inner), (inner, 0, 1))), shape)
    ends = scan("add", asarray(counts, uint32, device=x.device), 0, uint32)
    taken = tables.search(ends, sources.coordinates((total,), 0, x.device), "right")
    if x.size > length:
        lines = sources.positions(Layout((outer, total, inner), (length * inner, 0, 1)), x.device)
        taken = lines + reshape(taken, (total, 1)) * inner
    return views.copy(tables.gather(x, taken), shape)


def _as_counts(repeats: Any, x: GPUArray, length: int) -> Any:
    if isinstance(repeats, int):
        repeats = np.asarray(max(-1, min(int(repeats), _TOO_MANY)))
    elif GPUArray in host.leaf_types(repeats):
        repeats = as_array(repeats)
        common_device("repeat", [x, repeats])
    else:
        repeats = np.asarray(repeats) if np.size(repeats) else np.asarray(repeats, int64)
    if repeats.dtype.kind not in "biu":
        raise TypeError(f"repeat takes integer counts, not {repeats.dtype}")
    if repeats.shape not in ((), (1,), (length,)):
        raise ValueError(f"repeat needs one count, or a vector of {length}, and got shape {repeats.shape}")
    return repeats


def _total(counts: Any) -> int:
    """The sum of the counts, or -1 if one of them is negative."""
    if not isinstance(counts, GPUArray):
        if not counts.ndim:
            return min(max(int(counts), -1), _TOO_MANY)
        return -1 if np.any(counts < 0) else int(np.minimum(counts.astype(uint64), _TOO_MANY).sum())
    limit, failure = asarray(_TOO_MANY, uint64, device=counts.device), asarray(-1, int64, device=counts.device)
    total = compute("minimum", uint64, astype(counts, uint64), limit).sum(dtype=int64)
    return int(compute("where", int64, (counts < 0).any(), failure, total))


def resize(a: Any, new_shape: Any) -> GPUArray:
    """A new array of any shape, filled with the flattened elements of `a` again and again; with zeros if empty."""
    x, shape = as_array(a), as_shape(new_shape)
    if not x.size or 0 in shape:
        return with_errors_of(zeros(shape, x.dtype, device=x.device), x)
    return as_ndarray(tables.gather(x, sources.positions(Layout.dense(shape), x.device) % x.size))
