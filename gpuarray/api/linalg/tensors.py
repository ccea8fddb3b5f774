"""Contractions over chosen axes. Narrow dtypes are accumulated in 32 bits, and integers wrap."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from gpuarray.api.arguments import as_axes, as_axis, as_integers, as_shape
from gpuarray.api.creation.basic import as_arrays
from gpuarray.api.linalg.contraction import matmul
from gpuarray.api.manipulation.views import moveaxis, permute_dims, reshape
from gpuarray.api.statistics.reductions import accumulator, reduce
from gpuarray.core.array import GPUArray, Operand, as_ndarray
from gpuarray.core.composites import broadcast_to, conjugate
from gpuarray.core.dtypes import DEFAULT, promote
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.shapes import broadcast
from gpuarray.graph.dtypes import NARROW_FLOATS, uint64


def as_factors(name: str, values: Sequence[Any]) -> list[GPUArray]:
    """The operands of a product, in which a Python number is an int64 or a float of the default dtype."""
    arrays = as_arrays(name, values)
    if any(type(value) in (int, float) for value in values):
        # NumPy gives float64 for these, where our promotion would keep a narrow float, or refuse.
        return [cast(x, DEFAULT["f"]) if x.dtype in NARROW_FLOATS or x.dtype == uint64 else x for x in arrays]
    return arrays


@memoised
def tensordot(a: Operand, b: Operand, axes: Any = 2) -> GPUArray:
    """The sum of products over paired axes: two lists of them, or a count of the last of `a` and the first of `b`."""
    a, b = as_factors("tensordot", (a, b))
    if not isinstance(axes, Iterable) or getattr(axes, "ndim", 1) == 0:
        count = operator.index(axes)
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise ValueError(f"tensordot cannot contract {count} axes of shapes {a.shape} and {b.shape}")
        axes = (range(-count, 0), range(count))
    axes = [list(own) if isinstance(own, range) else own for own in axes]
    if len(axes) != 2:
        raise ValueError(f"tensordot takes a count of axes or a pair of sequences, not {axes}")
    summed = [as_axes("tensordot", as_integers(own), x.ndim) for x, own in zip((a, b), axes, strict=True)]
    if [a.shape[axis] for axis in summed[0]] != [b.shape[axis] for axis in summed[1]]:
        raise ValueError(f"tensordot cannot pair axes {summed[0]} of shape {a.shape} with {summed[1]} of {b.shape}")
    matrices, shape = [], list[int]()
    for x, own in zip((a, b), summed, strict=True):
        moved, kept = permute_dims(x, [*(axis for axis in range(x.ndim) if axis not in own), *own]), x.ndim - len(own)
        matrices.append(reshape(moved, (math.prod(moved.shape[:kept]), math.prod(moved.shape[kept:]))))
        shape += moved.shape[:kept]
    return as_ndarray(views.copy(matmul(matrices[0], matrices[1].T), as_shape(shape)))


def vecdot(x1: Operand, x2: Operand, /, *, axis: int = -1) -> GPUArray:
    """The sum of `conj(x1) * x2` along an axis of each. Other axes broadcast."""
    a, b = as_arrays("vecdot", (x1, x2))
    first, second = (as_axis("vecdot", axis, x.ndim) - x.ndim for x in (a, b))
    if a.shape[first] != b.shape[second]:
        raise ValueError(f"vecdot needs equal lengths along axis {axis}, and got shapes {a.shape} and {b.shape}")
    shared, dtype = max(first, second), promote(a.dtype, b.dtype)
    a = conjugate(a)
    if first != second:
        a, b = moveaxis(a, first, shared), moveaxis(b, second, shared)
    shape, sums = broadcast("vecdot", a.shape, b.shape), accumulator(dtype)
    # Cast behind the broadcast, or the widened operand might be stored.
    factors = [broadcast_to(x, shape) for x in (a, b)]
    products = compute("multiply", sums, *[cast(cast(x, dtype), sums) for x in factors])
    return cast(reduce("vecdot", "add", products, shared, False), dtype)
