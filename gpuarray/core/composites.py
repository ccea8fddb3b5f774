"""Unchecked forms of a few small functions, for the namespace, the primitives and the transforms' rules alike.

Each may give its operand itself, if there is nothing to do.
"""

from collections.abc import Sequence

from gpuarray.core.array import GPUArray
from gpuarray.core.primitives import views
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.graph.dtypes import KIND, DType, real_part
from gpuarray.graph.layout import Shape


def reshaped(x: GPUArray, shape: Shape) -> GPUArray:
    if x._shape == shape:
        return x
    layout = x._strided.reshaped(shape)
    return views.copy(x, shape) if layout is None else views.view(x, layout)


def broadcast_to(x: GPUArray, shape: Shape) -> GPUArray:
    return x if x._shape == shape else views.view(x, x._strided.broadcast(shape))


def permuted(x: GPUArray, axes: Sequence[int]) -> GPUArray:
    return x if list(axes) == sorted(axes) else views.view(x, x._strided.permuted(tuple(axes)))


def real(x: GPUArray) -> GPUArray:
    return compute("real", real_part(x.dtype), x) if KIND[x.dtype] == "c" else x


def conjugate(x: GPUArray) -> GPUArray:
    return compute("conj", x.dtype, x) if KIND[x.dtype] == "c" else x


def converted(x: GPUArray, dtype: DType) -> GPUArray:
    """A cast that drops the imaginary part if it must."""
    return x if x.dtype is dtype else cast(x if KIND[dtype] in "bc" else real(x), dtype)
