"""Rigorous error bounds for one sum, product, mean, variance or dot product, whatever the order of its operations.

`limits` are those of the accumulator. Each operand and each intermediate may be flushed to zero if it is subnormal.
"""

import functools
import math
from decimal import Decimal

from gpuarray.testing.oracle.dtypes import Limits
from gpuarray.testing.oracle.expectations import Bound
from gpuarray.testing.oracle.precise import NAN, ONE, ZERO
from gpuarray.testing.oracle.precise_complex import Point, multiply
from gpuarray.testing.oracle.transcendental import COMPLEX_EPS

Line = list[Point]


def _growth(roundings: int, limits: Limits) -> Decimal:
    """The relative error after this many roundings."""
    return (1 + Decimal(limits.eps) / 2) ** roundings - 1


def _pairwise_depth(count: int) -> int:
    """The additions that one term may pass through: a tree whose leaves are short runs, as in NumPy."""
    return max(min(count - 1, 5 * (count - 1).bit_length()), 0)


def _product_roundings(*lines: Line) -> int:
    """What one multiplication or division counts as."""
    return 2 * COMPLEX_EPS if any(term.imag for line in lines for term in line) else 1


def _sum(terms: Line, depth: int, limits: Limits) -> Bound:
    exact = Point(sum([term.real for term in terms], ZERO), sum([term.imag for term in terms], ZERO))
    mass = sum([abs(part) for term in terms for part in term if part.is_finite()], ZERO)
    radius = _growth(depth, limits) * mass + 4 * len(terms) * Decimal(limits.normal)
    return Bound(exact, radius, may_overflow=mass + radius > Decimal(limits.most))


def total(terms: Line, limits: Limits) -> Bound:
    return _sum(terms, _pairwise_depth(len(terms)), limits)


def mean(terms: Line, limits: Limits) -> Bound:
    exact, radius, may_overflow, _ = _sum(terms, _pairwise_depth(len(terms)) + _product_roundings(terms), limits)
    if not terms or not exact.is_finite():
        return Bound(Point(exact.real if terms else NAN), may_overflow=True)
    return Bound(exact.over(Decimal(len(terms))), radius / len(terms), may_overflow)


def variance(terms: Line, limits: Limits, correction: float = 0) -> Bound:
    """In two passes: an error d in the mean adds d squared for each term."""
    centre, shift, may_overflow, _ = mean(terms, limits)
    count, divisor = len(terms), max(len(terms) - Decimal(correction), ZERO)
    if not centre.is_finite() or not divisor:
        return Bound(Point(NAN), may_overflow=True)
    squares = sum([(term.real - centre.real) ** 2 + (term.imag - centre.imag) ** 2 for term in terms], ZERO)
    excess = count * shift * shift
    radius = excess + _growth(_pairwise_depth(count) + 6, limits) * (squares + excess)
    radius += 4 * count * Decimal(limits.normal)
    return Bound(Point(squares / divisor), radius / divisor, may_overflow or squares + radius > Decimal(limits.most))


def deviation(terms: Line, limits: Limits, correction: float = 0) -> Bound:
    (square, _), radius, may_overflow, _ = bound = variance(terms, limits, correction)
    if square.is_nan():
        return bound
    low, exact, high = (max(square + step, ZERO).sqrt() for step in (-radius, ZERO, radius))
    return Bound(Point(exact), max(exact - low, high - exact) + _growth(1, limits) * high, may_overflow)


def product(factors: Line, limits: Limits) -> Bound:
    exact = functools.reduce(multiply, factors, Point(ONE))
    if not exact.is_finite():
        return Bound(Point(NAN), may_overflow=True)
    sizes, normal = [factor.norm() for factor in factors], Decimal(limits.normal)
    growth = _growth(len(factors) * _product_roundings(factors), limits)
    largest = math.prod([size for size in sizes if size > 1], start=1 + growth)  # that a partial product can be
    least = math.prod([size for size in sizes if 0 < size < 1], start=ONE)
    flushed = 4 * len(factors) * normal * largest if least * Decimal(limits.eps) < normal else ZERO
    return Bound(exact, growth * exact.norm() + flushed, may_overflow=2 * largest > Decimal(limits.most))


def dot(left: Line, right: Line, limits: Limits) -> Bound:
    """As in BLAS, a term may pass through every addition."""
    exact, radius, may_overflow, _ = _sum(list(map(multiply, left, right)), 2 * len(left) + 2, limits)
    if not all(factor.is_finite() for factor in left + right):
        return Bound(Point(NAN), may_overflow=True)
    flushed = 2 * Decimal(limits.normal) * sum([factor.norm() for factor in left + right], ZERO)
    is_complex = _product_roundings(left, right) > 1  # then four real products make each term
    return Bound(exact, radius * (1 + is_complex) + flushed, may_overflow)
