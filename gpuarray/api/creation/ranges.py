"""Arrays that are functions of their index: ranges, diagonals and triangles. They upload nothing."""

import math
import operator
from typing import Any

import numpy as np

from gpuarray.api.arguments import as_device, as_shape, common_device
from gpuarray.api.creation.basic import as_array, asarray, astype, full, zeros
from gpuarray.api.creation.order import in_order
from gpuarray.api.creation.progressions import between, count_up, integers, progression, replaced, rounded_down, spaced
from gpuarray.api.manipulation.views import moveaxis
from gpuarray.core import host
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import DEFAULT, as_dtype, floating, promote_all, promotes_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.primitive import is_watched
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.elementwise import cast, compute
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import DOUBLES, KIND, DType
from gpuarray.graph.layout import Shape
from gpuarray.runtime.device import Device


@memoised
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: Any = None,
    *,
    device: Device | None = None,
    like: Any = None,
) -> GPUArray:
    """The numbers from `start` up to `stop`, `step` apart. Floats are NumPy's float64 values, rounded once.

    Bounds that are on the device are read, since they decide the length.
    """
    if stop is None:
        start, stop = 0, start
    start, step = 0 if start is None else start, 1 if step is None else step
    result = _range((start, stop, step), dtype, as_device(device, like))
    if is_watched() and KIND[result.dtype] in "fc":  # subtracting zeros gives back the gradients that the reads lost
        if result.size and _is_float_array(start):
            result = result - cast(views.detach(start) - start, result.dtype)
        if result.size > 1 and _is_float_array(step):
            counts = arange(result.size, dtype=result.dtype, device=result.device)
            result = result - cast(views.detach(step) - step, result.dtype) * counts
    return result


def _is_float_array(value: Any) -> bool:
    return isinstance(value, GPUArray) and KIND[value.dtype] == "f"


def _range(bounds: tuple[Any, Any, Any], dtype: Any, device: Device) -> GPUArray:
    start, stop, step = numbers = [_real_number(value) for value in bounds]
    whole = all(isinstance(number, int) for number in numbers)
    length, second = _length(start, stop, step), start + step
    last = start + (length - 1) * step
    if dtype is None and whole and length:
        host.scalar(last, dtypes.int64)  # only a dtype that was asked for may wrap
    if dtype is None and promotes_as_numpy():
        dtype = promote_all(dtypes.int64, *[host.promotable(bound) for bound in bounds])
    dtype = DEFAULT["i" if whole else "f"] if dtype is None else as_dtype(dtype)
    index = count_up(length, dtype, device)
    if KIND[dtype] == "b" and length > 2:
        raise TypeError(f"arange makes at most 2 booleans, not {length}")
    if length <= 1:
        return full(length, start if length else 0, dtype, device=index.device)
    if KIND[dtype] in "biu":
        first, following = (int(host.scalar(number, dtype)) for number in (start, second))
        return cast(integers(index, first, following - first, dtypes.int8 if KIND[dtype] == "b" else dtype), dtype)
    if whole and max(abs(start), abs(last)) < 2**31:
        return cast(integers(index, int(start), int(step), dtypes.int32), dtype)
    start, second = float(start), float(second)
    step = second - start
    result = cast(progression(index, start, step, dtypes.real_part(dtype)), dtype)
    # NumPy stores the first two as they are. The formula can miss one by a rounding, or by the sign of a zero.
    for position, value in enumerate((start, second)):
        if (start + position * step).hex() != value.hex():
            result = replaced(result, index == position, value)
    return result


def _real_number(value: Any) -> Any:
    if isinstance(value, GPUArray | np.ndarray) and not value.ndim:
        value = value.item()
    kind = host.scalar_kind(value)
    if kind is None or kind == "c":
        raise TypeError(f"arange takes real numbers, not {type(value).__name__}")
    return float(value) if kind == "f" else int(value)


