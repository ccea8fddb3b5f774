"""Discrete Fourier transforms. Results keep the argument's precision, and that of integers is the default.

`n` and `s` are the lengths of the transforms: the input is cut or padded with zeros to fit. `norm` says which direction
is divided by the length, "backward" (the default) or "forward", or that both are by its square root, "ortho".
"""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from gpuarray.api.arguments import as_axis, as_integers, as_shape
from gpuarray.api.conventions import deliver, part
from gpuarray.api.creation.basic import as_array, zeros
from gpuarray.api.linalg.precision import working_dtype
from gpuarray.api.manipulation.joining import concat
from gpuarray.core.array import GPUArray
from gpuarray.core.composites import conjugate
from gpuarray.core.dtypes import floating, promote, promotes_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import fourier, views
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import cast
from gpuarray.core.primitives.fourier import with_length
from gpuarray.graph.dtypes import KIND, DType, complex64, float16, real_part

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
Integers: TypeAlias = Sequence[int] | None
Out: TypeAlias = GPUArray | None


class _Request:
    """The checked arguments of a transform: its array, its axes with their lengths, and its dtypes."""

    def __init__(self, name: str, a: Any, s: Integers, axes: Integers, norm: Norm, to_real: bool = False) -> None:
        self._x = x = as_array(a)
        if norm not in (None, "backward", "ortho", "forward"):
            raise ValueError(f'{name} takes "backward", "ortho" or "forward" as its norm, not {norm!r}')
        given = None if s is None else _as_list(s)
        named = _as_list(axes) if axes is not None else range(-(x.ndim if given is None else len(given)), 0)
        if given is not None and len(given) != len(named):
            raise ValueError(f"{name} needs a length for each axis, and got {given} for {list(named)}")
        self._axes: list[tuple[int, int]] = []
        for number, axis in enumerate([as_axis(name, axis, x.ndim) for axis in named]):
            length, wanted = x.shape[axis], None if given is None else given[number]
            if wanted is None and to_real and number == len(named) - 1:
                length = 2 * (length - 1)
            elif wanted is not None and operator.index(wanted) != -1:
                length = operator.index(wanted)
            if length < 1:
                raise ValueError(f"{name} needs at least 1 point along axis {axis}, not {length}")
            as_shape(with_length(x.shape, axis, length))
            self._axes.append((axis, length))
        self._name, self._norm = name, norm or "backward"
        self._working, self._dtype = promote(working_dtype(x.dtype), complex64), promote(floating(x.dtype), complex64)

    def of_complex(self, inverse: bool = False) -> GPUArray:
        if not self._axes:
            return views.copy(cast(self._x, self._dtype))
        return cast(self._along_all(self._x, inverse), self._dtype)

    def from_real(self, inverse: bool = False) -> GPUArray:
        x = self._x
        if KIND[x.dtype] == "c":
            raise TypeError(f"{self._name} takes real numbers, not {x.dtype}: take the real part first")
        axis, length = self._take_real_axis()
        if x.size:
            signal = _resized(cast(x, real_part(self._working)), axis, length)
            half = fourier.half_spectrum(signal, axis, self._scale(length, inverse))
        else:
            half = _of_nothing(x, axis, length // 2 + 1, self._working)
        return cast(self._along_all(conjugate(half) if inverse else half, inverse), self._dtype)

    def to_real(self, inverse: bool = True) -> GPUArray:
        axis, length = self._take_real_axis()
        keeps_halves = self._x.dtype == float16 and promotes_as_numpy() and not self._axes
        half, dtype = self._along_all(self._x, inverse), float16 if keeps_halves else real_part(self._dtype)
        if not half.size:
            return _of_nothing(half, axis, length, dtype)
        half, scale = _resized(half, axis, length // 2 + 1), self._scale(length, inverse)
        return cast(fourier.real_signal(half if inverse else conjugate(half), axis, length, scale), dtype)

    def _scale(self, length: int, inverse: bool) -> float:
        if self._norm == "ortho":
            return 1 / math.sqrt(length)
        return 1 / length if inverse == (self._norm == "backward") else 1.0

    def _take_real_axis(self) -> tuple[int, int]:
        if not self._axes:
            raise ValueError(f"{self._name} needs at least one axis")
        return self._axes.pop()

    def _along_all(self, x: GPUArray, inverse: bool) -> GPUArray:
        x = cast(x, self._working)
        for axis, length in reversed(self._axes):
            if x.size:
                x = fourier.spectrum(_resized(x, axis, length), axis, inverse, self._scale(length, inverse))
            else:
                x = _of_nothing(x, axis, length, self._working)
        return x


def _as_list(values: Any) -> list[Any]:
    return list(values if isinstance(values, tuple | list | range) else as_integers(values))


def _of_nothing(x: GPUArray, axis: int, length: int, dtype: DType) -> GPUArray:
    return with_errors_of(zeros(with_length(x.shape, axis, length), dtype=dtype, device=x.device), x)


def _resized(x: GPUArray, axis: int, length: int) -> GPUArray:
    """`x` cut, or padded with zeros."""
    missing = length - x.shape[axis]
    if missing > 0:
        return concat([x, _of_nothing(x, axis, missing, x.dtype)], axis=axis)
    return part(x, axis, slice(length)) if missing else x


def _one(name: str, a: Any, n: int | None, axis: int, norm: Norm, to_real: bool = False) -> _Request:
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"{name} needs at least 1 point, not {n}")
    return _Request(name, a, None if n is None else (n,), (axis,), norm, to_real)


@memoised
def fft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> GPUArray:
    """The transform along one axis."""
    return deliver(_one("fft", a, n, axis, norm).of_complex(), out)


@memoised
def ifft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> GPUArray:
    """The inverse of `fft`."""
    return deliver(_one("ifft", a, n, axis, norm).of_complex(inverse=True), out)


@memoised
def rfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> GPUArray:
    """The transform of real numbers, at the `n // 2 + 1` frequencies that are not negative."""
    return deliver(_one("rfft", a, n, axis, norm).from_real(), out)


@memoised
def irfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> GPUArray:
    """The inverse of `rfft`: `n` real numbers, by default `2 * (m - 1)` for `m` frequencies."""
    return deliver(_one("irfft", a, n, axis, norm, to_real=True).to_real(), out)


def hfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> GPUArray:
    """The real transform of a Hermitian signal, of which `a` is the first half. `n` is as in `irfft`."""
    return deliver(_one("hfft", a, n, axis, norm, to_real=True).to_real(inverse=False), out)


def ihfft(a: Any, n: int | None = None, axis: int = -1, norm: Norm = None, out: Out = None) -> GPUArray:
    """The inverse of `hfft`."""
    return deliver(_one("ihfft", a, n, axis, norm).from_real(inverse=True), out)


@memoised
def fftn(a: Any, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Out = None) -> GPUArray:
    """The transform along several axes, by default all. A length of -1 is that of the input."""
    return deliver(_Request("fftn", a, s, axes, norm).of_complex(), out)


@memoised
def ifftn(a: Any, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Out = None) -> GPUArray:
    """The inverse of `fftn`."""
    return deliver(_Request("ifftn", a, s, axes, norm).of_complex(inverse=True), out)


@memoised
def rfftn(a: Any, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Out = None) -> GPUArray:
    """`rfft` along the last of the axes, and `fft` along the others."""
    return deliver(_Request("rfftn", a, s, axes, norm).from_real(), out)


@memoised
def irfftn(a: Any, s: Integers = None, axes: Integers = None, norm: Norm = None, out: Out = None) -> GPUArray:
    """The inverse of `rfftn`."""
    return deliver(_Request("irfftn", a, s, axes, norm, to_real=True).to_real(), out)


@memoised
def fft2(a: Any, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Out = None) -> GPUArray:
    """`fftn`, by default over the last two axes."""
    return deliver(_Request("fft2", a, s, axes, norm).of_complex(), out)


@memoised
def ifft2(a: Any, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Out = None) -> GPUArray:
    """The inverse of `fft2`."""
    return deliver(_Request("ifft2", a, s, axes, norm).of_complex(inverse=True), out)


@memoised
def rfft2(a: Any, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Out = None) -> GPUArray:
    """`rfftn`, by default over the last two axes."""
    return deliver(_Request("rfft2", a, s, axes, norm).from_real(), out)


@memoised
def irfft2(a: Any, s: Integers = None, axes: Integers = (-2, -1), norm: Norm = None, out: Out = None) -> GPUArray:
    """The inverse of `rfft2`."""
    return deliver(_Request("irfft2", a, s, axes, norm, to_real=True).to_real(), out)
