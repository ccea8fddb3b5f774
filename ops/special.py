"""Special functions of float32 and float64 arrays: the namespace's own if it has them, else a generic formula."""

import math
from collections.abc import Sequence
from typing import Any

from .coefficients import ERF_NEAR_ZERO, NORMAL_TAIL, TAIL_END, TAIL_PIVOT
from .dtypes import Array, dtype_name, namespace_of


def expit(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    own = _own_function(namespace_of(x), "expit")
    return scaled_expit(1.0, x) if own is None else own(x)


def scaled_expit(scale: Array | float, x: Array) -> Array:
    """`scale / (1 + exp(-x))` by one division and one exponential, which is at most 1 and so cannot overflow."""
    xp = namespace_of(x)
    negative = x < 0
    decay = xp.exp(xp.where(negative, x, -x))
    return xp.where(negative, scale * decay, scale) / (1 + decay)


def erf(x: Array) -> Array:
    """The error function."""
    xp = namespace_of(x)
    own = _own_function(xp, "erf")
    if own is not None:
        return own(x)
    magnitude = xp.abs(x)
    near_zero = magnitude + magnitude * _polynomial(ERF_NEAR_ZERO[dtype_name(x)], x * x)
    return xp.copysign(xp.where(magnitude < 1, near_zero, 1 - 2 * _normal_tail(math.sqrt(2) * magnitude)), x)


def ndtr(x: Array) -> Array:
    """The standard normal distribution function, to a small relative error in its lower tail too."""
    xp = namespace_of(x)
    own = _own_function(xp, "ndtr")
    # PyTorch's is (1 + erf) / 2, which cancels: in float32 it gives 0 for x = -6.
    if own is not None and xp.__name__ != "array_api_compat.torch":
        return own(x)
    tail = _normal_tail(xp.abs(x))
    return xp.where(x < 0, tail, 1 - tail)


def _own_function(xp: Any, name: str) -> Any:
    return getattr(getattr(xp, "special", None), name, None)


def _normal_tail(z: Array) -> Array:
    """P(Z > z) for z >= 0, as exp(-z*z/2) / (z + pivot) times a polynomial in (z - pivot) / (z + pivot)."""
    xp = namespace_of(z)
    end = TAIL_END[dtype_name(z)]
    z = xp.where(z > end, end, z)
    shifted = z + TAIL_PIVOT
    factor = _polynomial(NORMAL_TAIL[dtype_name(z)], (z - TAIL_PIVOT) / shifted) / shifted
    # Rounding z*z would cost z*z/2 ULP. The square of a short head is exact, and the rest is a small correction.
    head = xp.round(z * 256) / 256
    correction = xp.expm1(0.5 * (head - z) * (head + z))
    return xp.exp(-0.5 * head * head) * (factor + factor * correction)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """Horner's rule, highest power first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total
