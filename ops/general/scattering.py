"""A copy of a tensor with updates at indices. Of several plain updates for one element, the last wins."""

import math
from typing import Annotated, TypeAlias

from ..arguments import checked_axis
from ..definition import onnx_operator
from ..dtypes import ALL_DTYPES, FLOATS, INTEGERS, NUMPY, Array, converted, dtype_name, namespace_of, widened
from .creation import positions
from .gathering import BY_INDEX, flat_indices, require_inside

_FUNCTIONS = {"none": None, "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum", "mean": "add"}
_ON_BOOLEANS = {"add": "logical_or", "maximum": "logical_or", "multiply": "logical_and", "minimum": "logical_and"}
Reduction: TypeAlias = Annotated[str, _FUNCTIONS]


@onnx_operator("ScatterElements", since=11, dtypes=ALL_DTYPES, widen=False, types=BY_INDEX)
def scatter_elements(
    data: Array, indices: Array, updates: Array, axis: int = 0, reduction: Reduction = "none"
) -> Array:
    """Each update goes to its own place in `data`, but to its index along `axis`."""
    name, xp = "ScatterElements", namespace_of(data)
    axis = checked_axis(name, axis, data.ndim)
    require_inside(name, data, indices, axis)
    if updates.shape != indices.shape:
        raise ValueError(f"{name} needs updates of the shape {tuple(indices.shape)}, got {tuple(updates.shape)}")
    coordinates = [positions(xp, length, each, data.ndim) for each, length in enumerate(indices.shape)]
    coordinates[axis] = indices
    return _scattered(name, data, data.ndim, flat_indices(coordinates, data.shape), updates, reduction)


@onnx_operator("Scatter", since=9, dtypes=ALL_DTYPES, widen=False, types=BY_INDEX)
def scatter(data: Array, indices: Array, updates: Array, axis: int = 0) -> Array:
    """The earlier name of ScatterElements."""
    return scatter_elements(data, indices, updates, axis)


@onnx_operator("ScatterND", since=11, dtypes=ALL_DTYPES, widen=False, types=BY_INDEX)
def scatter_nd(data: Array, indices: Array, updates: Array, reduction: Reduction = "none") -> Array:
    """Updates the slices of `data` at the tuples along the last axis of `indices`."""
    xp, depth = namespace_of(data), indices.shape[-1] if indices.ndim else -1
    if not 0 <= depth <= data.ndim or tuple(updates.shape) != (*indices.shape[:-1], *data.shape[depth:]):
        raise ValueError(
            f"ScatterND: indices of shape {tuple(indices.shape)} and updates of shape {tuple(updates.shape)} "
            f"do not fit the shape {tuple(data.shape)}"
        )
    if depth:
        rows = flat_indices(xp.unstack(indices, axis=-1), data.shape[:depth])
    else:
        rows = xp.zeros(indices.shape[:-1], dtype=xp.int64)
    return _scattered("ScatterND", data, depth, rows, updates, reduction)


def _scattered(name: str, data: Array, depth: int, rows: Array, updates: Array, reduction: str) -> Array:
    """Takes the first `depth` axes of `data` as the rows of a matrix."""
    xp, dtype, function = namespace_of(data), dtype_name(data), _FUNCTIONS[reduction]
    width, rows = math.prod(data.shape[depth:]), xp.reshape(rows, (-1,))
    matrix = xp.reshape(data, (math.prod(data.shape[:depth]), width))
    updates = xp.reshape(updates, (rows.shape[0], width))
    if reduction == "mean":
        if dtype not in FLOATS + INTEGERS:
            raise TypeError(f"{name} takes no mean of {dtype}")
        result = _mean(matrix, rows, updates)
    elif function is None:
        result = _updated(matrix, rows, updates, None)
    else:
        result = _updated(
            widened(matrix), rows, widened(updates), _ON_BOOLEANS[function] if dtype == "bool" else function
        )
    return xp.reshape(converted(result, dtype), data.shape)


def _mean(matrix: Array, rows: Array, updates: Array) -> Array:
    """The old value counts too. Integers round down, and their halves are summed apart, so that no sum overflows."""
    xp = namespace_of(matrix)
    ones = [xp.ones((x.shape[0], 1), dtype=xp.int64) for x in (matrix, updates)]
    counts = _updated(ones[0], rows, ones[1], "add")
    if dtype_name(matrix) in FLOATS:
        sums = _updated(widened(matrix), rows, widened(updates), "add")
        return sums / xp.astype(counts, sums.dtype)
    wide = "uint64" if dtype_name(matrix) == "uint64" else "int64"
    matrix, updates, counts = (converted(x, wide) for x in (matrix, updates, counts))
    high = _updated(matrix >> 32, rows, updates >> 32, "add")
    low = _updated(matrix & 0xFFFFFFFF, rows, updates & 0xFFFFFFFF, "add")
    return ((high // counts) << 32) + (((high % counts) << 32) + low) // counts


def _updated(matrix: Array, rows: Array, updates: Array, function: str | None) -> Array:
    xp = namespace_of(matrix)
    if xp.__name__ not in ("gpuarray", NUMPY):
        return _updated_by_sorting(matrix, rows, updates, function)
    result = xp.asarray(matrix, copy=True)
    if function is None:
        result[rows] = updates
    else:
        getattr(xp, function).at(result, rows, updates)
    return result


def _updated_by_sorting(matrix: Array, rows: Array, updates: Array, function: str | None) -> Array:
    """The standard has no write by indices. Each row looks up its last update, which has taken in the others."""
    xp, count = namespace_of(matrix), rows.shape[0]
    if not count:
        return matrix
    places, order = xp.arange(matrix.shape[0]), xp.argsort(rows, stable=True)
    keys, values = xp.take(places, xp.take(rows, order)), xp.take(updates, order, axis=0)
    reach = 1
    while function and reach < count:
        folded = getattr(xp, function)(values[:-reach, :], values[reach:, :])
        is_same = (keys[:-reach] == keys[reach:])[:, None]
        values, reach = xp.concat([values[:reach, :], xp.where(is_same, folded, values[reach:, :])]), 2 * reach
    last = xp.clip(xp.searchsorted(keys, places, side="right") - 1, min=0)
    found = xp.take(values, last, axis=0)
    found = getattr(xp, function)(matrix, found) if function else found
    return xp.where((xp.take(keys, last) == places)[:, None], found, matrix)
