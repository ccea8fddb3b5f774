"""The functions' values in more precision than the dtype has, and the error of a result against them."""

import unittest
from collections.abc import Callable
from typing import Any

import ml_dtypes
import mpmath
import numpy as np
import scipy.special
from numpy.typing import NDArray

Array = NDArray[Any]


def _logit(x: Array) -> Array:
    return np.where(abs(x - 0.5) < 0.25, 2 * np.arctanh(2 * x - 1), np.log(x / (1 - x)))


def _log1p(z: Array) -> Array:
    """NumPy's complex one rounds 1 + z."""
    if not np.iscomplexobj(z):
        return np.log1p(z)
    result = np.log(1 + z)
    result.imag = np.arctan2(z.imag, 1 + z.real)
    result.real = np.where(abs(z) < 0.5, np.log1p(z.real * (2 + z.real) + z.imag**2) / 2, result.real)
    return result


#: Where NumPy has no function of that name that is accurate in long double.
_FORMULAS: dict[str, Callable[..., Array]] = {
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logit": _logit,
    "log1p": _log1p,
    "xlogy": lambda x, y: np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y)),
}


def _gammaln(x: Any) -> Any:
    return mpmath.inf if x <= 0 and mpmath.isint(x) else mpmath.loggamma(x).real


def _clipped(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """mpmath fails on huge arguments, for which these functions have long since settled."""
    return lambda x: function(max(-50, min(x, 50)))


def _logaddexp(x: Any, y: Any) -> Any:
    return max(x, y) + mpmath.log1p(mpmath.exp(-min(abs(x - y), 1000)))


#: For float64, where long double is lacking or cancels.
_MULTIPRECISION: dict[str, Callable[..., Any]] = {
    "erf": _clipped(mpmath.erf),
    "erfc": _clipped(mpmath.erfc),
    "ndtr": _clipped(mpmath.ncdf),
    "gammaln": _gammaln,
    "logaddexp": _logaddexp,
}


def _long_double(number: Any) -> np.longdouble:
    if not mpmath.isfinite(number):
        return np.longdouble(float(number))
    fraction, exponent = mpmath.frexp(number)
    return np.ldexp(np.longdouble(float(fraction)) + float(fraction - float(fraction)), exponent)


def require_long_double(dtype: Any = np.float64) -> None:
    """On Windows and on Apple's processors it is float64, and so no reference for that."""
    if np.finfo(np.longdouble).nmant <= np.finfo(dtype).nmant:
        raise unittest.SkipTest("the reference needs a long double that is wider than float64")


@np.errstate(all="ignore")
def exact(name: str, *operands: Array) -> Array:
    """The function of that name, in float64 for narrower operands and in long double for float64 and complex ones."""
    function = _FORMULAS.get(name) or getattr(np, name, None) or getattr(scipy.special, name)
    dtype = operands[0].dtype
    if dtype.itemsize <= 4:
        # Multiplying makes a signalling NaN quiet; for one of those, the C library's hypot ignores infinity.
        return np.asarray(function(*(x.astype(np.float64) * 1 for x in operands)))
    require_long_double()
    if name not in _MULTIPRECISION:
        return np.asarray(function(*(x.astype(np.result_type(dtype, np.longdouble)) for x in operands)))
    result = np.asarray(function(*operands), np.longdouble)
    # mpmath has no negative zero.
    regular = np.isfinite(operands).all(axis=0) & ~((operands[0] == 0) & (result == 0))
    with mpmath.workprec(128):
        rows = zip(*(map(mpmath.mpf, x[regular].tolist()) for x in operands), strict=True)
        result[regular] = [_long_double(_MULTIPRECISION[name](*row)) for row in rows]
    return result


@np.errstate(all="ignore")
def ulp_errors(got: Array, want: Array) -> Array:
    """Distances in units of the last place of `want`. A wrong NaN, infinity or sign of zero counts as infinite."""
    info, got = ml_dtypes.finfo(got.dtype), got.astype(want.dtype)
    exponent = np.frexp(np.maximum(abs(want), float(info.smallest_normal)))[1]
    errors = np.ldexp(abs(got - want), info.nmant + 1 - exponent)
    overflows = abs(want) >= want.dtype.type(float(info.max)) + 2.0 ** (info.maxexp - info.nmant - 2)
    errors = np.where(overflows, np.where(got == want * np.inf, 0, np.inf), errors)
    errors = np.where((got == 0) & (np.signbit(got) != np.signbit(want)), np.inf, errors)
    return np.where(np.isnan(got) & np.isnan(want), 0, np.where(np.isnan(errors), np.inf, errors))


@np.errstate(all="ignore")
def normwise_errors(got: Array, want: Array) -> Array:
    """`|got - want| / |want|` in units of eps, for finite operands.

    A `want` below the smallest normal number counts as that size. One past the largest may be met by an infinity.
    """
    info = np.finfo(got.dtype)
    errors = abs(got - want) / np.maximum(abs(want), info.smallest_normal) / info.eps
    errors = np.where((abs(want) > info.max) & np.isinf(got), 0, errors)
    return np.where(np.isnan(got) & np.isnan(want), 0, np.where(np.isnan(errors), np.inf, errors))


@np.errstate(all="ignore")
def errors(name: str, got: Array, *operands: Array) -> Array:
    """In ULP for real operands, and normwise for complex ones: for `pow`, over `1 + |w| + |w log z|`."""
    want = exact(name, *operands)
    if operands[0].dtype.kind != "c":
        return ulp_errors(got, want)
    if name != "pow":
        return normwise_errors(got, want)
    z, w = (x.astype(want.dtype) for x in operands)
    return np.asarray(normwise_errors(got, want) / (1 + abs(w) * (1 + abs(np.log(np.where(z == 0, 1, z))))))
