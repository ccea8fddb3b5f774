"""Norms, which overflow or underflow only if the result itself does."""

import math
import numbers
from typing import Any, Literal

import numpy as np

from gpuarray.api.arguments import as_axes
from gpuarray.api.conventions import widened
from gpuarray.api.creation.basic import as_array
from gpuarray.api.elementwise.logic import isfinite, where
from gpuarray.api.linalg.singular import values_of
from gpuarray.api.linalg.stacks import as_matrices, as_stack
from gpuarray.api.manipulation.views import moveaxis
from gpuarray.api.statistics import basic as statistics
from gpuarray.api.statistics.basic import Axes
from gpuarray.api.statistics.reductions import reduce
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import real
from gpuarray.core.dtypes import floating
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.linalg import stacks
from gpuarray.graph import dtypes


def _extreme(sizes: GPUArray, axes: tuple[int, ...], is_largest: bool) -> GPUArray:
    """The largest of nothing is zero. The smallest of nothing is an error."""
    return reduce("norm", "minimum" if not is_largest else "maximum" if sizes.size else "add", sizes, axes, True)


def _sum(terms: GPUArray, axes: tuple[int, ...]) -> GPUArray:
    return reduce("norm", "add", terms, axes, True)


def _scale(x: GPUArray, axes: tuple[int, ...]) -> tuple[GPUArray, GPUArray]:
    """A factor that brings the largest element near 1, and the exponent that undoes it. Neither changes a rounding."""
    largest = _extreme(abs(widened(x)), axes, True)
    limit, shifts = 1022 if largest.dtype is dtypes.float64 else 126, stacks.exponents(largest)
    for op, bound in (("maximum", -limit), ("minimum", limit)):
        shifts = compute(op, dtypes.int32, shifts, sources.constant(np.int32(bound), (), x.device))
    return stacks.scaled(sources.constant(largest.dtype.type(1), (), x.device), -shifts), shifts


def _euclidean(x: GPUArray, axes: tuple[int, ...]) -> GPUArray:
    (factor, shifts), wide = _scale(x, axes), widened(x)
    part = real(wide) * factor
    squares = part * part
    if dtypes.KIND[x.dtype] == "c":
        part = compute("imag", factor.dtype, wide) * factor
        squares = squares + part * part
    return stacks.scaled(compute("sqrt", factor.dtype, _sum(squares, axes)), shifts)


def _total(x: GPUArray, axes: tuple[int, ...]) -> GPUArray:
    """The sum of magnitudes. A plain sum may flush subnormals."""
    factor, shifts = _scale(x, axes)
    return stacks.scaled(_sum(abs(widened(x)) * factor, axes), shifts)


def _vector_norm(x: GPUArray, axes: tuple[int, ...], order: float) -> GPUArray:
    if order in (1, 2):
        return _total(x, axes) if order == 1 else _euclidean(x, axes)
    if order == 0:
        return statistics.count_nonzero(x, axis=axes, keepdims=True)
    sizes = abs(widened(x))
    if math.isinf(order):
        return _extreme(sizes, axes, order > 0)
    # Smaller powers cannot leave the range of floats, whereas a ratio of two elements could.
    if abs(order) <= 0.75 or not x.size:
        return _sum(sizes**order, axes) ** (1 / order)
    unit = _extreme(sizes, axes, order > 0)
    unit = where(isfinite(unit) & (unit > 0), unit, 1)
    return _sum((abs(widened(x)) / unit) ** order, axes) ** (1 / order) * unit


def _finished(result: GPUArray, x: GPUArray, axes: tuple[int, ...], keepdims: bool) -> GPUArray:
    shape = [1 if axis in axes else length for axis, length in enumerate(x.shape) if keepdims or axis not in axes]
    return views.copy(cast(result, dtypes.real_part(floating(x.dtype))), tuple(shape))


@memoised
def vector_norm(x: Any, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> GPUArray:
    """`sum(abs(x) ** ord) ** (1 / ord)` over some axes, or all. For `ord=0`, the count of values that are not zero."""
    x = as_array(x)
    ord = 2 if ord is None else ord
    if not isinstance(ord, numbers.Real) or math.isnan(ord):
        raise ValueError(f"vector_norm takes a real number as its order, not {ord!r}")
    axes = as_axes("vector_norm", axis, x.ndim)
    return _finished(_vector_norm(x, axes, float(ord)), x, axes, keepdims)


def _matrix_norm(name: str, x: GPUArray, order: Any) -> GPUArray:
    axes = (x.ndim - 2, x.ndim - 1)
    if order in ("fro", "f", None):
        return _euclidean(x, axes)
    if order in ("nuc", 2, -2):
        values = values_of(name, as_stack(x))
        return _total(values, (1,)) if order == "nuc" else _extreme(values, (1,), order == 2)
    if order in (1, -1, math.inf, -math.inf):
        return _extreme(_total(x, axes[:1] if order in (1, -1) else axes[1:]), axes, order in (1, math.inf))
    raise ValueError(f'{name} takes the order "fro", "nuc", 1, 2, inf or the negative of one, not {order!r}')


@memoised
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro") -> GPUArray:
    """The norm of each matrix: "fro", "nuc", 1, 2 or inf. A negative order takes the minimum instead of the maximum."""
    x = as_matrices("matrix_norm", x)
    return _finished(_matrix_norm("matrix_norm", x, ord), x, (x.ndim - 2, x.ndim - 1), keepdims)


@memoised
def norm(x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> GPUArray:
    """`vector_norm` along one axis, or `matrix_norm` over two. With no `ord` and no `axis`, that of all elements."""
    x = as_array(x)
    axes = as_axes("norm", axis, x.ndim)
    if len(axes) == 1 or (ord is None and (axis is None or len(axes) == 2)):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"norm works on one axis or two, not on {len(axes)}, unless it has neither ord nor axis")
    return _finished(_matrix_norm("norm", moveaxis(x, axes, (-2, -1)), ord), x, axes, keepdims)
