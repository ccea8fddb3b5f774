"""Conversion and filled arrays. Only `asarray` uploads: the others become part of the kernel that reads them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuarray.api.arguments import as_device, as_shape, common_device
from gpuarray.api.creation.order import as_order, axes_in, in_order, is_column_major, is_contiguous, laid_out
from gpuarray.core import host
from gpuarray.core.array import GPUArray, as_ndarray
from gpuarray.core.composites import broadcast_to
from gpuarray.core.dtypes import DEFAULT, as_dtype, promote_all
from gpuarray.core.primitives import elementwise, sources, views
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.concatenate import concatenate
from gpuarray.core.shapes import check_broadcasts_to
from gpuarray.graph import dtypes, limits
from gpuarray.graph.dtypes import DType
from gpuarray.runtime.device import Device

ShapeLike = int | Sequence[int]


def is_scalar(x: GPUArray) -> bool:
    """Whether `x` stands for one of NumPy's scalars, which nothing can change."""
    return not x._shape and not x._flags


def asarray(
    a: Any,
    dtype: Any = None,
    order: str | None = None,
    *,
    device: Device | None = None,
    copy: bool | None = None,
    like: Any = None,
) -> GPUArray:
    """Put numbers, nested sequences, a NumPy array or a buffer on the device. Host data is always copied.

    Sequences that hold GPUArrays are stacked on the device. Without an `order`, a copy is row-major.
    """
    if like is not None:
        device = as_device(device, like)
    if order is not None:
        return _in_given_order(a, dtype, as_order("asarray", order, "K"), device, copy)
    dtype = None if dtype is None else as_dtype(dtype)
    if isinstance(a, GPUArray):
        if (dtype is None or dtype == a.dtype) and (device is None or as_device(device) is a._device):
            return as_ndarray(views.copy(a)) if copy or (copy is None and is_scalar(a)) else a
        if copy is False:
            raise ValueError("asarray needs a copy to change the dtype or the device, but got copy=False")
        return as_ndarray(astype(a, a.dtype if dtype is None else dtype, device=device))
    if copy is False:
        raise ValueError("asarray must copy host data to the device, but got copy=False")
    if isinstance(a := host.unwrapped(a), GPUArray):
        return asarray(a, dtype, device=device, copy=True)
    types = host.leaf_types(a)
    if GPUArray in types:
        return _assemble(a, dtype, device)
    return sources.upload(host.to_host_array(a, dtype, types), as_device(device))


def _in_given_order(a: Any, dtype: Any, order: str, device: Device | None, copy: bool | None) -> GPUArray:
    if isinstance(a, np.ndarray) and a.flags.fnc and order != "C":
        reversed_axes: GPUArray = asarray(a.T, dtype, device=device, copy=copy)
        return views.view(reversed_axes, reversed_axes._strided.reversed())
    x = asarray(a, dtype, device=device, copy=copy)
    is_given = x is a
    if is_given and (order in "AK" or is_contiguous(x, order)):
        return x
    if copy is False:
        raise ValueError(f"asarray needs a copy to give this array the order {order!r}, but got copy=False")
    axes = axes_in(order, a if isinstance(a, GPUArray) else x)
    return x if x is not a and axes == tuple(range(x.ndim)) else laid_out(x, axes)


def _assemble(nested: Sequence[Any], dtype: DType | None, device: Device | None) -> GPUArray:
    """Nested sequences that hold GPUArrays, stacked without a trip to the host."""
    parts = list(_parts(nested))
    if device is None:
        device = common_device("asarray", [part for part in parts if isinstance(part, GPUArray)])
    if dtype is None:
        found = [
            part if isinstance(part, GPUArray) else host.to_host_array(part, None, host.leaf_types(part))
            for part in parts
        ]
        dtype = promote_all(*{part.dtype: None for part in found})
    items = [asarray(item, dtype, device=device) for item in nested]
    if len(shapes := {item.shape for item in items}) > 1:
        raise ValueError(f"asarray needs sequences of equal length, and these are ragged: {sorted(shapes)}")
    row = (1, *as_shape((len(items), *items[0].shape))[1:])
    return concatenate([views.copy(item, row) for item in items], 0)


def _parts(nested: Any) -> Iterator[Any]:
    """The GPUArrays, and the largest pieces of host data beside them."""
    if isinstance(nested, list | tuple) and GPUArray in host.leaf_types(nested):
        for item in nested:
            yield from _parts(item)
    else:
        yield nested


def as_array(value: Any, like: GPUArray | None = None) -> GPUArray:
    """An operand: a GPUArray as it is, and whatever else NumPy takes as a new one, on the device of `like`."""
    return value if type(value) is GPUArray else asarray(value, device=None if like is None else like._device)


