"""Traced numbers that are real or complex, so that each factorisation is written once."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpuarray.compiler.math import complex_arithmetic, exponents, ieee
from gpuarray.compiler.math.floats import below, is_zero
from gpuarray.compiler.math.registry import Complex, Element
from gpuarray.compiler.wgsl.control import Variable, leaves, override
from gpuarray.compiler.wgsl.scalar import Operand, Value, convert, is_software, multiply_add, select
from gpuarray.compiler.wgsl.shader import relaxed
from gpuarray.compiler.wgsl.types import U32


class Number:
    """One part or two. Arithmetic is the hardware's, so subnormals may be flushed."""

    def __init__(self, parts: Sequence[Value]) -> None:
        self.parts = list(parts)
        self.real = self.parts[0]

    @staticmethod
    def of(element: Element) -> Number:
        return Number(leaves(element))

    @property
    def element(self) -> Element:
        return Complex(*self.parts) if self.parts[1:] else self.real

    def like(self, real: Operand) -> Number:
        """A real number in this one's dtype. An integer below 2**24 is kept exactly: see `index`."""
        first = convert(real, self.real.type) if isinstance(real, Value) else self.real.like(real)
        return Number([first, *[part.like(0) for part in self.parts[1:]]])

    def index(self) -> Value:
        return convert(self.real, U32)

    def each(self, function: Callable[[Value], Value]) -> Number:
        return Number([function(part) for part in self.parts])

    def where(self, condition: Value, otherwise: Number | Operand = 0) -> Number:
        other = otherwise if isinstance(otherwise, Number) else self.like(otherwise)
        return Number([select(condition, a, b) for a, b in zip(self.parts, other.parts, strict=True)])

    def conj(self) -> Number:
        with relaxed():
            return Number([self.real, *[-part for part in self.parts[1:]]])

    def __neg__(self) -> Number:
        with relaxed():
            return self.each(lambda part: -part)

    def __add__(self, other: Number) -> Number:
        return Number([a + b for a, b in zip(self.parts, other.parts, strict=True)])

    def __sub__(self, other: Number) -> Number:
        return Number([a - b for a, b in zip(self.parts, other.parts, strict=True)])

    def __mul__(self, other: Number | Operand) -> Number:
        """Unfused, so that it commutes."""
        if not isinstance(other, Number):
            return self.each(lambda part: part * other)
        if not self.parts[1:]:
            return self * other.real
        (a, b), (c, d) = self.parts, other.parts
        return Number([a * c - b * d, a * d + b * c])

    def plus(self, x: Number, y: Number) -> Number:
        """`self + x * y`, fused."""
        if not self.parts[1:]:
            return Number([multiply_add(x.real, y.real, self.real)])
        (a, b), (c, d), (real, imag) = x.parts, y.parts, self.parts
        with relaxed():
            return Number([multiply_add(-b, d, multiply_add(a, c, real)), multiply_add(b, c, multiply_add(a, d, imag))])

    def minus(self, x: Number, y: Number) -> Number:
        return self.plus(-x, y)

    def dot(self, other: Number) -> Value:
        """The real part of `conj(self) * other`."""
        first, *rest = (a * b for a, b in zip(self.parts, other.parts, strict=True))
        return sum(rest, first)

    def squared(self) -> Value:
        return self.dot(self)

    def size(self) -> Value:
        """The sum of the parts' magnitudes, which needs no root and no squares."""
        first, *rest = map(abs, self.parts)
        return sum(rest, first)

    def exponent(self) -> Value:
        return exponents.exponent(self.element)

    def scaled(self, count: Value) -> Number:
        """Times `2**count`, with subnormals honoured."""
        return Number.of(exponents.ldexp(count, self.element))

    def is_zero(self) -> Value:
        return complex_arithmetic.is_origin(Complex(*self.parts)) if self.parts[1:] else is_zero(self.real)

    def over(self, divisor: Value) -> Number:
        """For a divisor and a result that are far from overflow."""
        return self.each(lambda part: ieee.quotient(part, divisor))

    def over_known(self, divisor: Value, inverse: Value) -> Number:
        """`over`, given roughly `1 / divisor`. It waits for three operations, and is exact if the quotient can be."""

        def corrected(part: Value) -> Value:
            close = part * inverse
            return multiply_add(multiply_add(-close, divisor, part), inverse, close)

        with relaxed():
            return self.each(corrected)

    def divided(self, divisor: Number) -> Number:
        """Over the whole range. A number divided by itself is exactly 1."""
        return divisor.divider()(self)

    def divider(self) -> Callable[[Number], Number]:
        """Does now all of `divided` that needs only this divisor.

        Each step of an elimination waits for a division, so ordinary operands skip the scaling that the others need.
        """

        def carefully(x: Number) -> list[Value]:
            if self.parts[1:]:
                return list(complex_arithmetic.divide(Complex(*x.parts), Complex(*self.parts)))
            return [ieee.divide(x.real, self.real)]

        if is_software(self.real.type):
            return lambda x: Number(carefully(x))
        real, is_moderate = self.squared() if self.parts[1:] else self.real, self._is_moderate()
        inverse = 1.0 / real

        def divide(x: Number) -> Number:
            usual = [ieee.quotient(part, real, inverse) for part in (x * self.conj() if self.parts[1:] else x).parts]
            is_usual = is_moderate & (x._is_moderate() | x.is_zero())
            return Number(override(~is_usual, usual, lambda: carefully(x)))

        return divide

    def _is_moderate(self) -> Value:
        """Whether products of two such numbers are fit for `over`."""
        size, limit = self.size(), 2.0 ** (self.real.type.format.bias // 4 - 1)
        return below(size, limit) & ~below(size, 1 / limit)


class Register:
    """A mutable Number."""

    def __init__(self, initial: Number) -> None:
        with relaxed():
            self._parts = [Variable(part) for part in initial.parts]

    def get(self) -> Number:
        return Number([part.get() for part in self._parts])

    def set(self, number: Number) -> None:
        with relaxed():
            for variable, part in zip(self._parts, number.parts, strict=True):
                variable.set(part)

    def add(self, x: Number, y: Number) -> None:
        """Add a product."""
        self.set(self.get().plus(x, y))


def inner_product(xs: Sequence[Number], ys: Sequence[Number]) -> Number:
    """The sum of `conj(x) * y`, in up to four chains, which shortens both the wait and the error."""
    sums = [xs[0].like(0)] * min(4, max(1, len(xs) // 4))
    for number, (x, y) in enumerate(zip(xs, ys, strict=True)):
        sums[number % len(sums)] = sums[number % len(sums)].plus(x.conj(), y)
    return sum(sums[1:], sums[0])


def epsilon(x: Value) -> float:
    return 2.0**-x.type.format.fraction_bits


def negligible(x: Value) -> float:
    """Beside a scaled matrix, a square this small means nothing. Sums that are larger lose nothing to underflow."""
    return epsilon(x) ** 4
