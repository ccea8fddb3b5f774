"""The bounds of the elementwise functions that are not exact. NumPy decides the special cases, `precise` the rest."""

import functools
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from gpuarray.testing.oracle import precise, precise_complex
from gpuarray.testing.oracle.dtypes import COMPLEX128, FLOAT64, KIND, Array, DType, limits
from gpuarray.testing.oracle.expectations import Bound, Bounded, spacing
from gpuarray.testing.oracle.precise import ZERO
from gpuarray.testing.oracle.precise_complex import Point

REAL_ULPS = 4
#: Of the norm of a complex result, in units of eps.
COMPLEX_EPS = 4

#: Where NumPy has no function of that name. These need to be right only in NaN, infinities and the signs of zeros.
_REAL_SPECIAL_CASES: dict[str, Callable[..., Any]] = {
    "pow": np.float_power,  # `power` takes a square root for some exponents of 0.5
    "erf": math.erf,
    "erfc": math.erfc,
    "ndtr": lambda x: math.erfc(-x / math.sqrt(2)) / 2,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logit": lambda x: np.log(np.divide(x, 1 - x)),
    "gammaln": lambda x: 0.0 if math.isfinite(x) else x,
    "xlogy": lambda x, y: 0.0 if x == 0 and not math.isnan(y) else x * np.log(y),
}
_COMPLEX_SPECIAL_CASES: dict[str, Callable[..., Any]] = {
    "expm1": lambda z: np.exp(z) - 1,
    "log1p": lambda z: np.log(1 + z),
}
#: The standard leaves their infinities to the implementation, and NumPy's depend on the formula.
_OPEN_AT_INFINITY = frozenset(("multiply", "square", "divide", "reciprocal", "pow", "sign"))
_PRODUCTS = frozenset(("multiply", "square"))


def expect(name: str, *operands: Array) -> Bounded:
    """The operands have one dtype and one shape."""
    dtype, is_complex = operands[0].dtype, KIND[operands[0].dtype] == "c"
    wide = [x.astype(COMPLEX128 if is_complex else FLOAT64).ravel() for x in operands]
    bound = functools.partial(_complex_bound if is_complex else _real_bound, name, dtype)
    rule = "the normwise bound" if is_complex else f"the bound of {REAL_ULPS} ULP"
    return Bounded(operands[0].shape, dtype, rule, lambda: map(bound, *[x.tolist() for x in wide]))


def _real_bound(name: str, dtype: DType, *operands: float) -> Bound:
    quiet = [math.nan if math.isnan(x) else x for x in operands]  # pow(1, NaN) is 1 only for a quiet NaN
    exact = rough = Decimal(float((_REAL_SPECIAL_CASES.get(name) or getattr(np, name))(*quiet)))
    if all(map(math.isfinite, operands)) and not rough.is_nan():
        exact = precise.FUNCTIONS[name](*map(Decimal, operands))
        exact = rough if exact.is_nan() else exact or ZERO.copy_sign(rough)
    return Bound(Point(exact), REAL_ULPS * spacing(exact, dtype) if exact else ZERO, signed_zero=True)


def _complex_bound(name: str, dtype: DType, *operands: complex) -> Bound | None:
    points, (eps, _, normal, most) = list(map(Point.of, operands)), limits(dtype)
    exact = precise_complex.FUNCTIONS[name](*points) if all(map(Point.is_finite, points)) else Point(precise.NAN)
    if not exact.is_finite():
        if name in _OPEN_AT_INFINITY:
            return None
        # C libraries differ in which part is NaN and which infinite.
        exact = Point.of(complex((_COMPLEX_SPECIAL_CASES.get(name) or getattr(np, name))(*operands)))
        if not exact.is_finite():
            return Bound(Point(precise.NAN), may_overflow=True)
    error = COMPLEX_EPS * Decimal(eps)
    if name == "pow":
        error *= 1 + points[1].norm() * (1 + precise_complex.log(points[0]).norm())
        if not error < 1:  # no digit is owed
            return None
    radius = error * max(exact.norm(), Decimal(normal))
    # As in NumPy, a product past the range may hold the NaN of inf - inf.
    return Bound(exact, radius, may_overflow=name in _PRODUCTS and exact.norm() + radius > Decimal(most))