def _length(start: float, stop: float, step: float) -> int:
    if step == 0:
        raise ValueError("arange needs a step that is not 0")
    if isinstance(stop - start, int) and isinstance(step, int):
        return max(-int((start - stop) // step), 0)
    steps = (stop - start) / step
    if math.isnan(steps) or steps == math.inf:
        raise ValueError(f"arange cannot count the steps of {step} from {start} to {stop}")
    return max(math.ceil(steps), 1) if (start < stop if step > 0 else start > stop) else 0


@memoised
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Device | None = None,
) -> Any:
    """`num` evenly spaced numbers: NumPy's float64 values, rounded once, or rounded down for an integer dtype.

    Ends that are arrays give a line for each element, along a new `axis`. `retstep` adds the spacing.
    """
    if (num := operator.index(num)) < 0:
        raise ValueError(f"linspace cannot make {num} numbers")
    natural, device, are_numbers = describe_ends("linspace", ends := (start, stop), device)
    dtype = natural if dtype is None else as_dtype(dtype)
    if KIND[dtype] == "b" or (KIND[natural] == "c" and KIND[dtype] != "c"):
        raise TypeError(f"linspace cannot make {dtype} of {natural} numbers")
    work: DType = dtypes.complex128 if KIND[natural] == "c" else dtypes.float64
    kinds = {KIND[as_dtype(end.dtype)] for end in ends if getattr(end, "ndim", 0)}
    has_integers = any(isinstance(end, GPUArray) and KIND[end.dtype] in "iu" for end in ends)
    if promotes_as_numpy() or (kinds and kinds <= {"f", "c"} and not has_integers and dtype not in DOUBLES):
        work = dtypes.float32 if natural in dtypes.NARROW_FLOATS else natural  # as NumPy rounds
    step: Any
    if work in DOUBLES and are_numbers:
        values, step = _between_numbers(np.array(ends, work), num, bool(endpoint), dtype, device)
    else:
        first, last = (asarray(end, work, device=device) for end in ends)
        values, step = between(first, last, num, bool(endpoint))
        values, step = rounded_down(values, dtype), cast(step, natural)
    values = values if axis == 0 else moveaxis(values, 0, axis)
    return (values, step) if retstep else values


def describe_ends(name: str, ends: tuple[Any, ...], device: Device | None) -> tuple[DType, Device, bool]:
    """The dtype and the device of the numbers between these numbers or arrays, and whether all are single numbers."""
    arrays = [end for end in ends if isinstance(end, GPUArray)]
    device = common_device(name, arrays) if arrays and device is None else as_device(device)
    typed = [end[()] if isinstance(end, np.ndarray) else end for end in ends]
    typed = [end if host.scalar_kind(end) or hasattr(end, "dtype") else _typed(end) for end in typed]
    return floating(promote_all("f", *map(host.promotable, typed))), device, all(map(host.scalar_kind, typed))


def _typed(data: Any) -> Any:
    types = host.leaf_types(data)
    return asarray(data) if GPUArray in types else host.to_host_array(data, None, types)


def _between_numbers(ends: Any, num: int, endpoint: bool, dtype: DType, device: Device) -> tuple[GPUArray, Any]:
    index, (first, last), intervals = count_up(num, dtype, device), ends, max(num - endpoint, 1)
    with np.errstate(all="ignore"):
        step = (last - first) / intervals
    if not num:
        return zeros(0, dtype, device=device), math.nan
    parts = [
        spaced(index, float(part(first)), float(part(last)), float(part(step)), intervals, dtypes.real_part(dtype))
        for part in (np.real, np.imag)[: 1 + (ends.dtype.kind == "c")]
    ]
    values = compute("from_parts", dtype, *parts) if len(parts) == 2 else cast(parts[0], dtype)
    return values, step if num > endpoint else math.nan


@memoised
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Device | None = None,
    like: Any = None,
) -> GPUArray:
    """A matrix of `N` rows and `M` columns with ones on the `k`th diagonal above the main one, and zeros elsewhere."""
    row, column = _from_diagonal(as_shape((N, N if M is None else M)), k, as_device(device, like))
    return in_order("eye", astype(row == column, float if dtype is None else dtype, copy=False), order)


def identity(n: int, dtype: Any = None, *, device: Device | None = None, like: Any = None) -> GPUArray:
    """The identity matrix of order `n`."""
    return eye(n, dtype=dtype, device=device, like=like)


def tri(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, *, device: Device | None = None, like: Any = None
) -> GPUArray:
    """A matrix with ones on and below the `k`th diagonal, and zeros above it."""
    row, column = _from_diagonal(as_shape((N, N if M is None else M)), k, as_device(device, like))
    return astype(column <= row, float if dtype is None else dtype, copy=False)


@memoised
def tril(m: Any, k: int = 0) -> GPUArray:
    """A copy of each matrix, with zeros above the `k`th diagonal."""
    m = as_array(m)
    row, column = _from_diagonal(_matrix_shape("tril", m), k, m.device)
    return compute("where", m.dtype, column <= row, m, zeros((), m.dtype, device=m.device))


@memoised
def triu(m: Any, k: int = 0) -> GPUArray:
    """A copy of each matrix, with zeros below the `k`th diagonal."""
    m = as_array(m)
    row, column = _from_diagonal(_matrix_shape("triu", m), k, m.device)
    return compute("where", m.dtype, column >= row, m, zeros((), m.dtype, device=m.device))


def _matrix_shape(name: str, x: GPUArray) -> Shape:
    """As in NumPy, a vector stands for the square matrix that has it in every row."""
    if not x.ndim:
        raise ValueError(f"{name} takes matrices, not a 0-d array")
    return x.shape[-2:] if x.ndim > 1 else x.shape * 2


def _from_diagonal(shape: Shape, k: int, device: Device) -> tuple[GPUArray, GPUArray]:
    """The row and column of each element, shifted so that they are equal on the `k`th diagonal."""
    k = min(max(operator.index(k), -shape[0]), shape[1]) if math.prod(shape) else 0
    return sources.coordinates(shape, 0, device) + max(k, 0), sources.coordinates(shape, 1, device) + max(-k, 0)
