"""Complex functions of finite arguments, to 40 digits of their norm. The sign of a zero picks the side of a cut."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from gpuarray.testing.oracle import precise
from gpuarray.testing.oracle.precise import ONE, ZERO


class Point(NamedTuple):
    """A precise number. A real one has no imaginary part."""

    real: Decimal
    imag: Decimal = ZERO

    @staticmethod
    def of(number: complex) -> Point:
        return Point(Decimal(number.real), Decimal(number.imag))

    def is_finite(self) -> bool:
        return self.real.is_finite() and self.imag.is_finite()

    def norm(self) -> Decimal:
        return precise.hypot(*self) if self.imag else abs(self.real)

    def over(self, divisor: Decimal) -> Point:
        return Point(self.real / divisor, self.imag / divisor)


def multiply(z: Point, w: Point) -> Point:
    if not z.imag and not w.imag:  # so that a real infinity stays real
        return Point(z.real * w.real)
    return Point(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)


def _conjugate(z: Point) -> Point:
    return Point(z.real, z.imag.copy_negate())


def _negative(z: Point) -> Point:
    return Point(z.real.copy_negate(), z.imag.copy_negate())


def _times_i(z: Point) -> Point:
    return Point(z.imag.copy_negate(), z.real)


def _rotated(function: Callable[[Point], Point]) -> Callable[[Point], Point]:
    """-i f(iz), which turns a hyperbolic function into the circular one, and back."""
    return lambda z: _negative(_times_i(function(_times_i(z))))


def _divide(z: Point, w: Point) -> Point:
    return multiply(z, _conjugate(w)).over(w.real * w.real + w.imag * w.imag)


def _sqrt(z: Point) -> Point:
    large = ((z.norm() + abs(z.real)) / 2).sqrt()
    small = abs(z.imag) / (2 * large) if large else ZERO
    return Point(small, large.copy_sign(z.imag)) if z.real < 0 else Point(large, small.copy_sign(z.imag))


def _exp(z: Point) -> Point:
    (sine, cosine), size = precise.sin_cos(z.imag), precise.exp(z.real)
    return Point(size * cosine, size * sine)


def _expm1(z: Point) -> Point:
    sine, cosine = precise.sin_cos(z.imag)
    versine = sine * sine / (1 + cosine) if cosine > 0 else 1 - cosine
    return Point(precise.expm1(z.real) * cosine - versine, precise.exp(z.real) * sine)


def log(z: Point) -> Point:
    return Point(precise.log(z.norm()), precise.atan2(z.imag, z.real))


def _log1p(z: Point) -> Point:
    (x, y), far = z, log(Point(1 + z.real, z.imag))
    return far if z.norm() > ONE / 2 else Point(precise.log1p(x * (2 + x) + y * y) / 2, far.imag)


def _sinh(z: Point) -> Point:
    sine, cosine = precise.sin_cos(z.imag)
    return Point(precise.sinh(z.real) * cosine, precise.cosh(z.real) * sine)


def _cosh(z: Point) -> Point:
    sine, cosine = precise.sin_cos(z.imag)
    return Point(precise.cosh(z.real) * cosine, precise.sinh(z.real) * sine)


def _tanh(z: Point) -> Point:
    return _divide(_sinh(z), _cosh(z))


def _roots(z: Point) -> tuple[Point, Point]:
    """sqrt(1 - z) and sqrt(1 + z), from which Kahan's formulas get the inverses without cancellation."""
    return _sqrt(Point(1 - z.real, z.imag.copy_negate())), _sqrt(Point(1 + z.real, z.imag))


def _asin(z: Point) -> Point:
    minus, plus = _roots(z)
    angle = precise.atan2(z.real, abs(multiply(minus, plus).real))
    return Point(angle, precise.asinh(multiply(_conjugate(minus), plus).imag))


def _acos(z: Point) -> Point:
    minus, plus = _roots(z)
    return Point(2 * precise.atan2(minus.real, plus.real), precise.asinh(multiply(_conjugate(plus), minus).imag))


def _acosh(z: Point) -> Point:
    angle, size = _acos(z)
    return Point(abs(size), angle.copy_sign(z.imag))


def _atanh(z: Point) -> Point:
    plus, minus = _log1p(z), _log1p(_negative(z))
    return Point((plus.real - minus.real) / 2, (plus.imag - minus.imag) / 2)


def _power(z: Point, w: Point) -> Point:
    exponent = multiply(w, log(z))
    return _exp(exponent) if exponent.is_finite() and abs(exponent.imag) < 10**40 else Point(precise.NAN)


FUNCTIONS: dict[str, Callable[..., Point]] = {
    "multiply": multiply,
    "square": lambda z: multiply(z, z),
    "divide": _divide,
    "reciprocal": lambda z: _divide(Point(ONE), z),
    "sign": lambda z: z.over(z.norm() or ONE),
    "sqrt": _sqrt,
    "pow": _power,
    "exp": _exp,
    "expm1": _expm1,
    "log": log,
    "log1p": _log1p,
    "log2": lambda z: log(z).over(precise.log(2 * ONE)),
    "log10": lambda z: log(z).over(precise.log(10 * ONE)),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sin": _rotated(_sinh),
    "cos": lambda z: _cosh(_times_i(z)),
    "tan": _rotated(_tanh),
    "asin": _asin,
    "acos": _acos,
    "atan": _rotated(_atanh),
    "asinh": _rotated(_asin),
    "acosh": _acosh,
    "atanh": _atanh,
}
