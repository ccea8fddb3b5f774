"""Writes gpuarray/compiler/math/special_coefficients.py. Run it as `python scripts/derive_special_coefficients.py`."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import mpmath
import numpy as np
from derive_coefficients import wrapped
from minimax import Real, fit
from mpmath import erf, erfc, euler, exp, log, loggamma, ncdf, pi, sincpi, sqrt

TARGET = Path(__file__).parent.parent / "gpuarray/compiler/math/special_coefficients.py"
HEADER = '''"""Constants and polynomials of special functions. scripts/derive_special_coefficients.py writes this file.

Each is keyed by the width of the float. A polynomial P starts with its constant term. Its comment gives the error
of the whole formula in exact arithmetic, relative to the result.
"""

from fractions import Fraction

# fmt: off'''
DTYPES = (np.float32, np.float64)

#: For float32 and float64: where erf has rounded to 1, and where the tails have rounded to 0.
ENDS = {"ERF_END": (4.0, 6.0), "ERFC_END": (10.125, 27.25), "NORMAL_END": (14.25, 38.5)}
#: Terms of the Taylor series of 1 / gamma(1 + r) that give twice the working precision for |r| <= 1/2.
RECIPROCAL_GAMMA_TERMS = (20, 35)


class Polynomial(NamedTuple):
    name: str
    formula: str
    function: Callable[[Real], Real]
    #: How much an error in P changes the formula, relative to the formula's value.
    weight: Callable[[Real], Real]
    start: float
    #: These two are for float32 and float64.
    stops: tuple[float, ...]
    terms: tuple[int, int]


def tail(name: str, formula: str, flat: Callable[[Real], Real], pivot: int, terms: tuple[int, int]) -> Polynomial:
    """`flat(x)` = 1 + q P(q - 1/2) for q = x / (x + pivot)."""

    def flat_at(t: Real) -> Real:
        return flat(pivot * (0.5 + t) / (0.5 - t))

    return Polynomial(
        f"{name}_TAIL",
        f"{formula} for q = x / (x + {pivot}) and 0 <= x <= {name}_END",
        lambda t: (flat_at(t) - 1) / (t + 0.5),
        lambda t: (t + 0.5) / flat_at(t),
        -0.5,
        tuple(end / (end + pivot) - 0.5 for end in ENDS[f"{name}_END"]),
        terms,
    )


def stirling_rest(x: Real) -> Real:
    return loggamma(x) - (x - 0.5) * log(x) + x - log(2 * pi) / 2


POLYNOMIALS = [
    Polynomial(
        "ERF_NEAR_ZERO",
        "erf(x) = x + x P(x**2) for |x| <= 1",
        lambda z: erf(sqrt(z)) / sqrt(z) - 1,
        lambda z: sqrt(z) / erf(sqrt(z)),
        0,
        (1, 1),
        (7, 13),
    ),
    Polynomial(
        "ERFC_ROOT",
        "erf(x) = 1 - P(x - 2)**2 for 1 <= x <= ERF_END",
        lambda t: sqrt(erfc(t + 2)),
        lambda t: 2 * sqrt(erfc(t + 2)) / erf(t + 2),
        -1,
        tuple(end - 2 for end in ENDS["ERF_END"]),
        (11, 27),
    ),
    tail(
        "ERFC",
        "erfc(x) = exp(-x**2) (1 + q P(q - 1/2)) / (1 + 2 x)",
        lambda x: erfc(x) * exp(x * x) * (1 + 2 * x),
        2,
        (11, 26),
    ),
    tail(
        "NORMAL",
        "2 ndtr(-x) = exp(-x**2 / 2) (1 + q P(q - 1/2)) / (1 + x)",
        lambda x: 2 * ncdf(-x) * exp(x * x / 2) * (1 + x),
        3,
        (10, 24),
    ),
    Polynomial(
        "LOG_GAMMA_NEAR_TWO",
        "gammaln(2 + r) = (1 - EULER) r + r**2 (5/16 + P(r)) for |r| <= 1/2",
        lambda r: (loggamma(2 + r) - (1 - euler) * r) / r**2 - 0.3125,
        lambda r: r**2 / loggamma(2 + r),
        -0.5,
        (0.5, 0.5),
        (8, 18),
    ),
    Polynomial(
        "STIRLING",
        "gammaln(x) = (x - 1/2) log(x) - x + LOG_ROOT_TWO_PI + P(1 / x**2) / x for x >= 5/2",
        lambda z: stirling_rest(1 / sqrt(z)) / sqrt(z),
        lambda z: sqrt(z) / loggamma(1 / sqrt(z)),
        0,
        (0.16, 0.16),
        (4, 13),
    ),
    Polynomial(
        "SINC",
        "sin(pi r) / (pi r) = 1 + r**2 P(r**2) for |r| <= 1/2",
        lambda z: (sincpi(sqrt(z)) - 1) / z,
        lambda z: z / sincpi(sqrt(z)),
        0,
        (0.25, 0.25),
        (5, 8),
    ),
]


def constant_lines() -> Iterator[str]:
    for name, value in (("EULER", euler), ("LOG_ROOT_TWO_PI", log(2 * pi) / 2)):
        yield f'{name} = Fraction("{mpmath.nstr(+value, 40)}")'
    yield "\n#: From here on erf rounds to 1, and erfc(x) and ndtr(-x) round to 0."
    for name, (single, double) in ENDS.items():
        yield f"{name} = {{32: {single}, 64: {double}}}"


def polynomial_lines(polynomial: Polynomial) -> Iterator[str]:
    name, formula, function, weight, start, stops, counts = polynomial
    yield f"\n#: {formula}.\n{name} = {{"
    for dtype, stop, terms in zip(DTYPES, stops, counts, strict=True):
        info = np.finfo(dtype)
        coefficients, error = fit(function, start, stop, terms, info.nmant + 1, weight)
        yield f"    {info.bits}: (  # 2**{math.log2(error):.1f}"
        yield wrapped((str(dtype(coefficient)) for coefficient in coefficients), 8)
        yield "    ),"
    yield "}"


def reciprocal_gamma_lines() -> Iterator[str]:
    yield "\n#: 1 / gamma(1 + r) = P(r) for |r| <= 1/2, by Taylor. Each coefficient is two floats, high then low."
    yield "RECIPROCAL_GAMMA = {"
    series = mpmath.taylor(mpmath.rgamma, 1, max(RECIPROCAL_GAMMA_TERMS))
    for dtype, terms in zip(DTYPES, RECIPROCAL_GAMMA_TERMS, strict=True):
        pairs = [(high := dtype(float(exact)), dtype(float(exact - float(high)))) for exact in series[:terms]]
        yield f"    {np.finfo(dtype).bits}: ("
        yield wrapped((str(part) for pair in pairs for part in pair), 8)
        yield "    ),"
    yield "}"


def main() -> None:
    with mpmath.workprec(200):
        lines = [HEADER, *constant_lines()]
        for polynomial in POLYNOMIALS:
            lines += polynomial_lines(polynomial)
        lines += reciprocal_gamma_lines()
    TARGET.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
