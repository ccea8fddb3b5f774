"""Writes gpuarray/compiler/math/coefficients.py. Run it as `python scripts/derive_coefficients.py`."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import mpmath
import numpy as np
from minimax import Real, fit
from mpmath import asin, atan, atanh, cos, exp, expm1, log1p, sin, sinh, sqrt, tanh

TARGET = Path(__file__).parent.parent / "gpuarray/compiler/math/coefficients.py"
HEADER = '''"""Constants and polynomials of the elementary functions. scripts/derive_coefficients.py writes this file.

A polynomial P is keyed by the width of the float, and starts with its constant term. Its comment gives the relative
error of the whole formula in exact arithmetic.
"""

from fractions import Fraction

# fmt: off'''
#: Enough for the largest float64, and the window of bits behind it.
TWO_OVER_PI_WORDS = 38


class Polynomial(NamedTuple):
    name: str
    formula: str
    function: Callable[[Real], Real]
    #: How much an error in P changes the formula, relative to the formula's value.
    weight: Callable[[Real], Real]
    interval: tuple[float, float]
    #: For float32 and float64.
    terms: tuple[int, int]


def odd(name: str, function: Callable[[Real], Real], reach: float, terms: tuple[int, int]) -> Polynomial:
    return Polynomial(
        name.upper(),
        f"{name}(x) = x + x**3 P(x**2) for |x| <= {reach}",
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / function(sqrt(z)),
        (0, reach**2),
        terms,
    )


def exponential(name: str, function: Callable[[Real], Real], start: str, terms: tuple[int, int]) -> Polynomial:
    return Polynomial(
        name.upper(),
        f"{name}(x) = {start} + x**2 P(x) for |x| <= 0.348",
        lambda x: (expm1(x) - x) / x**2,
        lambda x: x**2 / function(x),
        (-0.348, 0.348),
        terms,
    )


POLYNOMIALS = [
    exponential("exp", exp, "1 + x", (5, 10)),
    exponential("expm1", expm1, "x", (6, 11)),
    Polynomial(
        "LOG1P",
        "log1p(x) = x - x**2 / 2 + x**3 P(x) for -0.293 <= x <= 0.415",
        lambda x: (log1p(x) - x + x**2 / 2) / x**3,
        lambda x: x**3 / log1p(x),
        (-0.293, 0.415),
        (8, 20),
    ),
    Polynomial(
        "ATANH",
        "atanh(x) = x + x**3 / 3 + x**5 P(x**2) for |x| <= 0.172",
        lambda z: (atanh(sqrt(z)) / sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        (0, 0.172**2),
        (3, 8),
    ),
    odd("sin", sin, 0.8, (4, 6)),
    Polynomial(
        "COS",
        "cos(x) = 1 - x**2 / 2 + x**4 P(x**2) for |x| <= 0.8",
        lambda z: (cos(sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / cos(sqrt(z)),
        (0, 0.8**2),
        (3, 6),
    ),
    odd("asin", asin, 0.5, (5, 12)),
    odd("atan", atan, 1, (9, 20)),
    odd("sinh", sinh, 1, (4, 7)),
    odd("tanh", tanh, 1, (7, 15)),
]


def wrapped(entries: Iterable[str], indent: int) -> str:
    return textwrap.fill(", ".join(entries) + ",", 120, initial_indent=" " * indent, subsequent_indent=" " * indent)


def constant_lines() -> Iterator[str]:
    for name, value in (("LN2", mpmath.ln2), ("LN10", mpmath.ln10), ("PI", mpmath.pi)):
        yield f'{name} = Fraction("{mpmath.nstr(+value, 70)}")'
    fraction = int(mpmath.ldexp(2 / mpmath.pi, 32 * TWO_OVER_PI_WORDS))
    yield "\n#: 2 / pi in base 2**32, starting with its whole part.\nTWO_OVER_PI = ("
    yield wrapped((f"0x{fraction >> 32 * n & 0xFFFFFFFF:08X}" for n in range(TWO_OVER_PI_WORDS, -1, -1)), 4)
    yield ")"


def polynomial_lines(polynomial: Polynomial) -> Iterator[str]:
    yield f"\n#: {polynomial.formula}.\n{polynomial.name} = {{"
    for dtype, terms in zip((np.float32, np.float64), polynomial.terms, strict=True):
        info = np.finfo(dtype)
        coefficients, error = fit(polynomial.function, *polynomial.interval, terms, info.nmant + 1, polynomial.weight)
        yield f"    {info.bits}: (  # 2**{math.log2(error):.1f}"
        yield wrapped((str(dtype(coefficient)) for coefficient in coefficients), 8)
        yield "    ),"
    yield "}"


def main() -> None:
    with mpmath.workprec(32 * TWO_OVER_PI_WORDS + 64):
        lines = [HEADER, *constant_lines()]
    for polynomial in POLYNOMIALS:
        lines += polynomial_lines(polynomial)
    TARGET.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
