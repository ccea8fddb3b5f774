"""Scaling, padding and masks for stacks of matrices. Being written in primitives, they serve the namespace too."""

from collections.abc import Sequence

from numpy.linalg import LinAlgError

from gpuarray.compiler.math.exponents import OF_NONFINITE
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import conjugate
from gpuarray.core.primitives import sources, tables, views
from gpuarray.core.primitives.checks import checked
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.reductions import fold
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import real_part
from gpuarray.graph.layout import Layout

#: Kernels that square elements get matrices whose largest has this exponent. It leaves room on both sides.
HEADROOM = 30


def spec(like: GPUArray, *shape: int, is_real: bool = False) -> Spec:
    return Spec(shape, real_part(like.dtype) if is_real else like.dtype, like.device)


def grid(rows: int, columns: int, like: GPUArray) -> tuple[GPUArray, GPUArray]:
    """The row and the column of each element of a matrix."""
    return sources.coordinates((rows, columns), 0, like.device), sources.coordinates((rows, columns), 1, like.device)


def identities(batch: int, rows: int, columns: int, like: GPUArray) -> GPUArray:
    row, column = grid(rows, columns, like)
    one = cast(row == column, like.dtype)
    return views.view(one, one._strided.broadcast((batch, rows, columns)))


def where(condition: GPUArray, chosen: GPUArray | float, otherwise: GPUArray | float) -> GPUArray:
    """Both choices take the dtype of the last that is an array."""
    like = next(one for one in (otherwise, chosen) if isinstance(one, GPUArray))
    choices = [
        cast(one, like.dtype) if isinstance(one, GPUArray) else sources.constant(like.dtype.type(one), (), like.device)
        for one in (chosen, otherwise)
    ]
    return compute("where", like.dtype, condition, *choices)


def upper(stack: GPUArray, strictly: bool = False) -> GPUArray:
    row, column = grid(stack.shape[1], stack.shape[2], stack)
    return where(column > row if strictly else column >= row, stack, 0)


def diagonal(stack: GPUArray) -> GPUArray:
    (batch, rows, columns), (apart, down, across), offset = stack._strided
    return views.view(stack, Layout((batch, min(rows, columns)), (apart, down + across), offset))


def padded(x: GPUArray, lengths: Sequence[int], top: int = 0, fill: int = 0) -> GPUArray:
    """With `fill` around it, up to these lengths behind the batch's axis. It starts at `top` along the first."""
    shape = (x.shape[0], *lengths)
    if shape == x.shape:
        return x
    place = sources.positions(Layout(shape, Layout.dense(x.shape).strides), x.device)
    line = sources.coordinates(shape, 1, x.device)
    if top:  # the lines before it wrap around
        place, line = place - top * Layout.dense(x.shape).strides[1], line - top
    inside = line < x.shape[1]
    if shape[2:] != x.shape[2:]:
        inside = inside & (sources.coordinates(shape, 2, x.device) < x.shape[2])
    return where(inside, tables.gather(x, where(inside, place, 0)), fill)


def adjoint(x: GPUArray) -> GPUArray:
    return conjugate(x.mT)


def exponents(x: GPUArray) -> GPUArray:
    """The int32 binary exponent of each element: see `math.exponents`."""
    return compute("exponent", dtypes.int32, x, exact=True)


def largest_exponents(x: GPUArray, axis: int | tuple[int, ...]) -> GPUArray:
    return fold(exponents(x), "maximum", axis if isinstance(axis, tuple) else (axis,), True)


def scaled(x: GPUArray, counts: GPUArray) -> GPUArray:
    """`x * 2**counts`, for int32 counts. The two broadcast."""
    return compute("ldexp", x.dtype, counts, x, exact=True)


def converged(name: str, largest: GPUArray, values: GPUArray, vectors: GPUArray) -> list[GPUArray]:
    """Values and vectors that raise when they are read, if the matrices' `largest` exponents are not finite."""
    message = f"{name} did not converge, as happens when a matrix holds NaN or infinity"
    failed = ((largest[:, 0] == OF_NONFINITE) | compute("isnan", dtypes.bool, values)).any()
    return [checked(result, failed, LinAlgError, message) for result in (values, vectors)]
