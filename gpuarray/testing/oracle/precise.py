"""Real functions of finite arguments to 40 digits or more, in `decimal` arithmetic under `CONTEXT`.

They need no long double and no C library, so they are the same on every machine.
"""

import decimal
import functools
import itertools
import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

#: Nothing traps, so infinities and NaN propagate as in IEEE arithmetic.
CONTEXT = decimal.Context(prec=60, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
ZERO, ONE, INFINITY, NAN = Decimal(0), Decimal(1), Decimal("Infinity"), Decimal("NaN")
#: Below this, two terms of a series are enough.
_TINY = Decimal("1e-20")
#: e to this power overflows even beside the least float64.
_EXP_REACH = Decimal(5000)
#: Enough to reduce the largest float64 by pi/2, however close to a multiple it lies.
_REDUCTION_DIGITS = 400


def _series(term: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """`ratio(n)` takes term n - 1 to term n."""
    total = term
    for n in itertools.count(1):
        term *= ratio(n)
        if total + term == total:
            break
        total += term
    return total


def atan(x: Decimal) -> Decimal:
    doublings = 0
    while abs(x) > Decimal("0.1"):
        x, doublings = x / (1 + (1 + x * x).sqrt()), doublings + 1
    square = x * x
    return _series(x, lambda n: -square * (2 * n - 1) / (2 * n + 1)) * (1 << doublings)


with decimal.localcontext(CONTEXT, prec=_REDUCTION_DIGITS + 5):
    PI = 4 * atan(ONE)


def atan2(y: Decimal, x: Decimal) -> Decimal:
    angle = atan(abs(y / x)) if x else PI / 2 if y else ZERO
    return (PI - angle if x.is_signed() else angle).copy_sign(y)


def sin_cos(x: Decimal) -> tuple[Decimal, Decimal]:
    with decimal.localcontext(prec=_REDUCTION_DIGITS):
        quarters = round(x / (PI / 2))
        rest = x - quarters * (PI / 2)
    square = rest * rest
    sine = _series(+rest, lambda n: -square / (2 * n * (2 * n + 1)))
    cosine = (1 - sine * sine).sqrt()
    return [(sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine)][quarters % 4]


def exp(x: Decimal) -> Decimal:
    return (+x.min(_EXP_REACH).max(-_EXP_REACH) if x.is_finite() else x).exp()


def log(x: Decimal) -> Decimal:
    return (+x).ln()


def expm1(x: Decimal) -> Decimal:
    return x + x * x / 2 if abs(x) < _TINY else exp(x) - 1


def log1p(x: Decimal) -> Decimal:
    return x - x * x / 2 if abs(x) < _TINY else log(1 + x)


def sinh(x: Decimal) -> Decimal:
    return (expm1(x) - expm1(-x)) / 2


def cosh(x: Decimal) -> Decimal:
    return (exp(x) + exp(-x)) / 2


def asinh(x: Decimal) -> Decimal:
    return log1p(abs(x) + x * x / (1 + (1 + x * x).sqrt())).copy_sign(x)


def hypot(x: Decimal, y: Decimal) -> Decimal:
    return (x * x + y * y).sqrt()


def power(x: Decimal, y: Decimal) -> Decimal:
    """For a whole `y` if `x` is negative."""
    size = exp(y * log(abs(x)))
    return size.copy_sign(x) if Fraction(y) % 2 == 1 else size


def erf(x: Decimal) -> Decimal:
    if abs(x) >= 5:
        return (1 - erfc(abs(x))).copy_sign(x)
    square = x * x
    return 2 / (+PI).sqrt() * exp(-square) * _series(+x, lambda n: 2 * square / (2 * n + 1))


def erfc(x: Decimal) -> Decimal:
    if x < 5:
        return 1 - erf(x)
    fraction = x = +x
    for n in range(100, 0, -1):  # Laplace's continued fraction
        fraction = x + n / (2 * fraction)
    return exp(-x * x) / (+PI).sqrt() / fraction


@functools.cache
def _bernoulli(n: int) -> Fraction:
    return -sum([math.comb(n + 1, k) * _bernoulli(k) for k in range(n)], Fraction(0)) / (n + 1) if n else Fraction(1)


def gammaln(x: Decimal) -> Decimal:
    if x in (1, 2):
        return ZERO
    if x <= 0:
        sine, _ = sin_cos(PI * (x - round(x)))
        return log(PI / abs(sine)) - gammaln(1 - x)
    product = ONE
    while x < 60:
        product, x = product * x, x + 1
    x = +x
    total = (x - ONE / 2) * log(x) - x + log(2 * PI / (product * product)) / 2
    for n in range(2, 32, 2):  # Stirling's series
        total += _bernoulli(n).numerator / (_bernoulli(n).denominator * n * (n - 1) * x ** (n - 1))
    return total


FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "log1p": log1p,
    "log2": lambda x: log(x) / log(2 * ONE),
    "log10": lambda x: log(x) / log(10 * ONE),
    "sin": lambda x: sin_cos(x)[0],
    "cos": lambda x: sin_cos(x)[1],
    "tan": lambda x: Decimal.__truediv__(*sin_cos(x)),
    "asin": lambda x: atan2(x, (1 - x * x).sqrt()),
    "acos": lambda x: atan2((1 - x * x).sqrt(), x),
    "atan": atan,
    "sinh": sinh,
    "cosh": cosh,
    "tanh": lambda x: sinh(x) / cosh(x),
    "asinh": asinh,
    "acosh": lambda x: log(x + (x * x - 1).sqrt()),
    "atanh": lambda x: (log1p(x) - log1p(-x)) / 2,
    "atan2": atan2,
    "hypot": hypot,
    "pow": power,
    "logaddexp": lambda x, y: max(x, y) + log1p(exp(-abs(x - y))),
    "erf": erf,
    "erfc": erfc,
    "ndtr": lambda x: erfc(-x / (2 * ONE).sqrt()) / 2,
    "expit": lambda x: 1 / (1 + exp(-x)),
    "logit": lambda x: log(x / (1 - x)),
    "gammaln": gammaln,
    "xlogy": lambda x, y: x * log(y),
}
