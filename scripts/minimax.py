"""Polynomials of least maximum error, with coefficients that a float format can hold."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mpmath

#: An mpmath number, or anything that converts to one.
Real = Any

_WORKING_BITS = 400
_SAMPLES_PER_TERM = 40
_MAX_EXCHANGES = 30


class Fit(NamedTuple):
    #: The constant term comes first.
    coefficients: tuple[float, ...]
    #: The largest weighted error among the samples, with the coefficients as rounded.
    error: float


class _Sample(NamedTuple):
    x: Real
    target: Real
    weight: Real


def fit(
    function: Callable[[Real], Real],
    low: Real,
    high: Real,
    terms: int,
    precision: int,
    weight: Callable[[Real], Real] | None = None,
) -> Fit:
    """The polynomial `p` with `terms` coefficients that minimises `|weight * (p - function)|` on [low, high].

    `precision` is the bits in a coefficient: 24 or 53. The default weight gives the relative error.
    Neither the ends nor the centre are sampled, so `function` may be 0/0 there.
    """
    with mpmath.workprec(_WORKING_BITS):
        count = _SAMPLES_PER_TERM * (terms + 1)
        centre, radius = (mpmath.mpf(high) + low) / 2, (mpmath.mpf(high) - low) / 2
        samples = []
        for index in range(count):
            x = centre - radius * mpmath.cospi(mpmath.mpf(2 * index + 1) / (2 * count))
            target = function(x)
            samples.append(_Sample(x, target, abs(weight(x) if weight else 1 / target)))
        coefficients = _round_in_turn(_remez(samples, terms), samples, precision)
        return Fit(tuple(map(float, coefficients)), float(max(map(abs, _errors(coefficients, samples)))))


def _errors(coefficients: Sequence[Real], samples: Sequence[_Sample]) -> list[Real]:
    errors = []
    for x, target, weight in samples:
        value = 0
        for coefficient in reversed(coefficients):
            value = value * x + coefficient
        errors.append(weight * (value - target))
    return errors


def _remez(samples: Sequence[_Sample], terms: int) -> list[Real]:
    """Level the error on `terms + 1` samples, move them to its peaks, and repeat until they stay."""
    # Off centre, since a symmetric start can level an even or odd function's error at zero.
    reference = [_SAMPLES_PER_TERM * index + _SAMPLES_PER_TERM // 3 for index in range(terms + 1)]
    for _ in range(_MAX_EXCHANGES):
        chosen = [samples[index] for index in reference]
        rows = [[x**n for n in range(terms)] + [(-1) ** row / weight] for row, (x, _, weight) in enumerate(chosen)]
        coefficients = list(mpmath.lu_solve(rows, [sample.target for sample in chosen]))[:terms]
        peaks = _alternating_peaks(_errors(coefficients, samples), terms + 1)
        if peaks == reference:
            return coefficients
        reference = peaks
    raise ArithmeticError(f"the fit with {terms} terms does not settle in {_MAX_EXCHANGES} exchanges")


def _alternating_peaks(errors: Sequence[Real], count: int) -> list[int]:
    peaks = [0]
    for index, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(index)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = index
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def _round_in_turn(exact: Sequence[Real], samples: Sequence[_Sample], precision: int) -> list[Real]:
    """Round each coefficient, and let the later ones make up for it by least squares."""
    coefficients, terms = list(exact), len(exact)
    moments = [mpmath.fsum(weight**2 * x**n for x, _, weight in samples) for n in range(2 * terms - 1)]
    for index in range(terms):
        rounded = mpmath.fadd(coefficients[index], 0, prec=precision)
        lost, coefficients[index] = coefficients[index] - rounded, rounded
        if later := range(index + 1, terms):
            gram = [[moments[row + column] for column in later] for row in later]
            for row, change in zip(later, mpmath.lu_solve(gram, [moments[row + index] for row in later]), strict=True):
                coefficients[row] += lost * change
    return coefficients
