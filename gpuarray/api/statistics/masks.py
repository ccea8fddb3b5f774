"""Leaves elements out of a reduction, for `where=` and the functions that skip NaN. A mask fuses into its kernel."""

from typing import Any

from gpuarray.api.creation.basic import asarray
from gpuarray.api.elementwise import logic
from gpuarray.api.manipulation.views import broadcast_to, reshape
from gpuarray.core import masked
from gpuarray.core.array import GPUArray
from gpuarray.core.operators import scalar_beside
from gpuarray.core.primitives import views
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND


def uncounted(a: Any, axis: Any, keepdims: Any, where: Any) -> tuple[Any, Any]:
    """The operand and the `where` of a reduction. All of `x[mask]` is `x` where the mask is true, and needs no wait."""
    is_whole = type(a) is masked.Masked and axis is None and not keepdims and where is True
    return (masked.unselected(a) if is_whole else None) or (a, where)


def selected(a: GPUArray, where: Any, skip_nan: bool = False) -> GPUArray | None:
    """The elements that take part; None for all."""
    mask = None if where is True else asarray(where, dtype=dtypes.bool, device=a._device)
    if mask is not None and mask._shape != a._shape:
        mask = broadcast_to(mask, a._shape)
    if skip_nan and KIND[a.dtype] in "fc":
        return ~logic.isnan(a) if mask is None else mask & ~logic.isnan(a)
    return mask


def filled(a: GPUArray, mask: GPUArray | None, value: Any) -> GPUArray:
    """`a` with `value` for the elements that take no part."""
    if mask is None:
        return a
    number = scalar_beside(a, value)
    return logic.where(mask, a, asarray(value, dtype=a.dtype, device=a.device) if number is None else number)


def as_result(x: GPUArray) -> GPUArray:
    """A 0-d result of `where` acts as an array, as NumPy's does. That of a statistic must act as a scalar."""
    return x if x.ndim else views.copy(reshape(x, 1), ())
