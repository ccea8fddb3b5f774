"""NumPy's products, in which a Python number counts as an array and so is not weak."""

import itertools
from collections.abc import Iterable
from typing import Any

from numpy.linalg import LinAlgError

from gpuarray.api.arguments import as_axes, as_axis
from gpuarray.api.conventions import deliver
from gpuarray.api.creation.basic import as_array, as_arrays
from gpuarray.api.linalg import diagonals
from gpuarray.api.linalg.contraction import matmul
from gpuarray.api.linalg.tensors import as_factors, tensordot, vecdot
from gpuarray.api.manipulation.joining import stack
from gpuarray.api.manipulation.views import moveaxis, reshape, unstack
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promote
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import cast


def dot(a: Any, b: Any, out: GPUArray | None = None) -> GPUArray:
    """The sum of products over the last axis of `a` and the last but one of `b`, or its only one. Scalars multiply."""
    if type(a) is not GPUArray or type(b) is not GPUArray:
        a, b = as_factors("dot", (a, b))
    if not a._shape or not b._shape:
        result: GPUArray = a * b
    else:
        result = matmul(a, b) if len(b._shape) <= 2 else tensordot(a, b, (-1, -2))
    return result if out is None else deliver(result, out)


@memoised
def inner(a: Any, b: Any, /) -> GPUArray:
    """The sum of products over the last axis of each. Scalars multiply."""
    x, y = as_factors("inner", (a, b))
    return tensordot(x, y, (-1, -1)) if x.ndim and y.ndim > 1 else dot(x, y)


@memoised
def vdot(a: Any, b: Any, /) -> GPUArray:
    """The sum of `conj(a) * b` over all elements, in row-major order."""
    return vecdot(*[reshape(x, (x.size,)) for x in as_factors("vdot", (a, b))])


@memoised
def outer(a: Any, b: Any, out: GPUArray | None = None) -> GPUArray:
    """The matrix of the products of each element of `a` with each of `b`."""
    x, y = as_factors("outer", (a, b))
    return deliver(reshape(x, (x.size, 1)) * (y if y.ndim == 1 else reshape(y, (y.size,))), out)


@memoised
def kron(a: Any, b: Any) -> GPUArray:
    """The Kronecker product: a block for each element of `a`, which holds `b` times that element."""
    x, y = as_factors("kron", (a, b))
    rank = max(x.ndim, y.ndim)
    pairs = list(zip(*[(1,) * (rank - one.ndim) + one.shape for one in (x, y)], strict=True))
    # Axes of length 1 are left out, or twice the rank might be past the limit.
    axes = [(length, side) for pair in pairs for side, length in enumerate(pair) if length != 1]
    x, y = (reshape(one, [length if side == own else 1 for length, side in axes]) for own, one in enumerate((x, y)))
    return views.copy(x * y, tuple([first * second for first, second in pairs]))


@memoised
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: GPUArray | None = None
) -> GPUArray:
    """The sum of a diagonal of the matrices in two axes."""
    x = as_array(a)
    if x.ndim < 2:
        raise ValueError(f"trace needs at least two axes, and got shape {x.shape}")
    matrices = moveaxis(x, as_axes("trace", (axis1, axis2), x.ndim), (-2, -1))
    return deliver(diagonals.trace(matrices, offset=offset, dtype=dtype), out, "unsafe")


@memoised
def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> GPUArray:
    """The cross products of the vectors along `axisa` and `axisb`, laid along `axisc`. `axis` sets all three.

    A vector of length 2 has no third component, and two of them give only the third.
    """
    arrays, axes = as_arrays("cross", (a, b)), (axisa, axisb, axisc) if axis is None else (axis,) * 3
    dtype = promote(arrays[0].dtype, arrays[1].dtype)
    arrays = [moveaxis(cast(x, dtype), as_axis("cross", own, x.ndim), -1) for x, own in zip(arrays, axes, strict=False)]
    if any(x.shape[-1] not in (2, 3) for x in arrays):
        raise ValueError(f"cross takes vectors of length 2 or 3, not {arrays[0].shape[-1]} and {arrays[1].shape[-1]}")
    u, v = (unstack(x, axis=-1) for x in arrays)
    third = u[0] * v[1] - u[1] * v[0]
    if len(u) == len(v) == 2:
        return third
    if len(u) == 2:
        first, second = u[1] * v[2], -(u[0] * v[2])
    elif len(v) == 2:
        first, second = -(u[2] * v[1]), u[2] * v[0]
    else:
        first, second = u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2]
    return moveaxis(stack([first, second, third], axis=-1), -1, axes[2])


def multi_dot(arrays: Iterable[Any], *, out: GPUArray | None = None) -> GPUArray:
    """The product of a chain of matrices, in the order with the fewest multiplications. Its ends may be vectors."""
    chain = as_factors("multi_dot", list(arrays))
    if len(chain) < 2:
        raise ValueError(f"multi_dot needs at least two arrays, and got {len(chain)}")
    if len(chain) == 2:
        return dot(chain[0], chain[1], out)
    if any(x.ndim != 2 for x in chain[1:-1]) or not {chain[0].ndim, chain[-1].ndim} <= {1, 2}:
        raise LinAlgError(f"multi_dot takes matrices, and vectors at the ends, not shapes {[x.shape for x in chain]}")
    rows, columns = chain[0].shape[:-1] or (1,), chain[-1].shape[1:] or (1,)
    splits = _cheapest_splits([*rows, *[len(x) for x in chain[1:]], *columns])

    def product(start: int, stop: int) -> GPUArray:
        if stop - start == 1:
            return chain[start]
        return matmul(product(start, splits[start, stop]), product(splits[start, stop], stop))

    return deliver(product(0, len(chain)), out)


def _cheapest_splits(sides: list[int]) -> dict[tuple[int, int], int]:
    """Where to split each run of a chain whose matrix `i` has the shape `sides[i : i + 2]`."""
    costs, splits = dict.fromkeys(itertools.pairwise(range(len(sides))), 0), {}
    for count in range(2, len(sides)):
        for start in range(len(sides) - count):
            stop = start + count
            costs[start, stop], splits[start, stop] = min(
                (costs[start, split] + costs[split, stop] + sides[start] * sides[split] * sides[stop], split)
                for split in range(start + 1, stop)
            )
    return splits