def as_arrays(name: str, values: Sequence[Any]) -> list[GPUArray]:
    """The operands of a function. Host data among them joins the GPUArrays on their device."""
    arrays = [value for value in values if isinstance(value, GPUArray)]
    device = common_device(name, arrays) if arrays else None
    if len(arrays) == len(values):
        return arrays
    return [value if isinstance(value, GPUArray) else beside(value, values, device) for value in values]


def beside(value: Any, operands: Sequence[Any], device: Device | None) -> GPUArray:
    """Upload one of the `operands`. Python's floats keep all their digits if another operand has doubles."""
    if isinstance(value, float | complex | list | tuple) and GPUArray not in (types := host.leaf_types(value)):
        has_doubles = any(getattr(other, "dtype", None) in dtypes.DOUBLES for other in operands)
        if has_doubles and types & {float, complex}:
            return asarray(value, dtypes.complex128 if complex in types else dtypes.float64, device=device)
    return asarray(value, device=device)


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Device | None = None) -> GPUArray:
    """`x` in another dtype, rounded once. Floats saturate to integers, with 0 for NaN; integers wrap."""
    if not isinstance(x, GPUArray):
        return asarray(x, as_dtype(dtype), device=device)
    own = x.dtype
    if dtype is not own:
        dtype = as_dtype(dtype)
        if dtypes.KIND[own] == "c" and dtypes.KIND[dtype] not in "bc":
            host.discard_imaginary("astype", dtype)
            own, flags = dtypes.real_part(own), x._flags_of_copy
            x = elementwise.compute("real", own, x)
            x = as_ndarray(x) if flags else x
    if device is not None and as_device(device) is not x._device:
        return elementwise.cast(sources.upload(sources.download(x), device), dtype)
    if dtype == own:
        return views.copy(x) if copy else x
    return elementwise.cast(x, dtype)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Device | None = None,
    like: Any = None,
) -> GPUArray:
    """An array of one number, or of an array repeated to fill it. The default dtype is that of the value."""
    shape, kind = as_shape(shape), host.scalar_kind(fill_value)
    if kind is None:
        filler = asarray(fill_value, dtype, device=device, like=like)
        check_broadcasts_to("full", filler.shape, shape)
        limits.check_fits(filler.dtype, math.prod(shape))
        filled = as_ndarray(views.copy(broadcast_to(filler, shape)))
    else:
        dtype = as_dtype(getattr(fill_value, "dtype", DEFAULT[kind]) if dtype is None else dtype)
        limits.check_fits(dtype, math.prod(shape))
        if isinstance(fill_value, np.integer) and dtypes.KIND[dtype] in "iu":
            fill_value = fill_value.astype(dtype)  # it wraps as an array does, where Python's integers must fit
        filled = sources.constant(host.scalar(fill_value, dtype), shape, as_device(device, like))
    return filled if order == "C" else in_order("a new array", filled, order)


def zeros(
    shape: ShapeLike, dtype: Any = None, order: str = "C", *, device: Device | None = None, like: Any = None
) -> GPUArray:
    """An array of zeros, by default of the default float."""
    return full(shape, 0.0, dtype, order, device=device, like=like)


def ones(
    shape: ShapeLike, dtype: Any = None, order: str = "C", *, device: Device | None = None, like: Any = None
) -> GPUArray:
    """An array of ones, by default of the default float."""
    return full(shape, 1.0, dtype, order, device=device, like=like)


def empty(
    shape: ShapeLike, dtype: Any = None, order: str = "C", *, device: Device | None = None, like: Any = None
) -> GPUArray:
    """An array whose values are unspecified, by default of the default float."""
    return full(shape, 0.0, dtype, order, device=device, like=like)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device | None = None,
) -> GPUArray:
    """`full` with, by default, the shape, dtype, memory order and device of `a`."""
    if isinstance(a, np.ndarray):  # its elements are not needed
        a = empty(a.shape, a.dtype if dtype is None else dtype, "F" if a.flags.fnc else "C", device=device)
    a = as_array(a)
    shape, dtype = a._shape if shape is None else shape, a.dtype if dtype is None else dtype
    filled = with_errors_of(full(shape, fill_value, dtype, device=a._device if device is None else device), a)
    if order == "K" and a._layout is None:
        return filled
    order = as_order("a new array", order, "K")
    if order == "A":
        order = "F" if is_column_major(order, a) else "C"
    return laid_out(filled, axes_in(order, a if filled.ndim == a.ndim else filled))


def zeros_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device | None = None,
) -> GPUArray:
    """`zeros` with, by default, the shape, dtype, memory order and device of `a`."""
    return full_like(a, 0, dtype, order, subok, shape, device=device)


def ones_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device | None = None,
) -> GPUArray:
    """`ones` with, by default, the shape, dtype, memory order and device of `a`."""
    return full_like(a, 1, dtype, order, subok, shape, device=device)


def empty_like(
    prototype: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device | None = None,
) -> GPUArray:
    """`empty` with, by default, the shape, dtype, memory order and device of `prototype`."""
    return full_like(prototype, 0, dtype, order, subok, shape, device=device)
