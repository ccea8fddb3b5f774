"""What reductions, scans, sorts and matrix products owe. Integers are exact; floats get the bounds of `totals`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpuarray.testing.oracle import totals
from gpuarray.testing.oracle.dtypes import (
    COMPLEX128,
    FLOAT32,
    INT64,
    KIND,
    UINT64,
    Array,
    DType,
    Limits,
    Shape,
    astype,
    is_narrow,
    limits,
    part_dtype,
    result_type,
)
from gpuarray.testing.oracle.expectations import Bound, Bounded, Exact, Expectation, spacing
from gpuarray.testing.oracle.precise_complex import Point

_TOTALS: dict[str, Callable[..., Bound]] = {
    "sum": totals.total,
    "prod": totals.product,
    "mean": totals.mean,
    "var": totals.variance,
    "std": totals.deviation,
}


def _widened(x: Array) -> Array:
    return x.astype(FLOAT32) if is_narrow(x.dtype) else x


def _lines(x: Array, axes: tuple[int, ...]) -> list[totals.Line]:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [math.prod(x.shape[axis] for axis in group) for group in (kept, axes)]
    rows = x.astype(COMPLEX128).transpose(*kept, *axes).reshape(shape)
    return [list(map(Point.of, row)) for row in rows.tolist()]


def _bounded(shape: Shape, dtype: DType, bounds: Callable[[Limits], Iterable[Bound]]) -> Bounded:
    """Narrow floats are accumulated in float32, and rounded at the end."""

    def rounded(bound: Bound) -> Bound:
        return bound._replace(radius=bound.radius + spacing(abs(bound.exact.real) + bound.radius, dtype) / 2)

    rule = "the bound of its roundings"
    if is_narrow(dtype):
        return Bounded(shape, dtype, rule, lambda: map(rounded, bounds(limits(FLOAT32))))
    return Bounded(shape, dtype, rule, lambda: bounds(limits(dtype)))


def _total_dtype(x: Array, dtype: DType | None) -> DType:
    return {"b": INT64, "i": INT64, "u": UINT64}.get(KIND[x.dtype], x.dtype) if dtype is None else dtype


def total(
    name: str, x: Array, *, axis: Any = None, keepdims: bool = False, dtype: DType | None = None, **options: float
) -> Expectation:
    """`sum`, `prod`, `mean`, `var` or `std`."""
    x = astype(x, _total_dtype(x, dtype) if name in ("sum", "prod") else result_type(x, 0.0))
    if KIND[x.dtype] in "biu":
        return Exact(np.array(getattr(np, name)(x, axis=axis, keepdims=keepdims, dtype=x.dtype)))
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    shape = tuple(1 if a in axes else length for a, length in enumerate(x.shape) if keepdims or a not in axes)
    dtype = part_dtype(x.dtype) if name in ("var", "std") else x.dtype
    return _bounded(shape, dtype, lambda within: (_TOTALS[name](line, within, **options) for line in _lines(x, axes)))


def scan(name: str, x: Array, *, axis: int) -> Expectation:
    """The running `sum` or `prod`."""
    x, axes = astype(x, _total_dtype(x, None)), normalize_axis_tuple(axis, x.ndim)
    if KIND[x.dtype] in "iu":
        return Exact(getattr(np, f"cumulative_{name}")(x, axis=axis))

    def bounds(within: Limits) -> Iterable[Bound]:
        lines = _lines(x, axes)
        found = [_TOTALS[name](line[: stop + 1], within) for line in lines for stop in range(len(line))]
        places = np.arange(x.size).reshape(np.moveaxis(x, axis, -1).shape)
        return [found[place] for place in np.moveaxis(places, -1, axis).flat]

    return _bounded(x.shape, x.dtype, bounds)


def matmul(x1: Array, x2: Array) -> Expectation:
    """For operands of rank 2 or more."""
    dtype = result_type(x1, x2)
    a, b = astype(x1, dtype), astype(x2, dtype)
    product = np.matmul(_widened(a), _widened(b))
    if KIND[dtype] in "biu":
        return Exact(product)

    def bounds(within: Limits) -> Iterable[Bound]:
        pairs = np.broadcast_arrays(a[..., :, None, :], b.mT[..., None, :, :])
        rows, columns = (_lines(x, (x.ndim - 1,)) for x in pairs)
        return (totals.dot(row, column, within) for row, column in zip(rows, columns, strict=True))

    return _bounded(product.shape, dtype, bounds)


def extreme(name: str, x: Array, **options: Any) -> Exact:
    """`min` or `max`. Which of 0 and -0 wins depends on the order, in NumPy too."""
    wide = _widened(x)
    result = np.array(getattr(np, name)(wide, **options))
    positive, negative = (np.any((wide == 0) & (np.signbit(wide) == sign), **options) for sign in (False, True))
    return Exact(result.astype(x.dtype), positive & negative & (result == 0))


def search(name: str, x: Array, **options: Any) -> Array:
    """A function that counts or finds elements, and so is exact."""
    result = np.array(getattr(np, name)(_widened(x), **options))
    return result if result.dtype == bool else result.astype(INT64)


def argsort(x: Array, *, axis: int = -1, descending: bool = False) -> Array:
    """Stable in both directions, with NaN as the largest value."""
    if not descending:
        return search("argsort", x, axis=axis, stable=True)
    return np.asarray(x.shape[axis] - 1 - np.flip(argsort(np.flip(x, axis), axis=axis), axis))


def sort(x: Array, *, axis: int = -1, descending: bool = False) -> Array:
    return np.take_along_axis(x, argsort(x, axis=axis, descending=descending), axis)
