"""Finding the values that are not zero, and the places of values in a sorted array."""

from typing import Any, Literal

import numpy as np

from gpuarray.api.conventions import as_array
from gpuarray.api.creation.basic import asarray
from gpuarray.api.elementwise.logic import where
from gpuarray.api.manipulation.joining import stack
from gpuarray.api.manipulation.views import reshape
from gpuarray.api.sorting.operands import anywhere, device_of, paired, together, unless, unrounded
from gpuarray.core import masked
from gpuarray.core.array import GPUArray
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, tables
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.scan import scan
from gpuarray.core.primitives.views import view
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, int64, uint32
from gpuarray.graph.layout import Layout

#: Searching the running count for each index takes one kernel, and scattering the indices two. It pays up to here.
_FEW_LOADS = 1 << 23


def true_positions(mask: GPUArray, count: int | None = None) -> tuple[GPUArray, GPUArray]:
    """The uint32 indices of the true values of a vector, and their running count. Waits to read a missing `count`."""
    ranks = scan("add", mask, 0, uint32)
    if count is None:
        count = int(sources.download(view(ranks, Layout((), (), mask.size - 1)))) if mask.size else 0
    if count and count * mask.size.bit_length() <= max(mask.size, _FEW_LOADS):
        return tables.search(ranks, sources.coordinates((count,), 0, mask.device), "right"), ranks
    found = sources.known(mask, np.uint32(0), (count,))
    indices = sources.coordinates(mask.shape, 0, mask.device)
    return tables.scatter(found, where(mask, ranks - 1, tables.NOWHERE), indices), ranks


def find(mask: GPUArray, others: GPUArray | None) -> GPUArray:
    """The uint32 row-major indices of the true values of a boolean array. Those of the `others` spare it a wait."""
    if others is None:
        return true_positions(reshape(mask, -1))[0]
    count = mask.size - others.size
    if not count or count * others.size.bit_length() > max(mask.size, _FEW_LOADS):
        return true_positions(reshape(mask, -1), count)[0]
    turns = sources.coordinates((count,), 0, mask.device)
    true_before = others - sources.coordinates(others.shape, 0, mask.device)
    return turns + insertion_points(true_before, turns, "right")


def _flat_positions(x: GPUArray) -> GPUArray:
    return masked.places(cast(x, dtypes.bool), find)


def nonzero(a: Any) -> tuple[GPUArray, ...]:
    """For each axis, the coordinates of the values that are not zero. This waits for the device, to learn how many."""
    x = as_array(a)
    if not x.ndim:
        raise ValueError("nonzero needs an array with at least one axis")
    rest, coordinates = _flat_positions(x), []
    for length in x.shape[:0:-1]:
        coordinates.append(rest % length)
        rest = rest // length
    return tuple(cast(coordinate, int64) for coordinate in (rest, *coordinates[::-1]))


def flatnonzero(a: Any) -> GPUArray:
    """`nonzero` of the flattened array."""
    return cast(_flat_positions(as_array(a)), int64)


def argwhere(a: Any) -> GPUArray:
    """The coordinates of each value that is not zero, as a row. This waits for the device."""
    x = as_array(a)
    if not x.ndim:
        return sources.constant(np.int64(0), (_flat_positions(x).size, 0), x.device)
    return stack(nonzero(x), axis=1)


def insertion_points(ordered: GPUArray, values: GPUArray, side: str) -> GPUArray:
    """`searchsorted` as uint32, for arrays of one dtype. It fuses like any elementwise primitive."""
    if not ordered.size:
        return with_errors_of(sources.known(values, np.uint32(0), values.shape), ordered)
    return tables.search(ordered, values, side)


def searchsorted(a: Any, v: Any, side: Literal["left", "right"] = "left", sorter: Any = None) -> GPUArray:
    """Where the values `v` would go in the ascending vector `a`, or in `a[sorter]`: before or behind their ties."""
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted takes side='left' or side='right', not {side!r}")
    table, values = paired(a, v)
    if table.ndim != 1:
        raise ValueError(f"searchsorted searches an array of one axis, not one of shape {table.shape}")
    if sorter is not None:
        table = asarray(table, device=device_of("searchsorted", table, values, sorter))[_as_sorter(sorter, table.size)]
    if isinstance(table, GPUArray) and KIND[table.dtype] in "iu" and isinstance(v, int | np.integer):
        limits = np.iinfo(table.dtype)
        if not limits.min <= int(v) <= limits.max:
            return sources.known(table, np.int64(0 if v < 0 else table.size), ())
    ordered, wanted = together("searchsorted", table, values)
    return cast(insertion_points(ordered, wanted, side), int64)


def _as_sorter(sorter: Any, length: int) -> Any:
    indices = unrounded(sorter)
    if KIND[indices.dtype] not in "iu" and indices.size:
        raise TypeError(f"searchsorted takes an integer sorter, not one of {indices.dtype}")
    if indices.shape != (length,):
        raise ValueError(f"searchsorted needs a sorter of shape {(length,)}, and got {indices.shape}")
    return indices if length else slice(None)


@memoised
def digitize(x: Any, bins: Any, right: bool = False) -> GPUArray:
    """The number of the bin that holds each value, for edges that rise or fall. `right` closes bins on that side."""
    data, given = unrounded(x), unrounded(bins)
    if "c" in (KIND[data.dtype], KIND[given.dtype]):
        raise TypeError("digitize does not take complex numbers")
    if given.ndim != 1:
        raise ValueError(f"digitize takes bins of one axis, not of shape {given.shape}")
    values, edges = together("digitize", data, given)
    rises, falls = anywhere(given[1:] > given[:-1]), anywhere(given[1:] < given[:-1])

    def by_direction(falling: GPUArray, rising: GPUArray) -> GPUArray:
        return where(falls, falling, rising) if isinstance(falls, GPUArray) else falling if falls else rising

    places = insertion_points(by_direction(edges[::-1], edges), values, "left" if right else "right")
    numbers = cast(by_direction(edges.size - places, places), int64)
    return unless(rises & falls, numbers, "digitize needs bins that only rise or only fall")
