"""Small composites that the transforms' rules share. The namespace lies above them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuarray.core import host
from gpuarray.core.array import GPUArray, Spec
from gpuarray.core.composites import reshaped
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.core.primitives.reductions import fold
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import DType
from gpuarray.graph.layout import Layout, Shape
from gpuarray.runtime.device import default_device


def spec_of(x: GPUArray) -> Spec:
    return Spec(x._shape, x.dtype, x._device)


def full(spec: Spec, value: complex) -> GPUArray:
    return sources.constant(np.array(value, spec.dtype), spec.shape, spec.device or default_device())


def zeros(spec: Spec) -> GPUArray:
    return full(spec, 0)


def as_array(name: str, value: Any, dtype: DType | None = None) -> GPUArray:
    """A leaf of what a transform is given: an array, or a number or NumPy's array, which is uploaded."""
    if isinstance(value, GPUArray):
        return value
    if not isinstance(value, int | float | complex | np.generic | np.ndarray):
        raise TypeError(f"{name} takes arrays and numbers, in tuples, lists, dicts or dataclasses, not {value!r:.60}")
    array = sources.upload(host.to_host_array(value, dtype, {type(value)}), default_device())
    return array if isinstance(value, np.ndarray) else as_result(array)


def as_result(x: GPUArray) -> GPUArray:
    """A copy for the caller. If it is 0-d, it acts as a scalar."""
    result = views.copy(x)
    result._flags = 0
    return result


def as_derivative(found: GPUArray | None, spec: Spec, outputs: Sequence[GPUArray]) -> GPUArray:
    """A result for the caller, where None is zero. It raises the deferred errors of outputs that it does not need."""
    result = with_errors_of(zeros(spec) if found is None else found, *outputs)
    result._flags = 0
    return result


def is_small_part(x: GPUArray) -> bool:
    """Whether a view is better kept without the array that it shows."""
    return 2 * x.size < x._root.size


def snapshot(x: GPUArray) -> GPUArray:
    """The present elements of `x`, safe from later writes. A large view stays one, which products read in place."""
    if x._layout is None or is_small_part(x):
        return views.copy(x)
    return views.view(views.copy(x._root), x._layout)


def sliced(x: GPUArray, axis: int, start: int, length: int) -> GPUArray:
    shape, strides, offset = x._strided
    return views.view(x, Layout((*shape[:axis], length, *shape[axis + 1 :]), strides, offset + start * strides[axis]))


def flipped(x: GPUArray, axis: int) -> GPUArray:
    shape, strides, offset = x._strided
    turned = (*strides[:axis], -strides[axis], *strides[axis + 1 :])
    return views.view(x, Layout(shape, turned, offset + (shape[axis] - 1) * strides[axis]))


def summed(x: GPUArray, axes: tuple[int, ...]) -> GPUArray:
    """The sum along these axes, which are kept, in the dtype of `x`."""
    if not x.size:
        return zeros(spec_of(x)._replace(shape=tuple([1 if at in axes else n for at, n in enumerate(x._shape)])))
    return cast(fold(x, "add", axes, True), x.dtype) if axes else x


def summed_to(x: GPUArray, shape: Shape) -> GPUArray:
    """The transpose of broadcasting from `shape`."""
    if x._shape == shape:
        return x
    padded = (1,) * (x.ndim - len(shape)) + shape
    total = summed(x, tuple([axis for axis, length in enumerate(padded) if length != x._shape[axis]]))
    return reshaped(total, shape) if total is x or not math.prod(shape) else views.copy(total, shape)


def apply(op: str, *operands: GPUArray) -> GPUArray:
    """A scalar operation whose result has the dtype of its last operand."""
    return compute(op, operands[-1].dtype, *operands)


def chain(slope: GPUArray, t: GPUArray) -> GPUArray:
    """Their product in the dtype of `slope`, in which zero times anything is zero."""
    return apply("chain", cast(t, slope.dtype), slope)


def is_nan(x: GPUArray) -> GPUArray:
    return compute("isnan", dtypes.bool, x)
