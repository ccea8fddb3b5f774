"""The frequencies of a Fourier transform, and their order."""

import operator
from collections.abc import Sequence
from typing import Any

from gpuarray.api.arguments import as_axis, as_device, as_integers
from gpuarray.api.creation.basic import as_array, astype
from gpuarray.api.creation.ranges import arange
from gpuarray.api.elementwise.logic import where
from gpuarray.api.manipulation.joining import roll
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import DEFAULT, as_dtype
from gpuarray.core.memoised import memoised
from gpuarray.graph import dtypes
from gpuarray.graph.dtypes import KIND, DType
from gpuarray.runtime.device import Device


@memoised
def fftfreq(n: int, d: Any = 1.0, device: Device | None = None, *, dtype: DType | None = None) -> GPUArray:
    """The frequencies of `fft` of `n` samples that are `d` apart: zero, the positive ones, then the negative ones."""
    n = _count("fftfreq", n)
    index = arange(n, dtype=dtypes.int32 if n < 2**31 else dtypes.int64, device=_device(device, d))
    return _per_span("fftfreq", where(index < (n + 1) // 2, index, index - n), n, d, dtype)


@memoised
def rfftfreq(n: int, d: Any = 1.0, device: Device | None = None, *, dtype: DType | None = None) -> GPUArray:
    """The frequencies of `rfft` of `n` samples that are `d` apart."""
    n = _count("rfftfreq", n)
    return _per_span("rfftfreq", arange(n // 2 + 1, dtype=dtypes.uint32, device=_device(device, d)), n, d, dtype)


def _device(device: Device | None, d: Any) -> Device:
    return as_device(device, d if isinstance(d, GPUArray) else None)


def _count(name: str, n: int) -> int:
    if operator.index(n) < 1:
        raise ValueError(f"{name} needs at least 1 sample, not {n}")
    return operator.index(n)


def _per_span(name: str, cycles: GPUArray, n: int, d: Any, dtype: DType | None) -> GPUArray:
    dtype = as_dtype(DEFAULT["f"] if dtype is None else dtype)
    if KIND[dtype] != "f":
        raise TypeError(f"{name} makes real floating dtypes, not {dtype}")
    wide = dtype if dtype == dtypes.float64 else dtypes.float32
    span = n * (astype(d, wide, copy=False) if isinstance(d, GPUArray) else d)
    if dtype == dtypes.float64:
        return astype(cycles, wide) * (1.0 / span)  # NumPy's formula, for its bits
    return astype(astype(cycles, wide) / span, dtype, copy=False)


def fftshift(x: Any, axes: int | Sequence[int] | None = None) -> GPUArray:
    """A copy with frequency zero moved to the middle of each axis, by default of all."""
    return _shifted("fftshift", as_array(x), axes, 1)


def ifftshift(x: Any, axes: int | Sequence[int] | None = None) -> GPUArray:
    """The inverse of `fftshift`."""
    return _shifted("ifftshift", as_array(x), axes, -1)


def _shifted(name: str, x: GPUArray, axes: int | Sequence[int] | None, direction: int) -> GPUArray:
    moved = range(x.ndim) if axes is None else [as_axis(name, axis, x.ndim) for axis in as_integers(axes)]
    return roll(x, [direction * (x.shape[axis] // 2) for axis in moved], axis=tuple(moved))
