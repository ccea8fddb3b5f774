"""What is built on the sort: several keys, partitions, and the largest values."""

import operator
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuarray.api.arguments import as_axis
from gpuarray.api.conventions import along, as_array, as_arrays, part
from gpuarray.api.creation.basic import asarray
from gpuarray.api.manipulation.views import moveaxis
from gpuarray.api.sorting.basic import check_no_fields, lexical_indices, reordered, sort, sorting_indices
from gpuarray.api.sorting.operands import anywhere, unless, unrounded
from gpuarray.api.sorting.ranks import first_indices, is_worth_selecting, partitioning_indices
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import DEFAULT
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.indices import as_indices
from gpuarray.core.primitives.views import copy
from gpuarray.graph.dtypes import KIND, complex64, complex128, float64, int64


class TopKResult(NamedTuple):
    """What `top_k` returns."""

    values: GPUArray
    indices: GPUArray


def lexsort(keys: Any, axis: int = -1) -> GPUArray:
    """The indices that sort by the last key, its ties by the one before, and so on."""
    rows = [keys[row] for row in range(len(keys))]
    if not rows:
        raise TypeError("lexsort needs at least one key")
    arrays = as_arrays("lexsort", [unrounded(row) for row in rows])
    if len(shapes := {x.shape for x in arrays}) > 1:
        raise ValueError(f"lexsort needs keys of one shape, and got {sorted(shapes)}")
    if not arrays[0].ndim and axis in (0, -1):
        return sources.known(arrays[0], np.int64(0), ())
    axis = as_axis("lexsort", axis, arrays[0].ndim)
    return as_indices(lexical_indices(arrays, axis), arrays[0].shape[axis])


def sort_complex(a: Any) -> GPUArray:
    """The last axis sorted, as complex numbers."""
    x = sort(as_array(a))
    if KIND[x.dtype] == "c":
        return x
    if KIND[x.dtype] in "iu" and x.dtype.itemsize <= 2:
        return cast(x, complex64)
    return cast(x, complex128 if x.dtype == float64 else DEFAULT["c"])


def _partitioned(
    name: str, a: Any, kth: Any, axis: int | None, kind: str, order: None
) -> tuple[GPUArray, GPUArray, int]:
    """The array, the uint32 indices that partition it, and their axis."""
    check_no_fields(name, order)
    if kind != "introselect":
        raise ValueError(f"{name} takes only kind='introselect', not {kind!r}")
    x, axis = along(name, a, axis)
    places = unrounded(kth)
    if KIND[places.dtype] not in "iu" and places.size:
        raise (ValueError if KIND[places.dtype] == "b" else TypeError)(
            f"{name} takes integers as kth, not {places.dtype}"
        )
    if places.ndim > 1:
        raise ValueError(f"{name} takes an integer or a vector as kth, not shape {places.shape}")
    outside = (places < -x.shape[axis]) | (places >= x.shape[axis])
    message = f"{name} got a kth out of bounds for an axis of length {x.shape[axis]}"
    x = unless(anywhere(outside), x, message) if x.size else x
    if not is_worth_selecting(x, places.size, axis):
        return x, sorting_indices(x, axis), axis
    ranks = asarray(places.astype(int64).reshape(-1) % x.shape[axis], device=x.device)
    return x, moveaxis(partitioning_indices(moveaxis(x, axis, -1), ranks), -1, axis), axis


def partition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None) -> GPUArray:
    """A copy in which nothing before a `kth` element is larger, and nothing behind it smaller."""
    x, indices, axis = _partitioned("partition", a, kth, axis, kind, order)
    return reordered(x, indices, axis) if x.size else copy(x)


def argpartition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None) -> GPUArray:
    """The indices that rearrange `a` as `partition` does."""
    x, indices, axis = _partitioned("argpartition", a, kth, axis, kind, order)
    return as_indices(indices, x.shape[axis])


def top_k(
    x: Any, k: int, /, *, axis: int | None = -1, mode: Literal["largest", "smallest"] = "largest", sorted: bool = True
) -> TopKResult:
    """The `k` largest or smallest values along an axis, and their indices.

    The most extreme always comes first, and of equal values the earliest. NaN comes last in both modes.
    """
    if mode not in ("largest", "smallest"):
        raise ValueError(f"top_k takes mode='largest' or mode='smallest', not {mode!r}")
    x, axis = along("top_k", x, axis)
    if not 0 <= operator.index(k) <= x.shape[axis]:
        raise ValueError(f"top_k cannot take k={k} values from an axis of length {x.shape[axis]}")
    keys, descending = (-x, False) if mode == "largest" and KIND[x.dtype] in "fc" else (x, mode == "largest")
    indices = _leading(keys, operator.index(k), axis, descending)
    return TopKResult(reordered(x, indices, axis), as_indices(indices, x.shape[axis]))


def _leading(x: GPUArray, count: int, axis: int, descending: bool) -> GPUArray:
    """The first `count` of `sorting_indices`. If they are few, only they are sorted."""
    if not (0 < 4 * count <= x.shape[axis] and is_worth_selecting(x, 1, axis)):
        return part(sorting_indices(x, axis, descending), axis, slice(count))
    rows, last = moveaxis(x, axis, -1), x.ndim - 1
    chosen = first_indices(rows, count, descending)
    order = sorting_indices(reordered(rows, chosen, last), last, descending)
    return moveaxis(reordered(chosen, order, last), -1, axis)
