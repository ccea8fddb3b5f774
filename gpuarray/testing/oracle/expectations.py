"""What a step may return: certain bits, or values within a bound of exact ones."""

import decimal
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from gpuarray.testing.oracle.dtypes import COMPLEX128, KIND, Array, DType, Shape, limits
from gpuarray.testing.oracle.precise import CONTEXT, INFINITY, ZERO
from gpuarray.testing.oracle.precise_complex import Point

#: The relative error of the references themselves.
_PRECISION = Decimal("1e-40")


def _place(index: int, shape: Shape) -> str:
    return f"at {list(map(int, np.unravel_index(index, shape)))}"


def _differs(got: Array, want: Array) -> Array:
    """Of flat arrays."""
    if KIND[want.dtype] == "c":
        return np.asarray(_differs(got.real, want.real) | _differs(got.imag, want.imag))
    code = f"u{want.dtype.itemsize}"
    return np.asarray((got.view(code) != want.view(code)) & ((got == got) | (want == want)))


class Exact(NamedTuple):
    """These bits. Any NaN stands for any other, and where `either_zero` is set, 0 stands for -0."""

    values: Array
    either_zero: Any = False

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    def complaint(self, got: Array) -> str | None:
        excused = np.ravel(self.either_zero & (got == self.values))
        wrong = np.flatnonzero(_differs(got.ravel(), self.values.ravel()) & ~excused)
        if not wrong.size:
            return None
        found, wanted = got.flat[wrong[0]].item(), self.values.flat[wrong[0]].item()
        return f"{found} instead of {wanted} {_place(int(wrong[0]), self.shape)} ({wrong.size} of {got.size} differ)"


class Bound(NamedTuple):
    """One element lies within `radius` of `exact`."""

    exact: Point
    radius: Decimal = ZERO
    #: Whether an intermediate may leave the range, which excuses any result that is not finite.
    may_overflow: bool = False
    #: Whether a zero must have the sign of `exact`.
    signed_zero: bool = False

    def admits(self, got: complex, dtype: DType) -> bool:
        if self.may_overflow and not (math.isfinite(got.real) and math.isfinite(got.imag)):
            return True
        if self.signed_zero and got == 0 and Decimal(got.real).is_signed() != self.exact.real.is_signed():
            return False
        distance = Point(_gap(got.real, self.exact.real, dtype), _gap(got.imag, self.exact.imag, dtype)).norm()
        own_error = sum([abs(part) for part in self.exact if part.is_finite()], ZERO) * _PRECISION
        return distance <= self.radius + own_error


def _gap(got: float, exact: Decimal, dtype: DType) -> Decimal:
    """An infinity stands for every number past the largest. So does NaN, in the dtype that has no infinity."""
    if exact.is_nan():
        return ZERO if math.isnan(got) else INFINITY
    if math.isfinite(got):
        return abs(Decimal(got) - exact)
    if math.isnan(got) and dtype.name != "float8_e4m3fn":
        return INFINITY
    reached = abs(exact) if math.isnan(got) else exact if got > 0 else -exact
    return max(Decimal(limits(dtype).most) - reached, ZERO)


def spacing(exact: Decimal, dtype: DType) -> Decimal:
    """The unit in the last place of a dtype, at a number."""
    eps, least, normal, most = limits(dtype)
    size = max(min(float(abs(exact)), most), normal) if exact.is_finite() else normal
    fraction, exponent = math.frexp(size)
    rounded_up = fraction == 0.5 and exact.is_finite() and abs(exact) < Decimal(size)
    return Decimal(max(math.ldexp(eps, exponent - 1 - rounded_up), least))


class Bounded(NamedTuple):
    """`bounds` gives a bound for each element, or None where the contract is silent. It is slow, so it waits."""

    shape: Shape
    dtype: DType
    rule: str
    bounds: Callable[[], Iterable[Bound | None]]

    def complaint(self, got: Array) -> str | None:
        with decimal.localcontext(CONTEXT):
            elements = got.astype(COMPLEX128).ravel().tolist()
            for index, (element, bound) in enumerate(zip(elements, self.bounds(), strict=True)):
                if bound is not None and not bound.admits(element, self.dtype):
                    real, imag = bound.exact
                    exact = f"({real:.20g}{imag:+.20g}j)" if KIND[self.dtype] == "c" else f"{real:.20g}"
                    found = f"{got.flat[index].item()} instead of {exact} {_place(index, self.shape)}"
                    return f"{found}, where {self.rule} allows an error of {bound.radius:.3g}"
        return None


Expectation = Exact | Bounded
