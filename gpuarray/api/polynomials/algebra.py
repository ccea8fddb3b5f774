"""Arithmetic and calculus on polynomials."""

from typing import Any

from gpuarray.api.conventions import floating
from gpuarray.api.creation.basic import as_array, as_arrays, zeros
from gpuarray.api.elementwise.logic import where
from gpuarray.api.manipulation.joining import concat
from gpuarray.api.manipulation.views import broadcast_to, reshape
from gpuarray.api.statistics import basic as statistics
from gpuarray.api.statistics.convolution import convolve
from gpuarray.api.statistics.precision import Precision, precision
from gpuarray.core import host
from gpuarray.core.array import GPUArray
from gpuarray.core.dtypes import promotes_as_numpy
from gpuarray.core.memoised import memoised
from gpuarray.core.primitives import sources, views
from gpuarray.core.primitives.checks import with_errors_of
from gpuarray.core.primitives.elementwise import cast

#: A leading coefficient of a remainder counts as 0 up to this size, as it does in NumPy.
_NEGLIGIBLE = 1e-8


def coefficients(name: str, p: Any, dtypes: Precision) -> GPUArray:
    """A vector in the working dtype. A number is a polynomial of degree 0."""
    loaded = dtypes.load(p)
    if loaded.ndim > 1:
        raise ValueError(f"{name} takes a vector of coefficients, not an array of shape {loaded.shape}")
    return reshape(loaded, -1)


def trimmed(p: GPUArray, counts: GPUArray) -> GPUArray:
    """`p` from its first coefficient that counts, or else just its last one. This waits for the device."""
    return p[int(where(statistics.any(counts), statistics.argmax(counts), p.size - 1)) :] if p.size > 1 else p


@memoised
def polyval(p: Any, x: Any) -> GPUArray:
    """The values of a polynomial at `x`, by Horner's rule. Each coefficient may be an array."""
    dtypes = precision("polyval", p, x)
    terms, points = dtypes.load(p), dtypes.load(x)
    result = sources.known(points, host.scalar(0, dtypes.work), points.shape)
    for index in range(len(terms)):
        result = result * points + terms[index]
    return dtypes.finish(result if len(terms) else with_errors_of(result, terms))


def _aligned(name: str, a1: Any, a2: Any) -> tuple[GPUArray, GPUArray, Precision]:
    dtypes = precision(name, a1, a2)
    pair = [p if p.ndim else reshape(p, 1) for p in map(dtypes.load, (a1, a2))]
    length = max(map(len, pair))
    first, second = (concat([zeros((length - len(p), *p.shape[1:]), dtype=p.dtype, device=p.device), p]) for p in pair)
    return first, second, dtypes


def polyadd(a1: Any, a2: Any) -> GPUArray:
    """The sum of two polynomials."""
    first, second, dtypes = _aligned("polyadd", a1, a2)
    return dtypes.finish(first + second)


def polysub(a1: Any, a2: Any) -> GPUArray:
    """The difference of two polynomials."""
    first, second, dtypes = _aligned("polysub", a1, a2)
    return dtypes.finish(first - second)


def polymul(a1: Any, a2: Any) -> GPUArray:
    """The product of two polynomials. Their leading zeros are dropped, so this waits for the device."""
    dtypes = precision("polymul", a1, a2)
    pair = [coefficients("polymul", p, dtypes) for p in (a1, a2)]
    first, second = (
        trimmed(p, p != 0) if p.size else with_errors_of(zeros(1, p.dtype, device=p.device), p) for p in pair
    )
    return dtypes.finish(convolve(first, second))


def polydiv(u: Any, v: Any) -> tuple[GPUArray, GPUArray]:
    """The quotient and the remainder. The remainder's leading zeros are dropped, so this waits for the device."""
    if promotes_as_numpy():  # integers become float64 before they meet the other polynomial
        u, v = map(floating, as_arrays("polydiv", (u, v)))
    dtypes = precision("polydiv", u, v).in_floats()
    rest, divisor = views.copy(coefficients("polydiv", u, dtypes)), coefficients("polydiv", v, dtypes)
    if not rest.size or not divisor.size:
        raise ValueError("polydiv takes polynomials of at least one coefficient")
    steps, scale = rest.size - divisor.size + 1, 1 / divisor[0]
    quotient = zeros(max(steps, 1), dtype=dtypes.work, device=rest.device)
    quotient, rest = with_errors_of(quotient, rest, divisor), with_errors_of(rest, divisor)
    for index in range(steps):
        quotient[index] = factor = scale * rest[index]
        rest[index : index + divisor.size] -= factor * divisor
    return dtypes.finish(quotient), dtypes.finish(trimmed(rest, ~(abs(rest) <= _NEGLIGIBLE)))


def _order(name: str, m: Any) -> int:
    order = int(m)
    if order < 0:
        raise ValueError(f"{name} needs an order of at least 0, and got m={m}")
    return order


def _powers(p: GPUArray) -> GPUArray:
    """The length of `p` down to 1."""
    return cast(p.size - sources.coordinates(p.shape, 0, p.device), p.dtype)


def polyder(p: Any, m: int = 1) -> GPUArray:
    """The derivative of order `m`."""
    if not (order := _order("polyder", m)):
        return as_array(p)
    dtypes = precision("polyder", p, 1)  # the powers are integers of the default width
    result = coefficients("polyder", p, dtypes)
    for _ in range(min(order, result.size + 1)):
        result = result[:-1] * _powers(result[:-1])
    return dtypes.finish(result)


def polyint(p: Any, m: int = 1, k: Any = None) -> GPUArray:
    """The integral of order `m`. `k` holds the constant of each integration in turn, or one for all: 0 by default."""
    if not (order := _order("polyint", m)):
        return as_array(p)
    k = 0 if k is None else k
    dtypes = precision("polyint", p, k, 1).in_floats()
    result, constants = coefficients("polyint", p, dtypes), coefficients("polyint", k, dtypes)
    if constants.size == 1:
        constants = broadcast_to(constants, order)
    if constants.size < order:
        raise ValueError(f"polyint needs one constant or {order}, and got {constants.size}")
    for index in range(order):
        result = concat([result / _powers(result), constants[index : index + 1]])
    return dtypes.finish(result)
