"""The derivative of the matrix product, `a @ b.mT`."""

import math

from gpuarray.core.array import GPUArray
from gpuarray.core.composites import reshaped
from gpuarray.core.primitives import views
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout, Shape
from gpuarray.transforms.arrays import snapshot
from gpuarray.transforms.derivatives.linear import Linear, Map, derivative, termwise


@derivative("product")
def _product(traced: list[bool], y: GPUArray, a: GPUArray, b: GPUArray, shape: Shape, dtype: DType) -> Linear:
    stacked = (*map(max, a._shape[:-2], b._shape[:-2]), a._shape[-2], b._shape[-2])
    forwards: list[Map | None] = [None, None]
    backwards: list[Map | None] = [None, None]
    of_a, of_b = a._strided, b._strided
    if traced[0]:
        right = snapshot(b)
        forwards[0] = lambda t: views.copy(t @ right.mT, shape)
        backwards[0] = lambda g: _cotangent(reshaped(g, stacked), right, of_a)
    if traced[1]:
        left = snapshot(a)
        forwards[1] = lambda t: views.copy(left @ t.mT, shape)
        backwards[1] = lambda g: _cotangent(reshaped(g, stacked).mT, left, of_b)
    return termwise(forwards, backwards)


def _cotangent(g: GPUArray, other: GPUArray, layout: Layout) -> GPUArray:
    """`g @ other`, laid out as the factor is that it belongs to, so that it needs no transposing."""
    *batch, rows, columns = g._shape
    inner, count = layout.shape[-1], math.prod(batch)
    if count > 1 and layout.size == rows * inner and columns * (rows + inner) < rows * inner:
        # One matrix served the whole batch, and a product for each member would be larger than both factors.
        joined = (*layout.shape[:-2], count * columns)
        g, other = reshaped(g.mT, (*joined, rows)).mT, reshaped(other, (*joined, inner))
    if abs(layout.strides[-1]) > abs(layout.strides[-2]) > 0:
        return (other.mT @ g.mT).mT
    return g @ other
