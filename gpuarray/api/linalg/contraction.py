"""The matrix product. Narrow dtypes are accumulated in 32 bits, and integers wrap."""

import functools
import math

import numpy as np

from gpuarray.api.creation.basic import as_arrays
from gpuarray.core.array import GPUArray, Operand
from gpuarray.core.dtypes import promote
from gpuarray.core.primitives import sources
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.reductions import contract
from gpuarray.core.shapes import broadcast
from gpuarray.graph import limits
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout, Shape
from gpuarray.graph.reductions import Factors

_SCALAR: Shape = ()
_new = tuple.__new__


def matmul(x1: Operand, x2: Operand, /) -> GPUArray:
    """`x1 @ x2`: the products of the matrices in the last two axes. Other axes broadcast.

    A vector is a row on the left and a column on the right, and the result lacks that axis.
    """
    if type(x1) is GPUArray is type(x2) and x1._device is x2._device:
        a, b = x1, x2
    else:
        a, b = as_arrays("matmul", (x1, x2))
    dtype, other = a.dtype, b.dtype
    if dtype is not other:
        dtype = promote(dtype, other)
    if len(a._shape) == 1 and a._shape == b._shape:  # often of slices that no cache has seen
        factors, shape = _new(Factors, (_as_row(a), _as_row(b))), _SCALAR
    elif len(a._shape) == 1 and len(b._shape) == 2 and a._shape[0] == b._shape[0] and b._layout is not None:
        (depth, columns), (step, stride), offset = b._layout
        lines = _new(Layout, ((columns, depth), (stride, step), offset))
        factors, shape = _new(Factors, (_as_row(a), lines)), (columns,)
        limits.check_fits(dtype, columns)
    else:
        factors, shape = _product(a._shape, a._layout, b._shape, b._layout, dtype)
    if 0 in a._shape or 0 in b._shape:
        return with_errors_of(sources.known(a, np.zeros((), dtype), shape), b)
    return contract(a, b, factors, shape, dtype)


def _as_row(vector: GPUArray) -> Layout:
    (length,), (stride,), offset = vector._layout or (vector._shape, (1,), 0)
    return _new(Layout, ((1, length), (0, stride), offset))


@functools.lru_cache(maxsize=1024)
def _product(a: Shape, left: Layout | None, b: Shape, right: Layout | None, dtype: DType) -> tuple[Factors, Shape]:
    factors, shape = _factors(left or Layout.dense(a), right or Layout.dense(b))
    limits.check_fits(dtype, math.prod(shape))
    return factors, shape


def _factors(a: Layout, b: Layout) -> tuple[Factors, Shape]:
    """Both as stacks of lines along the inner axis, and the shape of their product."""
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-min(len(b.shape), 2)]:
        raise ValueError(f"matmul cannot multiply shapes {a.shape} and {b.shape}")
    batch = broadcast("matmul", a.shape[:-2], b.shape[:-2])
    shape = batch + a.shape[-2:-1] + b.shape[-1:] * (len(b.shape) > 1)
    a = a if len(a.shape) > 1 else a.with_axis(-1)
    b = b.permuted((*range(len(b.shape) - 2), -1, -2)) if len(b.shape) > 1 else b.with_axis(-1)
    if not batch:
        return Factors(a, b), shape
    a, b = (one.broadcast(batch + one.shape[-2:]) for one in (a, b))
    if a.size and not any(b.strides[:-2]):  # one right operand: the batch may be just more rows
        rows_alone = a.reshaped((a.size // a.shape[-1], a.shape[-1]))
        if rows_alone is not None:
            return Factors(rows_alone, Layout(b.shape[-2:], b.strides[-2:], b.offset)), shape
    return Factors(a, b), shape
